//! A handshake client in front of a target that has only the stateless revision. The bridge keeps
//! the state that the client expects a session to have.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sayso_protocol::json::{self, Object, ObjectWriter};
use sayso_protocol::{Code, Refusal};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::DropGuard;

use super::{Translation, is_discovery};
use crate::mcp::open::Open;
use crate::mcp::revision::{
    self, CAPABILITIES, CLIENT, LISTS, LOG_LEVEL, SERVER, STATELESS, TASKS, VERSION,
};
use crate::mcp::{Errand, Job, Session, replies};
use crate::wire::Message;

pub(crate) struct ToStateless {
    fields: String,
    log_level: Mutex<Option<String>>,
    /// By the resource's URI. The one for the lists has an empty key.
    subscriptions: Mutex<HashMap<String, DropGuard>>,
}

impl ToStateless {
    /// The reply to `initialize`, if the target is stateless.
    pub async fn open(
        session: &Arc<Session>,
        open: &Open,
        request: &Message,
    ) -> Result<Option<Message>, Refusal> {
        let params = request.body()?;
        let abilities = params.object("capabilities")?;
        // Whatever the client can do, the bridge can follow a task for it.
        let extensions = abilities.object("extensions")?.with(TASKS, "{}");
        let abilities = abilities.keeping(|key| !["tasks", "extensions"].contains(&key));
        let fields = ObjectWriter::default()
            .value(VERSION, STATELESS)
            .raw(CAPABILITIES, &abilities.raw("extensions", &extensions).finish())
            .optional(CLIENT, params.get("clientInfo"))
            .finish();
        let discovery =
            session.discover(open.errand.clone(), &Object::default().with("_meta", &fields)).await;
        let Some(discovery) = discovery.ok().filter(is_discovery) else { return Ok(None) };

        let result = discovery.body()?;
        let offered = result.object("capabilities")?;
        let (log_level, subscriptions) = Default::default();
        let translation = Self { fields, log_level, subscriptions };
        let changes = |(list, ..): &&(&str, &str, &str)| {
            offered.object(list).is_ok_and(|list| list.get("listChanged") == Some("true"))
        };
        let lists = LISTS.iter().filter(changes);
        let lists = lists.fold(ObjectWriter::default(), |all, (_, word, _)| all.value(word, &true));
        if !lists.is_empty() {
            drop(translation.subscribe(session, open, String::new(), lists));
        }
        let settled = session.translation.set(Some(Translation::ToStateless(translation)));
        settled.map_err(|_| Code::InvalidRequest.because("This session has had its handshake."))?;

        let unnamed =
            ObjectWriter::default().value("name", session.target.name()).value("version", "");
        let server =
            revision::meta(&discovery).get(SERVER).map_or_else(|| unnamed.finish(), String::from);
        let greeting = ObjectWriter::default()
            .value("protocolVersion", revision::agreed(&params))
            .raw("capabilities", &offered.keeping(|_| true).finish())
            .raw("serverInfo", &server)
            .optional("instructions", result.get("instructions"));
        Ok(Some(replies::result(&open.id, &greeting.finish())))
    }

    pub fn fields(&self) -> String {
        let fields = Object::parse(&self.fields).unwrap_or_default().keeping(|_| true);
        fields.optional(LOG_LEVEL, self.log_level.lock().as_deref()).finish()
    }

    pub fn subscriptions(&self) -> usize {
        self.subscriptions.lock().len()
    }

    pub async fn serve(
        &self,
        session: &Arc<Session>,
        open: &Open,
        request: Message,
    ) -> Result<Message, Refusal> {
        let params = request.body()?;
        let needed = |key| {
            params
                .get(key)
                .ok_or_else(|| Code::InvalidRequest.because(format!("It needs `{key}`.")))
        };
        match open.method.as_str() {
            "ping" => {}
            "logging/setLevel" => *self.log_level.lock() = Some(needed("level")?.to_owned()),
            "resources/subscribe" => {
                let uri = needed("uri")?;
                let filter =
                    ObjectWriter::default().raw("resourceSubscriptions", &format!("[{uri}]"));
                // The client may change the resource next, so the target must be listening by then.
                let agreed = self
                    .subscribe(session, open, uri.to_owned(), filter)
                    .await
                    .ok()
                    .map(Message::own);
                let agreed = agreed.as_ref().and_then(|it| {
                    it.body().ok()?.object("notifications").ok()?.get("resourceSubscriptions")
                });
                if agreed.and_then(json::items).is_none_or(|uris| uris.is_empty()) {
                    self.subscriptions.lock().remove(uri);
                    return Err(
                        Code::TargetFailed.because("The target did not agree to the subscription.")
                    );
                }
            }
            "resources/unsubscribe" => drop(self.subscriptions.lock().remove(needed("uri")?)),
            method => {
                let params = params.keeping(|key| key != "task").finish();
                let job = Job::start(session, (method, params), open.errand.clone(), false);
                let abandoned = job.cancelled.clone().drop_guard();
                let reply = session.converse(open, &job, None).await;
                abandoned.disarm();
                return Ok(reply);
            }
        }
        Ok(replies::result(&open.id, "{}"))
    }

    /// Passes the target's notices to the client's standing stream. Returns the target's
    /// acknowledgement.
    fn subscribe(
        &self,
        session: &Arc<Session>,
        open: &Open,
        key: String,
        filter: ObjectWriter,
    ) -> oneshot::Receiver<String> {
        let ((outlet, mut notices), (acknowledged, acknowledgement)) =
            (mpsc::channel(16), oneshot::channel());
        let errand = Errand {
            caller: open.errand.caller.clone(),
            outlet: Some(outlet),
            ..Errand::default()
        };
        self.subscriptions.lock().insert(key, errand.cancelled.clone().drop_guard());
        let params = ObjectWriter::default().raw("notifications", &filter.finish()).finish();
        let session = session.clone();
        tokio::spawn(async move {
            let pass_on = async {
                notices.recv().await.map(|first| acknowledged.send(first));
                while let Some(notice) = notices.recv().await {
                    session.upstream.streams.announce(notice).await;
                }
            };
            tokio::join!(session.call("subscriptions/listen", &params, errand), pass_on)
        });
        acknowledgement
    }
}
