//! The enrolled approvers and their public keys.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sayso_protocol::trust::Enrolment;
use sayso_protocol::{ApproverKey, Digest, RequestId, Verifier, json};
use sayso_vault_client::api::Approver;
use sqlx::{AnyConnection, Row};

use crate::Vault;
use crate::audit::{Event, Write};
use crate::error::Result;
use crate::storage::Columns;

/// Parsed keys by id. Whether a key is enrolled is always asked of the database.
pub(crate) type Verifiers = Mutex<HashMap<Digest, Arc<Verifier>>>;

pub(crate) struct Enrolled {
    pub verifier: Arc<Verifier>,
    pub admin: bool,
}

impl Vault {
    pub(crate) async fn enrolled(
        &self,
        db: &mut AnyConnection,
        id: Digest,
    ) -> Result<Option<Enrolled>> {
        let find = sqlx::query("SELECT public_key, admin FROM approvers WHERE id = $1");
        let Some(row) = find.bind(id.to_string()).fetch_optional(db).await? else {
            return Ok(None);
        };
        let mut verifiers = self.verifiers.lock();
        let verifier = match verifiers.get(&id) {
            Some(verifier) => verifier.clone(),
            None => {
                let verifier = Arc::new(row.json::<ApproverKey>("public_key")?.verifier()?);
                verifiers.entry(id).or_insert(verifier).clone()
            }
        };
        Ok(Some(Enrolled { verifier, admin: row.try_get::<i64, _>("admin")? != 0 }))
    }

    pub(crate) async fn approvers(&self) -> Result<Vec<Approver>> {
        let list = sqlx::query("SELECT * FROM approvers ORDER BY enrolled_at, id");
        let approver = |row: &sqlx::any::AnyRow| {
            let key: ApproverKey = row.json("public_key")?;
            Ok(Approver {
                id: row.word("id")?,
                name: row.try_get("name")?,
                kind: key.kind(),
                key,
                admin: row.try_get::<i64, _>("admin")? != 0,
            })
        };
        list.fetch_all(&self.storage.readers).await?.iter().map(approver).collect()
    }
}

pub(crate) async fn any(db: &mut AnyConnection) -> Result<bool> {
    Ok(sqlx::query("SELECT 1 FROM approvers LIMIT 1").fetch_optional(db).await?.is_some())
}

/// Adds a key, on the strength of an admin's approval of `request`. With none, the caller has
/// seen in this same write that there is no approver yet, and the key becomes the admin.
pub(crate) async fn enrol(
    write: &mut Write<'_>,
    new: &Enrolment,
    request: Option<RequestId>,
) -> Result<()> {
    let (approver, admin) = (new.key.id(), request.is_none());
    sqlx::query("INSERT INTO approvers VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO NOTHING")
        .bind(approver.to_string())
        .bind(&new.name)
        .bind(json::text_of(&new.key))
        .bind(i64::from(admin))
        .bind(write.now.0)
        .execute(write.db())
        .await?;
    write.log(Event::Enrolled { approver, name: &new.name, key: &new.key, admin, request }).await?;
    Ok(())
}
