//! Holding by a task. A client that can follow one gets it as soon as its request is filed, and the
//! call goes on by itself once it is signed.
//!
//! In 2025-11-25 the client asks for a task with a `task` parameter. In 2026-07-28 it declares the
//! tasks extension, and the server chooses.

mod offering;

use std::sync::Arc;
use std::time::SystemTime;

use sayso_protocol::json::{self, Object, ObjectWriter};
use sayso_protocol::{Code, Refusal};

pub(super) use offering::{is_called_as_task, is_declared, offered_for_each_tool, undeclared};

use super::job::ID_PREFIX;
use super::open::{Open, Turn};
use super::revision::{self, INVALID_PARAMS, RELATED_TASK};
use super::{Errand, Job, Session, Stage, replies};
use crate::wire::Message;

const POLL_MS: u32 = 500;

pub(super) fn is_ours(task: &str) -> bool {
    task.starts_with(ID_PREFIX)
}

impl Session {
    /// Answers a call that becomes one of the bridge's tasks, or a request about such a task.
    pub(super) async fn serve_tasks(
        self: &Arc<Self>,
        open: &Open,
        request: Message,
    ) -> Result<Turn, Refusal> {
        let (caller, is_stateless) =
            (open.errand.caller.as_ref(), revision::is_stateless(&request));
        let params = request.body()?;
        let reply = match (open.method.as_str(), params.string("taskId").filter(|it| is_ours(it))) {
            _ if self.target.gate.asking().is_none() => None,
            ("tools/call", _) => self.start_task(open, &request, is_stateless).await?,
            ("tasks/list", _) if params.get("cursor").is_none() => {
                Some(self.list_tasks(open, &request).await?)
            }
            (_, Some(_)) if is_stateless && !is_declared(&request) => Some(undeclared(&open.id)),
            (method, Some(id)) if method.starts_with("tasks/") => {
                Some(match self.target.jobs.get(caller, &id) {
                    Some(job) => self.about_task(open, &params, &job, is_stateless).await?,
                    None => replies::error(Some(&open.id), INVALID_PARAMS, "Task not found."),
                })
            }
            _ => None,
        };
        Ok(reply.map_or(Turn::Passed(request), Turn::Answered))
    }

    async fn start_task(
        self: &Arc<Self>,
        open: &Open,
        request: &Message,
        is_stateless: bool,
    ) -> Result<Option<Message>, Refusal> {
        let params = request.body()?;
        let is_wanted =
            if is_stateless { is_declared(request) } else { is_called_as_task(request) };
        let is_promised = !is_stateless && self.offers_tasks.get().is_some();
        if !is_wanted || !is_promised && !matches!(self.classify(open, request).await, Ok(Some(_)))
        {
            return Ok(None);
        }
        let params = params.keeping(|key| is_stateless || key != "task").finish();
        let errand = Errand::of(open.errand.caller.as_ref());
        let job = Job::start(self, ("tools/call", params), errand, true);

        // Until the client has the task's id, it has no other way to take the call back.
        let abandoned = job.cancelled.clone().drop_guard();
        let filed = job.reaches(|stage| !matches!(stage, Stage::Starting));
        let stage = open.errand.cancelled.run_until_cancelled(filed).await;
        let result =
            match stage.ok_or_else(|| Code::Withdrawn.because("The call was cancelled."))? {
                Stage::Done(reply) if is_stateless => return Ok(Some(Message::clone(&reply))),
                _ if is_stateless => describe(&job, true).value("resultType", "task"),
                // There a task begins as working, whatever has become of it since.
                _ => ObjectWriter::default().raw(
                    "task",
                    &Object::parse(&describe(&job, false).finish())?.with("status", "\"working\""),
                ),
            };
        self.target.jobs.add(open.errand.caller.as_ref(), job)?;
        abandoned.disarm();
        Ok(Some(replies::result(&open.id, &result.finish())))
    }

    async fn about_task(
        self: &Arc<Self>,
        open: &Open,
        params: &Object<'_>,
        job: &Arc<Job>,
        is_stateless: bool,
    ) -> Result<Message, Refusal> {
        let has_ended = matches!(*job.stage.borrow(), Stage::Done(_));
        let result = match (open.method.as_str(), is_stateless) {
            ("tasks/get", false) => describe(job, false),
            ("tasks/get", true) => match job.stage.borrow().clone() {
                Stage::Asking(questions) => describe(job, true).raw("inputRequests", &questions),
                Stage::Done(reply) if !job.was_cut_short(&reply) => {
                    let member = if reply.is_error() { "error" } else { "result" };
                    describe(job, true).optional(member, reply.body_text())
                }
                _ => describe(job, true),
            },
            ("tasks/cancel", false) if has_ended => {
                return Ok(replies::error(Some(&open.id), INVALID_PARAMS, "The task has ended."));
            }
            ("tasks/cancel", _) => {
                job.cancel().await;
                if is_stateless { ObjectWriter::default() } else { describe(job, false) }
            }
            ("tasks/update", true) => {
                let answers = params.object("inputResponses")?.keeping(|_| true).finish();
                job.answer(answers, open.errand.caller.clone());
                ObjectWriter::default()
            }
            ("tasks/result", false) => {
                let related = ObjectWriter::default().value("taskId", &job.id).finish();
                let ended = self.converse(open, job, Some(&related));
                let reply = open.errand.cancelled.run_until_cancelled(ended).await;
                let reply =
                    reply.ok_or_else(|| Code::Withdrawn.because("The wait was cancelled."))?;
                return if reply.is_error() {
                    Ok(reply)
                } else {
                    replies::with_note(reply, RELATED_TASK, &related)
                };
            }
            _ => return Ok(replies::no_such_method(&open.id)),
        };
        let result = if is_stateless { result.value("resultType", "complete") } else { result };
        Ok(replies::result(&open.id, &result.finish()))
    }

    /// The caller's own tasks here, before those that the target lists.
    async fn list_tasks(
        self: &Arc<Self>,
        open: &Open,
        request: &Message,
    ) -> Result<Message, Refusal> {
        let params = request.body_text().unwrap_or("{}");
        // A shared target's list would have other callers' tasks in it.
        let is_askable =
            |lists: &bool| *lists && !(self.shares_tasks() && open.errand.caller.is_some());
        let reply = match self.offers_tasks.get().is_none_or(is_askable) {
            true => self.call("tasks/list", params, open.errand.clone()).await,
            false => replies::result(&open.id, r#"{"tasks":[]}"#),
        };
        let body = reply.body()?;
        let Some(theirs) = body.get("tasks").and_then(json::items) else { return Ok(reply) };
        let ours = self.target.jobs.list(open.errand.caller.as_ref());
        let ours = ours.iter().map(|job| describe(job, false).finish());
        let all: Vec<_> = ours.chain(theirs.into_iter().map(String::from)).collect();
        let body = body.with("tasks", &json::array(all));
        Ok(reply.with_body(&body))
    }
}

/// The members that every form of a task has.
fn describe(job: &Job, is_stateless: bool) -> ObjectWriter {
    let (status, said) = match job.stage.borrow().clone() {
        Stage::Starting => ("working", None),
        Stage::Waiting(request) => (
            "working",
            Some(format!("Nothing has run yet: request {request} is waiting in Sayso.")),
        ),
        Stage::Working(said) => ("working", said),
        Stage::Asking(_) => ("input_required", None),
        Stage::Done(reply) => {
            // A tool's own error fails a task in 2025-11-25, and completes one in 2026-07-28.
            let has_failed =
                if is_stateless { reply.is_error() } else { replies::is_failure(&reply) };
            let status = match has_failed {
                _ if job.was_cut_short(&reply) => "cancelled",
                true => "failed",
                false => "completed",
            };
            (status, replies::refusal_in(&reply).map(|refusal| format!("Sayso: {refusal}")))
        }
    };
    let (ttl, poll) =
        if is_stateless { ("ttlMs", "pollIntervalMs") } else { ("ttl", "pollInterval") };
    ObjectWriter::default()
        .value("taskId", &job.id)
        .value("status", status)
        .optional_value("statusMessage", said.as_ref())
        .value("createdAt", &crate::wire::rfc3339(job.created))
        .value("lastUpdatedAt", &crate::wire::rfc3339(SystemTime::now()))
        .raw(ttl, "null")
        .value(poll, &POLL_MS)
}
