//! Tool pins: proposing one for a signature, and the rules that signed ones have set.

use std::collections::BTreeMap;
use std::time::Duration;

use sayso_protocol::trust::{Change, Pin, PinnedTool, Rule, tool_hint};
use sayso_protocol::{Digest, Level, RequestId, Terms};
use sayso_storage::{Db, Row, query};
use sayso_vault_client::api::{Approver, PinProposal, PinnedRule, PinnedServer, State};

use crate::Vault;
use crate::audit::{Event, Write};
use crate::error::Result;
use crate::ledger::{self, Filing, Record};
use crate::signals::Topic;
use crate::storage::Columns;

/// How long a denied pin stays out of the inbox.
const QUIET: Duration = Duration::from_hours(24);

impl Vault {
    /// Waits for the rules to have another digest than `known`.
    pub(crate) async fn pinned(
        &self,
        key: Digest,
        known: Option<Digest>,
    ) -> Result<Vec<PinnedRule>> {
        let read = || async {
            let list = query(
                "SELECT name, definition, rule FROM pins WHERE pin = $1 ORDER BY name, definition",
            );
            let rows = list.bind(key.to_string()).fetch_all(&mut self.storage.reader()).await?;
            let rule = |row: &Row| {
                let (name, definition) = (row.word("name")?, row.word("definition")?);
                Ok(PinnedRule { name, definition, rule: row.word("rule")? })
            };
            rows.iter().map(rule).collect()
        };
        self.signals
            .wait(Topic::Pin(key), read, |rules| Some(Digest::of_value(rules)) != known)
            .await
    }

    pub(crate) async fn servers(&self, viewer: &Approver) -> Result<Vec<PinnedServer>> {
        let (mut db, mut servers) = (self.storage.reader(), Vec::new());
        for key in keys(&mut db, None).await? {
            if let Some((Pin { target, location, tools, .. }, id)) = current(&mut db, key).await?
                && Record::read_as(&mut db, id, viewer).await.is_ok()
            {
                servers.push(PinnedServer {
                    key,
                    target,
                    location,
                    rules: tools.iter().map(|it| it.rule).collect(),
                });
            }
        }
        Ok(servers)
    }

    /// The other tools that ask, in the latest pin that has the request's tool.
    pub(crate) async fn siblings(
        &self,
        id: RequestId,
        viewer: &Approver,
    ) -> Result<Vec<PinnedTool>> {
        let mut db = self.storage.reader();
        Record::read_as(&mut db, id, viewer).await?;
        let call = ledger::request(&mut db, id).await?.call;
        for key in keys(&mut db, Some(&call.target.name)).await? {
            let Some((mut pin, _)) = current(&mut db, key).await? else { continue };
            if pin.location.starts_with(&call.target.location)
                && pin.tools.iter().any(|it| it.name == call.command)
            {
                pin.tools.retain(|it| it.rule == Rule::Ask && it.name != call.command);
                return Ok(pin.tools);
            }
        }
        Ok(vec![])
    }

    /// A target has one proposal in the inbox at most, however many clients start it.
    pub(crate) async fn propose_pin(
        &self,
        bridge: &str,
        PinProposal { requester, mut pin, principal, policy, expiry_ms }: PinProposal,
    ) -> Result<Option<RequestId>> {
        let key = Pin::key(&pin.target, &pin.location);
        let (_, policy) = self.settings.tighten(&pin.target, &principal, (Level::Verified, policy));
        compare(&mut self.storage.reader(), &mut pin).await?;
        let call = Change::Pin(pin).to_call(requester)?;
        let filing =
            Filing::change_of_trust(call, policy, bridge, key, Duration::from_millis(expiry_ms));

        let mut write = self.write().await?;
        let earlier = query(
            "SELECT id, state FROM requests WHERE likeness = $1
                AND (state = 'pending' AND expires_at > $2 OR state = 'denied' AND created_at > $3)",
        );
        let earlier = earlier.bind(filing.likeness.to_string()).bind(write.now.0);
        if let Some(row) = earlier.bind((write.now - QUIET).0).fetch_optional(write.db()).await? {
            write.commit().await?;
            return Ok((row.word::<State>("state")? == State::Pending).then_some(row.word("id")?));
        }

        for record in Record::waiting(&mut write, key).await? {
            let event = Event::Withdrawn { request: record.id };
            record.advance(&mut write, State::Withdrawn, event).await?;
        }
        let id = self.file(&mut write, filing).await?;
        write.commit().await?;
        Ok(Some(id))
    }
}

pub(crate) async fn apply(write: &mut Write<'_>, pin: &Pin, request: RequestId) -> Result<()> {
    write.wake(Topic::Pin(Pin::key(&pin.target, &pin.location)));
    let key = Pin::key(&pin.target, &pin.location).to_string();
    for tool in &pin.tools {
        // Or the target could get its old rule back, by going back to an old definition.
        let replace = query("DELETE FROM pins WHERE pin = $1 AND name = $2 AND rule <> $3");
        replace.bind(&key).bind(&tool.name).bind(tool.rule.to_string()).execute(write.db()).await?;
        query(
            "INSERT INTO pins VALUES ($1, $2, $3, $4, $5) ON CONFLICT (pin, name, definition)
                DO UPDATE SET rule = excluded.rule, request = excluded.request",
        )
        .bind(&key)
        .bind(&tool.name)
        .bind(tool.definition.canonical_digest().to_string())
        .bind(tool.rule.to_string())
        .bind(request.to_string())
        .execute(write.db())
        .await?;
    }
    Ok(())
}

/// The keys of all pins, or of those of one target's name, the last signed first.
async fn keys(db: &mut Db, target: Option<&str>) -> Result<Vec<Digest>> {
    let all = query(
        "SELECT pin, terms FROM requests JOIN (SELECT pin, MAX(seq) AS latest FROM pins
            JOIN requests ON id = request GROUP BY pin) AS signed ON seq = latest ORDER BY seq DESC",
    );
    let mut keys = Vec::new();
    for row in all.fetch_all(db).await? {
        let said = row.json::<Terms>("terms")?.binding_message;
        if target.is_none_or(|target| said == Pin::message(target)) {
            keys.push(row.word("pin")?);
        }
    }
    Ok(keys)
}

/// The pin with each tool as it was last signed, and the request that last changed it.
pub(crate) async fn current(db: &mut Db, key: Digest) -> Result<Option<(Pin, RequestId)>> {
    let signed = query(
        "SELECT DISTINCT request, seq FROM pins JOIN requests ON id = request WHERE pin = $1 ORDER BY seq",
    );
    let (mut tools, mut latest) = (BTreeMap::new(), None);
    for row in signed.bind(key.to_string()).fetch_all(&mut *db).await? {
        let id = row.word("request")?;
        let mut pin: Pin = ledger::request(db, id).await?.call.args.decode()?;
        tools.extend(
            pin.tools
                .drain(..)
                .map(|it| (it.name.clone(), PinnedTool { was: Some(it.definition.clone()), ..it })),
        );
        latest = Some((pin, id));
    }
    Ok(latest
        .map(|(pin, id)| (Pin { tools: tools.into_values().collect(), was_at: None, ..pin }, id)))
}

/// Notes how a proposal differs from what was signed before, and carries the person's choices over.
async fn compare(db: &mut Db, pin: &mut Pin) -> Result<()> {
    let own = Pin::key(&pin.target, &pin.location);
    let keys = keys(db, Some(&pin.target)).await?;
    let key = keys.iter().find(|key| **key == own).or(keys.first()).copied().unwrap_or(own);
    let before = current(db, key).await?.map(|(before, _)| before);
    pin.was_at = before.as_ref().map(|it| it.location.clone()).filter(|it| *it != pin.location);
    let earlier: BTreeMap<_, _> =
        before.iter().flat_map(|it| &it.tools).map(|it| (&it.name, it)).collect();
    for tool in &mut pin.tools {
        let earlier = earlier.get(&tool.name);
        tool.was = earlier.map(|it| it.definition.clone());
        let reads_only =
            |tool: &PinnedTool| tool_hint(&tool.definition, "readOnlyHint") == Some(true);
        let is_outgrown =
            |it: &&&PinnedTool| it.rule == Rule::Pass && reads_only(it) && !reads_only(tool);
        tool.rule = earlier.filter(|it| !is_outgrown(it)).map_or(tool.rule, |it| it.rule);
    }
    Ok(())
}
