//! A stateless client in front of a target that needs a handshake. The bridge makes the handshake,
//! and turns the target's own requests into replies that want another round.

use std::sync::Arc;

use parking_lot::Mutex;
use sayso_protocol::json::{Object, ObjectWriter};
use sayso_protocol::{Code, Digest, Refusal};
use tokio::sync::mpsc;

use super::subscribers::Subscriber;
use crate::gate::{Caller, Dispatch};
use crate::mcp::open::Open;
use crate::mcp::revision::{
    self, CAPABILITIES, CLIENT, INVALID_PARAMS, LOG_LEVEL, REMOVED, REVISIONS, SERVER, STATELESS,
};
use crate::mcp::{Errand, Job, Session, Stage, replies, rounds};
use crate::wire::{Id, Message, notification};

/// The results that must say how long they may be cached, and the requests that may be asked back.
const CACHEABLE: [&str; 6] = [
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
];
const WITH_ROUNDS: [&str; 3] = ["tools/call", "prompts/get", "resources/read"];
const LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

pub(crate) struct ToHandshake {
    /// The target's reply to `initialize`.
    greeting: Message,
    pub(super) subscribers: Mutex<Vec<Subscriber>>,
}

impl ToHandshake {
    pub async fn open(
        session: &Arc<Session>,
        caller: Option<&Caller>,
        meta: &Object<'_>,
    ) -> Result<Arc<Self>, Refusal> {
        let abilities = meta.object(CAPABILITIES)?.keeping(|key| key != "extensions");
        let params = ObjectWriter::default()
            .value("protocolVersion", REVISIONS[0])
            .raw("capabilities", &abilities.finish())
            .raw(
                "clientInfo",
                meta.get(CLIENT).unwrap_or(r#"{"name":"An MCP client","version":""}"#),
            );
        let errand = || Errand::of(caller);
        let greeting = session.call("initialize", &params.finish(), errand()).await;
        if greeting.is_error() {
            let why = greeting.body()?.string("message").unwrap_or_default();
            return Err(Code::TargetUnavailable
                .because(format!("The target refused the handshake: {why:.300}")));
        }
        let has_logging = greeting.body()?.object("capabilities")?.get("logging").is_some();
        let translation = Arc::new(Self { greeting, subscribers: Mutex::default() });
        let (outlet, strays) = mpsc::channel(64);
        session.upstream.streams.divert(outlet);
        tokio::spawn(translation.clone().spread(Arc::downgrade(session), strays));
        session
            .back
            .tell(notification("notifications/initialized", "{}"), Dispatch::passing())
            .await?;
        if has_logging {
            // Each request chooses its own level, so the lines are sifted here.
            session.call("logging/setLevel", r#"{"level":"debug"}"#, errand()).await;
        }
        Ok(translation)
    }

    pub fn discovery(&self, id: &Id) -> Message {
        let result = self.greeting.body().unwrap_or_default();
        let discovery = ObjectWriter::default()
            .value("supportedVersions", &[STATELESS])
            .raw("capabilities", &self.offered().keeping(|key| key != "tasks").finish())
            .optional("instructions", result.get("instructions"))
            .raw(
                "_meta",
                &ObjectWriter::default().optional(SERVER, result.get("serverInfo")).finish(),
            );
        completed(replies::result(id, &discovery.finish()), "server/discover")
    }

    pub(super) fn offered(&self) -> Object<'_> {
        self.greeting.body().and_then(|result| result.object("capabilities")).unwrap_or_default()
    }

    pub async fn serve(
        &self,
        session: &Arc<Session>,
        open: &Open,
        request: Message,
    ) -> Result<Message, Refusal> {
        let (method, params, caller) =
            (open.method.as_str(), request.body()?, open.errand.caller.as_ref());
        let (outlet, mut notices) = mpsc::channel(16);
        let text = request.body_text().unwrap_or("{}");
        let subject = Digest::of_value(&(method, rounds::subject(caller, &request)));
        let job = match params.string("requestState") {
            _ if REMOVED.contains(&method) => return Ok(replies::no_such_method(&open.id)),
            _ if method == "subscriptions/listen" => {
                return self.listen(session, open, &params).await;
            }
            _ if !WITH_ROUNDS.contains(&method) => {
                let errand = Errand { outlet: None, ..open.errand.clone() };
                return Ok(completed(session.call(method, text, errand).await, method));
            }
            None => {
                let errand =
                    Errand { caller: caller.cloned(), outlet: Some(outlet), ..Errand::default() };
                Job::start(session, (method, text.to_owned()), errand, false)
            }
            Some(state) => {
                let job = session
                    .target
                    .jobs
                    .get(caller, &state)
                    .filter(|job| job.subject.get() == Some(&subject));
                let Some(job) = job else {
                    return Ok(replies::error(
                        Some(&open.id),
                        INVALID_PARAMS,
                        "The requestState is not known.",
                    ));
                };
                *job.listener.lock() = Some(outlet);
                job.answer(
                    params.object("inputResponses")?.keeping(|_| true).finish(),
                    caller.cloned(),
                );
                job
            }
        };

        let (meta, abandoned) = (revision::meta(&request), job.cancelled.clone().drop_guard());
        let stage = loop {
            tokio::select! {
                biased;
                () = open.errand.cancelled.cancelled(), if !job.cancelled.is_cancelled() => job.cancelled.cancel(),
                Some(notice) = notices.recv() => {
                    if let (Some(notice), Some(outlet)) = (sifted(notice, &meta), &open.errand.outlet) {
                        let _ = outlet.send(notice).await;
                    }
                }
                stage = job.stops() => match &stage {
                    Stage::Asking(questions) if job.cancelled.is_cancelled() || !can_answer(questions, &meta) => {
                        let all = Object::parse(questions)?;
                        let none = all.keys().fold(ObjectWriter::default(), |none, key| none.raw(key, "null"));
                        job.answer(none.finish(), None);
                    }
                    _ => break stage,
                },
            }
        };
        let reply = match stage {
            Stage::Done(reply) => completed(Arc::unwrap_or_clone(reply), method),
            Stage::Asking(questions) => {
                if job.subject.set(subject).is_ok() {
                    session.target.jobs.add(caller, job.clone())?;
                }
                let result = ObjectWriter::default()
                    .value("resultType", "input_required")
                    .raw("inputRequests", &questions)
                    .value("requestState", &job.id);
                replies::result(&open.id, &result.finish())
            }
            _ => unreachable!("a job stops only to ask or to end"),
        };
        abandoned.disarm();
        Ok(reply)
    }
}

/// A handshake revision's reply, with what the stateless revision requires of one.
pub(super) fn completed(reply: Message, method: &str) -> Message {
    let Ok(body) = reply.body() else { return reply };
    let body = match reply.error_code() {
        // The code for a resource that is not found has changed.
        Some(-32002) => body.with("code", &INVALID_PARAMS.to_string()),
        _ if reply.is_error() => return reply,
        _ => {
            let hints = [("ttlMs", "0"), ("cacheScope", "\"private\"")];
            let hints = hints.into_iter().filter(|_| CACHEABLE.contains(&method));
            let lacking = hints
                .chain([("resultType", "\"complete\"")])
                .filter(|(key, _)| body.get(key).is_none());
            lacking.fold(body.keeping(|_| true), |all, (key, value)| all.raw(key, value)).finish()
        }
    };
    reply.with_body(&body)
}

/// A server may not ask what a request has not declared that its client can answer.
fn can_answer(questions: &str, meta: &Object) -> bool {
    let declared = meta.object(CAPABILITIES).unwrap_or_default();
    Object::parse(questions).unwrap_or_default().iter().all(|(_, question)| {
        let method =
            Object::parse(question).ok().and_then(|it| it.string("method")).unwrap_or_default();
        method.split('/').next().is_some_and(|ability| declared.get(ability).is_some())
    })
}

/// A notice as this request is to hear it, if it is. A later round has a progress token of its own.
fn sifted(notice: String, meta: &Object) -> Option<String> {
    let notice = Message::own(notice);
    let params = notice.body().ok()?;
    let rank = |level: Option<std::borrow::Cow<str>>| {
        LEVELS.iter().position(|it| Some(*it) == level.as_deref())
    };
    match notice.method()? {
        method @ "notifications/progress" => {
            Some(notification(method, &params.with("progressToken", meta.get("progressToken")?)))
        }
        "notifications/message"
            if rank(params.string("level"))? >= rank(meta.string(LOG_LEVEL))? =>
        {
            Some(notice.into_text())
        }
        _ => None,
    }
}
