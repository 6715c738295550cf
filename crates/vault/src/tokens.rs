//! Bearer tokens: who is calling, and issuing and revoking them.

use sayso_protocol::{Code, Digest, Terms, json};
use sayso_storage::{Db, Row, query};
use sayso_vault_client::Token;
use sayso_vault_client::api::{Approver, Callers, Holding, Issued, Role, TokenName};

use crate::Vault;
use crate::audit::{Event, Write};
use crate::error::{Result, refuse};
use crate::signals::Topic;
use crate::storage::Columns;

/// Bridges that use the token in the vault's own folder. No issued token can have this name.
const LOCAL_BRIDGE: &str = "(local)";

/// The digests of the tokens in the vault's own folder.
pub(crate) struct LocalTokens {
    pub operator: Digest,
    pub bridge: Digest,
}

pub(crate) enum Party {
    Operator,
    Bridge(String),
    /// With the key that was enrolled along with the token.
    Signer(Box<Approver>),
}

impl Vault {
    pub(crate) async fn party(&self, token: Digest) -> Result<Option<Party>> {
        if token == self.local.operator {
            return Ok(Some(Party::Operator));
        }
        if token == self.local.bridge {
            return Ok(Some(Party::Bridge(LOCAL_BRIDGE.to_owned())));
        }
        let find = query(
            "SELECT role, name, approvers.* FROM tokens
                LEFT JOIN approvers ON id = name AND revoked_at IS NULL WHERE digest = $1",
        );
        let Some(row) =
            find.bind(token.to_string()).fetch_optional(&mut self.storage.reader()).await?
        else {
            return Ok(None);
        };
        Ok(match row.get::<String>("role")?.as_str() {
            "bridge" => Some(Party::Bridge(row.get("name")?)),
            "signer" if row.text("id")?.is_some() => {
                Some(Party::Signer(crate::approvers::from_row(&row)?.into()))
            }
            _ => None,
        })
    }

    pub(crate) async fn issue_token(
        &self,
        TokenName { name, role, targets }: TokenName,
    ) -> Result<Issued> {
        Token::check_name(&name)?;
        if role != Role::Caller && targets.is_some() {
            return refuse(Code::InvalidRequest, "Only a caller's token can name targets.");
        }
        let token = Token::random();
        let mut write = self.write().await?;
        store(&mut write, token.digest(), &role.to_string(), &name).await?;
        if let Some(targets) = &targets {
            let limit = query("UPDATE tokens SET targets = $2 WHERE digest = $1");
            limit
                .bind(token.digest().to_string())
                .bind(json::text_of(targets))
                .execute(write.db())
                .await?;
        }
        write.log(Event::TokenIssued { name: &name, role, targets: targets.as_deref() }).await?;
        write.commit().await?;
        Ok(Issued { token })
    }

    pub(crate) async fn revoke_tokens(
        &self,
        TokenName { name, role, .. }: TokenName,
    ) -> Result<()> {
        let mut write = self.write().await?;
        let delete = query("DELETE FROM tokens WHERE role = $1 AND name = $2");
        let deleted = delete.bind(role.to_string()).bind(&name).execute(write.db()).await?;
        if deleted == 0 {
            return refuse(Code::NotFound, format!("No {role} token has the name {name:?}."));
        }
        write.log(Event::TokensRevoked { name: &name, role }).await?;
        crate::ledger::withdraw_all_of(&mut write, &name, role).await?;
        write.wake(Topic::Tokens);
        write.commit().await
    }

    pub(crate) async fn token_names(&self) -> Result<Vec<TokenName>> {
        let list = "SELECT DISTINCT name, role, targets FROM tokens WHERE role <> 'signer' ORDER BY name, role";
        let rows = query(list).fetch_all(&mut self.storage.reader()).await?;
        rows.iter()
            .map(|row| {
                Ok(TokenName {
                    name: row.word("name")?,
                    role: row.word("role")?,
                    targets: row.json("targets")?,
                })
            })
            .collect()
    }

    /// Waits for the callers' tokens to differ from the `known` version.
    pub(crate) async fn callers(&self, known: Option<Digest>) -> Result<Callers> {
        let read = || async {
            let list = query("SELECT * FROM tokens WHERE role = $1 ORDER BY digest");
            let rows =
                list.bind(Role::Caller.to_string()).fetch_all(&mut self.storage.reader()).await?;
            let tokens = rows.iter().map(|row| Ok((row.word("digest")?, holding(row)?)));
            let tokens: Vec<_> = tokens.collect::<Result<_>>()?;
            Ok(Callers { version: Digest::of_value(&tokens), tokens })
        };
        self.signals.wait(Topic::Tokens, read, |callers| Some(callers.version) != known).await
    }
}

pub(crate) async fn store(
    write: &mut Write<'_>,
    token: Digest,
    role: &str,
    name: &str,
) -> Result<()> {
    let insert = query("INSERT INTO tokens (digest, role, name) VALUES ($1, $2, $3)");
    insert.bind(token.to_string()).bind(role).bind(name).execute(write.db()).await?;
    write.wake(Topic::Tokens);
    Ok(())
}

fn holding(row: &Row) -> Result<Holding> {
    Ok(Holding { name: row.word("name")?, targets: row.json("targets")? })
}

/// Whether the token is still valid for the call's requester and target.
pub(crate) async fn is_caller(db: &mut Db, token: Digest, call: &Terms) -> Result<bool> {
    let find = query("SELECT * FROM tokens WHERE digest = $1 AND role = 'caller'");
    let found = find.bind(token.to_string()).fetch_optional(db).await?;
    let found = found.as_ref().map(holding).transpose()?;
    Ok(found.is_some_and(|it| it.name == call.requester.name && it.reaches(&call.target.name)))
}
