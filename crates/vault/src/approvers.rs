//! The people who may approve, and their public keys.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sayso_protocol::trust::{Change, Enrolment};
use sayso_protocol::{ApproverKey, Code, Digest, KeyKind, RequestId, Requester, Verifier, json};
use sayso_storage::{Db, Row, query};
use sayso_vault_client::api::Approver;

use crate::Vault;
use crate::audit::{Event, Write};
use crate::error::{Result, refuse};
use crate::ledger::{self, Filing};
use crate::signals::Signal;
use crate::storage::Columns;

const ADMIN_WAIT: Duration = Duration::from_mins(10);

/// Parsed keys by id. Whether a key is enrolled is always asked of the database.
pub(crate) type Verifiers = Mutex<HashMap<Digest, Arc<Verifier>>>;

pub(crate) fn from_row(row: &Row) -> Result<Approver> {
    let key: ApproverKey = row.json("public_key")?;
    let admin = row.get::<i64>("admin")? != 0;
    Ok(Approver { id: row.word("id")?, name: row.get("person")?, kind: key.kind(), key, admin })
}

/// `None` for a key that is unknown or revoked.
pub(crate) async fn enrolled(db: &mut Db, id: Digest) -> Result<Option<Approver>> {
    let find = query("SELECT * FROM approvers WHERE id = $1 AND revoked_at IS NULL");
    find.bind(id.to_string()).fetch_optional(db).await?.as_ref().map(from_row).transpose()
}

pub(crate) async fn all(db: &mut Db) -> Result<Vec<Approver>> {
    let list = query("SELECT * FROM approvers WHERE revoked_at IS NULL ORDER BY enrolled_at, id");
    list.fetch_all(db).await?.iter().map(from_row).collect()
}

/// Revoked keys count, so the first approver is enrolled once, ever.
pub(crate) async fn any_ever(db: &mut Db) -> Result<bool> {
    Ok(query("SELECT 1 FROM approvers LIMIT 1").fetch_optional(db).await?.is_some())
}

pub(crate) async fn check_not_revoked(db: &mut Db, id: Digest) -> Result<()> {
    let find = query("SELECT 1 FROM approvers WHERE id = $1 AND revoked_at IS NOT NULL");
    match find.bind(id.to_string()).fetch_optional(db).await? {
        Some(_) => Err(Code::UnknownKey
            .because("This key has been revoked.")
            .then("Make a new one.")
            .into()),
        None => Ok(()),
    }
}

impl Vault {
    /// It may be of a key that has since been revoked, so the write must ask about that.
    pub(crate) async fn verifier(&self, id: Digest) -> Result<Option<Arc<Verifier>>> {
        if let Some(verifier) = self.verifiers.lock().get(&id) {
            return Ok(Some(verifier.clone()));
        }
        let Some(approver) = enrolled(&mut self.storage.reader(), id).await? else {
            return Ok(None);
        };
        let verifier = Arc::new(approver.key.verifier()?);
        self.verifiers.lock().insert(id, verifier.clone());
        Ok(Some(verifier))
    }

    pub(crate) async fn approvers(&self) -> Result<Vec<Approver>> {
        all(&mut self.storage.reader()).await
    }

    pub(crate) async fn revoked_keys(&self) -> Result<Vec<Approver>> {
        let list =
            query("SELECT * FROM approvers WHERE revoked_at IS NOT NULL ORDER BY enrolled_at, id");
        list.fetch_all(&mut self.storage.reader()).await?.iter().map(from_row).collect()
    }

    /// Files the request that an admin must approve. A name that is already enrolled is that same
    /// person, and the request says so.
    pub(crate) async fn ask_to_enrol(
        &self,
        write: &mut Write<'_>,
        mut new: Enrolment,
        asker: Requester,
        owner: Digest,
    ) -> Result<RequestId> {
        let theirs: Vec<_> =
            all(write.db()).await?.into_iter().filter(|it| it.name == new.name).collect();
        (new.known_person, new.admin) =
            (!theirs.is_empty(), new.admin || theirs.iter().any(|it| it.admin));
        let call = Change::Enrol(new).to_call(asker)?;
        self.file(write, Filing::change_of_trust(call, Default::default(), "", owner, ADMIN_WAIT))
            .await
    }

    /// Asks to enrol another key for the signer's own person.
    pub(crate) async fn add_key(&self, signer: Approver, key: ApproverKey) -> Result<RequestId> {
        key.verifier()?;
        if key.kind() == KeyKind::Recovery && !signer.admin {
            return refuse(
                Code::NotAdmin,
                "Only an admin has a recovery key. An admin lets anyone else back in.",
            );
        }
        let mut write = self.write().await?;
        check_not_revoked(write.db(), key.id()).await?;
        let asker = Requester { name: signer.name.clone(), authenticated: true };
        let new = Enrolment {
            name: signer.name,
            code: Enrolment::code_of(&key),
            key,
            admin: false,
            known_person: true,
        };
        let id = self.ask_to_enrol(&mut write, new, asker, signer.id).await?;
        write.commit().await.map(|()| id)
    }

    /// Holds at once: the key's signers are shut out, and what it has approved and has not run is withdrawn.
    pub(crate) async fn revoke_key(&self, id: Digest) -> Result<()> {
        let mut write = self.write().await?;
        let revoke =
            query("UPDATE approvers SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL");
        if revoke.bind(id.to_string()).bind(write.now.0).execute(write.db()).await? == 0 {
            return refuse(Code::NotFound, "No enrolled key has that id.");
        }
        write.log(Event::KeyRevoked { approver: id }).await?;
        ledger::withdraw_resting_on(&mut write, id).await?;
        write.signal(Signal::HangUp);
        write.commit().await
    }
}

/// Adds a key, on the strength of an admin's approval of `request`. With none, the caller has
/// seen in this same write that there has never been an approver, and the key becomes the admin.
pub(crate) async fn enrol(
    write: &mut Write<'_>,
    new: &Enrolment,
    request: Option<RequestId>,
) -> Result<()> {
    let (approver, admin) = (new.key.id(), new.admin || request.is_none());
    if !new.known_person && all(write.db()).await?.iter().any(|it| it.name == new.name) {
        let cause = format!("Someone has been enrolled as {} since this was asked.", new.name);
        return Err(Code::AlreadyDecided.because(cause).then("Deny it, and pair again.").into());
    }
    let inserted = query(
        "INSERT INTO approvers VALUES ($1, $2, $3, $4, $5, NULL) ON CONFLICT (id) DO NOTHING",
    )
    .bind(approver.to_string())
    .bind(&new.name)
    .bind(json::text_of(&new.key))
    .bind(i64::from(admin))
    .bind(write.now.0)
    .execute(write.db())
    .await?;
    if inserted == 0 {
        return refuse(Code::AlreadyDecided, "That key is already enrolled, or has been revoked.");
    }
    if admin {
        // The role is the person's, so their other keys have it too.
        query("UPDATE approvers SET admin = 1 WHERE person = $1")
            .bind(&new.name)
            .execute(write.db())
            .await?;
    }
    write.log(Event::Enrolled { approver, name: &new.name, key: &new.key, admin, request }).await?;
    Ok(())
}
