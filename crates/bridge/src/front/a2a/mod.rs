//! A2A over JSON-RPC, in each version. At a bridge every message becomes a task of the bridge's
//! own, which is there before the target has heard of it. A guard passes on the agent's tasks.

mod card;
mod guarded;
mod listing;
mod problem;
mod to_agent;
mod to_mcp;
mod tracked;

use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{self, StatusCode};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use sayso_protocol::Code;
use sayso_protocol::json::Object;

use super::http::{Serving, read};
use super::responses::{Rejection, events, json};
use crate::Target;
use crate::a2a::{CANCEL_TASK, GET_TASK, Method, Outgoing, TaskState, Version, error_code};
use crate::back::a2a::VERSION_HEADER;
use crate::gate::{Caller, Gate};
use crate::mcp::replies;
use crate::notes::BINDING_MESSAGE;
use crate::wire::{Id, Shape};
use problem::Problem;
pub(super) use tracked::Tracked;

/// One request, with who made it of which target.
struct Asked<'a> {
    target: &'a Arc<Target>,
    caller: Caller,
    id: Id,
    version: Version,
    params: Object<'a>,
}

impl Asked<'_> {
    fn result(&self, result: &str) -> Response {
        json(StatusCode::OK, replies::result(&self.id, result).into_text())
    }

    fn history_length(&self) -> Option<&str> {
        let holder = self.params.object("configuration").unwrap_or_default();
        holder.get("historyLength").or(self.params.get("historyLength")).filter(|it| *it != "null")
    }

    /// How many of a task's messages to give.
    fn history(&self) -> usize {
        self.history_length().and_then(|it| it.parse().ok()).unwrap_or(usize::MAX)
    }

    /// A rule that blocks the tool for MCP callers blocks the method too.
    fn check_rule(&self, tool: &str) -> Result<(), Problem> {
        match self.target.connector.agent().and_then(|_| self.target.rules.get(tool)) {
            Some(sayso_protocol::trust::Rule::Block) => Err(Problem::new(
                error_code::UNSUPPORTED_OPERATION,
                &crate::mcp::blocked(tool).to_string(),
            )),
            _ => Ok(()),
        }
    }
}

/// The version that the request names. With none it is 0.3 (A2A 1.0, section 3.6).
fn named_version(parts: &Parts) -> Result<Version, Problem> {
    let in_query = || {
        let mut pairs = url::form_urlencoded::parse(parts.uri.query()?.as_bytes());
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(VERSION_HEADER.as_str())).map(|(_, it)| it)
    };
    let named = parts.headers.get(VERSION_HEADER).map(|it| String::from_utf8_lossy(it.as_bytes()));
    match named.or_else(in_query).filter(|it| !it.is_empty()) {
        None => Ok(Version::V03),
        Some(named) => Version::parse(&named).ok_or_else(|| {
            Problem::new(error_code::VERSION_NOT_SUPPORTED, "Sayso speaks A2A 1.0, 0.3 and 0.1.")
        }),
    }
}

impl Serving {
    pub(super) async fn a2a(
        &self,
        target: &Arc<Target>,
        caller: Caller,
        parts: Parts,
        body: Vec<u8>,
    ) -> Result<Response, Rejection> {
        if parts.method != http::Method::POST {
            return Err(Rejection::of_method());
        }
        let request = match read(target, body) {
            Ok(request) => request,
            Err(refusal) => return Ok(*refusal),
        };
        let Shape::Request { id, method } = &request.shape else {
            return Err(Code::InvalidRequest.because("A call must have an id.").into());
        };
        let answer = async {
            let asked = Asked {
                target,
                caller,
                id: id.clone(),
                version: named_version(&parts)?,
                params: request.body()?,
            };
            if asked.history_length().is_some_and(|it| it.parse::<u32>().is_err()) {
                return Err(Problem::new(
                    error_code::INVALID_PARAMS,
                    "historyLength must be a whole number.",
                ));
            }
            match &target.gate {
                Gate::Checks(_) => guarded::serve(asked, method, &parts.headers).await,
                Gate::Asks(_) => self.serve_task(asked, method).await,
            }
        };
        Ok(answer
            .await
            .unwrap_or_else(|Problem(error)| json(StatusCode::OK, error.with_id(id).into_text())))
    }

    async fn serve_task(&self, mut asked: Asked<'_>, name: &str) -> Result<Response, Problem> {
        // 0.1 has no header either. Its own names for a send tell it from 0.3.
        if asked.version == Version::V03
            && Version::V03.method(name).is_none()
            && Version::V01.method(name).is_some()
        {
            asked.version = Version::V01;
        }
        let method = match (asked.version.method(name), asked.version) {
            (Some(method @ (Method::Send | Method::Stream)), _) => {
                return self.send(asked, method).await;
            }
            (Some(method), _) => method,
            (None, Version::V1) if name == "ListTasks" => {
                return listing::list(&asked, &self.own_tasks(&asked));
            }
            (None, Version::V03) if Version::V1.method(name).is_some() => {
                return Err(Problem::new(
                    error_code::VERSION_NOT_SUPPORTED,
                    "This method needs the header `A2A-Version: 1.0`.",
                ));
            }
            (None, _) => return Err(Problem::of_method(name)),
        };
        asked.check_rule(if method == Method::Cancel { CANCEL_TASK } else { GET_TASK })?;
        let id = asked.params.string("id").unwrap_or_default();
        let tracked = self.own_task(&asked, &id).ok_or_else(Problem::no_task)?;
        if asked.version == Version::V03 && tracked.version == Version::V01 {
            asked.version = Version::V01;
        }
        let has_ended = tracked.state().is_terminal();
        match method {
            Method::Cancel if has_ended => {
                return Err(Problem::new(error_code::TASK_NOT_CANCELABLE, "The task has ended."));
            }
            Method::Subscribe if has_ended && asked.version == Version::V1 => {
                return Err(Problem::new(error_code::UNSUPPORTED_OPERATION, "The task has ended."));
            }
            Method::Cancel => to_agent::cancel(asked.target, &tracked).await?,
            _ => to_agent::refresh(asked.target, &tracked).await?,
        }
        asked.target.meter.relayed();
        Ok(match method {
            Method::Subscribe => self.stream(&asked, &tracked),
            _ => asked.result(&tracked.read(|task| task.write(asked.version, asked.history()))),
        })
    }

    fn own_task(&self, asked: &Asked, id: &str) -> Option<Arc<Tracked>> {
        self.tasks.find(Some(&asked.caller), |it| it.id == id && it.target == asked.target.name())
    }

    fn own_tasks(&self, asked: &Asked) -> Vec<Arc<Tracked>> {
        let mut tasks = self.tasks.list(Some(&asked.caller));
        tasks.retain(|it| it.target == asked.target.name());
        tasks
    }

    async fn send(&self, asked: Asked<'_>, method: Method) -> Result<Response, Problem> {
        let configuration = asked.params.object("configuration")?;
        let wants_push = |holder: &Object| {
            holder.iter().any(|(key, value)| {
                key.to_lowercase().contains("pushnotification") && value != "null"
            })
        };
        if wants_push(&configuration) || wants_push(&asked.params) {
            return Err(Problem::of_method("pushnotification"));
        }
        let message = Outgoing::from_wire(&asked.params, asked.version)?;
        let notes =
            [asked.params.object("message")?.object("metadata")?, asked.params.object("metadata")?];
        let claim = notes.iter().find_map(|it| it.get(BINDING_MESSAGE));

        let known = message.task_id.as_ref().map(|id| self.own_task(&asked, id));
        let tracked = match known.clone().flatten() {
            Some(tracked) => tracked.check_continues(&message).map(|()| tracked)?,
            // Only in 0.1 does the client name a new task.
            None if known.is_some() && asked.version != Version::V01 => {
                return Err(Problem::no_task());
            }
            None => Tracked::new(asked.target.name(), asked.version, &message),
        };
        let turn = match asked.target.connector.agent() {
            Some(_) => self.turn_with_agent(&asked, &tracked, message, claim)?,
            None => self.turn_with_tool(&asked, &tracked, message, claim)?,
        };
        if known.flatten().is_none() {
            self.tasks.add(Some(&asked.caller), tracked.clone())?;
        }
        // Apart from the connection: the task goes on by itself.
        let start = || asked.target.relay.errands.spawn(turn);
        if method == Method::Stream {
            let response = self.stream(&asked, &tracked);
            start();
            return Ok(response);
        }
        start();
        if configuration.get("returnImmediately") != Some("true")
            && configuration.get("blocking") != Some("false")
        {
            tracked
                .reaches(|state| !matches!(state, TaskState::Submitted | TaskState::Working))
                .await;
        }
        Ok(asked.result(&tracked.read(|task| task.write_result(asked.version, asked.history()))))
    }

    fn stream(&self, asked: &Asked, tracked: &Arc<Tracked>) -> Response {
        let (id, mut results) =
            (asked.id.clone(), tracked.subscribe(asked.version, asked.history()));
        let life = tokio::time::sleep(super::mcp::life(&asked.caller, asked.target));
        let results = stream::poll_fn(move |context| results.poll_recv(context));
        let results = results.take_until(life).take_until(self.sessions.revoked(&asked.caller));
        let results =
            results.take_until(to_agent::keep_fresh(asked.target.clone(), tracked.clone()));
        events(results.map(move |result| replies::result(&id, &result).into_text()))
    }
}
