//! Raw requests as they are stored. A database copies a value several times over, so a large one is
//! in pieces.

use sayso_protocol::{Carrier, Request, RequestId};
use sayso_storage::{Db, query};

use super::not_found;
use crate::error::Result;

pub(super) const PIECE: usize = 128 << 10;

pub(super) async fn store(db: &mut Db, mut request: Request) -> Result<()> {
    let (id, (mut first, args, after)) = (request.id.to_string(), request.in_three());
    let mut pieces = Vec::new();
    if args.as_str().len() <= PIECE {
        first.extend([args.as_str(), &after]);
    } else {
        let mut rest = args.as_str();
        while !rest.is_empty() {
            let (piece, later) = rest.split_at(rest.floor_char_boundary(PIECE));
            pieces.push(piece);
            rest = later;
        }
        pieces.push(&after);
    }
    query("INSERT INTO bodies VALUES ($1, $2)").bind(&id).bind(first).execute(db).await?;
    for (place, piece) in (0..).zip(pieces) {
        query("INSERT INTO pieces VALUES ($1, $2, $3)")
            .bind(&id)
            .bind(place)
            .bind(piece)
            .execute(db)
            .await?;
    }
    Ok(())
}

/// `None` once it has been erased.
pub(crate) async fn stored_body(db: &mut Db, id: RequestId) -> Result<Option<String>> {
    let id = id.to_string();
    let find = query(
        "SELECT request, (SELECT COUNT(*) FROM pieces WHERE id = $1) AS pieces FROM bodies WHERE id = $1",
    );
    let Some(row) = find.bind(&id).fetch_optional(db).await? else { return Ok(None) };
    let (mut body, pieces): (String, i64) = (row.get("request")?, row.get("pieces")?);
    body.reserve_exact(pieces as usize * PIECE);
    for place in 0..pieces {
        let find =
            query("SELECT piece FROM pieces WHERE id = $1 AND place = $2").bind(&id).bind(place);
        let Some(piece) = find.fetch_value::<String>(db).await? else { return Ok(None) };
        body += &piece;
    }
    Ok(Some(body))
}

pub(crate) async fn body(db: &mut Db, id: RequestId) -> Result<String> {
    Ok(stored_body(db, id).await?.ok_or_else(|| not_found(id))?)
}

pub(crate) async fn request(db: &mut Db, id: RequestId) -> Result<Request> {
    Ok(Request::read(body(db, id).await?.into())?)
}

pub(super) async fn delete(db: &mut Db, id: &str) -> Result<()> {
    for delete in ["DELETE FROM bodies WHERE id = $1", "DELETE FROM pieces WHERE id = $1"] {
        query(delete).bind(id).execute(db).await?;
    }
    Ok(())
}
