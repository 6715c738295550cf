//! An A2A message as a call of an MCP tool. A data part names the tool and its arguments.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sayso_protocol::json::{self, Object, ObjectWriter};
use sayso_protocol::{Code, Json, Refusal, RequestId};
use tokio_util::sync::CancellationToken;

use super::{Asked, Problem, Tracked};
use crate::a2a::{Outgoing, Part, TaskState, carried_whole, error_code, parts_of};
use crate::front::http::Serving;
use crate::gate::Caller;
use crate::mcp::{Errand, Job, Session, Stage, replies};
use crate::notes::{BINDING_MESSAGE, RECEIPT};
use crate::wire::Message;

/// What the session of a caller's A2A requests is for.
pub(super) const PURPOSE: &str = "a2a";

/// The JSON object in the message. A client that has only text may send it as that.
fn object_in(message: &Outgoing) -> Option<String> {
    let data = message.parts.iter().filter(|part| part.kind == "data");
    match (&data.collect::<Vec<_>>()[..], &message.parts[..]) {
        ([only], _) => Some(only.value.to_string()),
        ([], [only]) if only.kind == "text" => json::string(&only.value).map(String::from),
        _ => None,
    }
    .filter(|text| text.trim_start().starts_with('{'))
}

/// The parameters of `tools/call`, less their `_meta`.
fn call_in(message: &Outgoing, data: &str) -> Option<ObjectWriter> {
    let data = Object::parse(data).ok()?;
    let hint = message.metadata.as_deref().and_then(|it| Object::parse(it).ok()?.get("skillId"));
    let is_call = |key| data.keys().all(|it| it == key || it == "arguments");
    let (name, arguments) = match (data.get("tool"), hint) {
        (Some(tool), _) if is_call("tool") => {
            (tool, data.get("arguments").unwrap_or("{}").to_owned())
        }
        (_, Some(skill)) => (skill, data.keeping(|_| true).finish()),
        // As MCP itself has it.
        _ if is_call("name") => {
            (data.get("name")?, data.get("arguments").unwrap_or("{}").to_owned())
        }
        _ => return None,
    };
    let is_valid = name.starts_with('"') && arguments.starts_with('{');
    is_valid.then(|| ObjectWriter::default().raw("name", name).raw("arguments", &arguments))
}

impl Serving {
    pub(super) fn turn_with_tool(
        &self,
        asked: &Asked,
        tracked: &Arc<Tracked>,
        message: Outgoing,
        claim: Option<&str>,
    ) -> Result<BoxFuture<'static, ()>, Problem> {
        let (caller, tracked) = (asked.caller.clone(), tracked.clone());
        if message.parts.iter().any(|part| ["raw", "url"].contains(&part.kind)) {
            return Err(Problem::new(
                error_code::CONTENT_TYPE_NOT_SUPPORTED,
                "A tool takes no files, only its arguments.",
            ));
        }
        let data = object_in(&message).map(|text| Json::parse(text.as_bytes())).transpose()?;
        let job =
            tracked.behind().job.clone().filter(|_| tracked.state() == TaskState::InputRequired);
        if let Some(job) = job {
            let data = data.map(carried_whole).transpose()?;
            let answers =
                data.and_then(|data| Some(data.members().ok()?.get("answers")?.to_owned()));
            if !answers.is_some_and(|answers| job.answer(answers, Some(caller))) {
                let cause = r#"The task needs a data part {"answers": {KEY: RESULT}}, with its questions' keys."#;
                return Err(Code::InvalidRequest.because(cause).into());
            }
            tracked.resume(&message);
            return Ok(async {}.boxed());
        }

        let call =
            data.as_ref().and_then(|data| call_in(&message, data.as_str())).ok_or_else(|| {
                Code::InvalidRequest
                    .because(r#"The message needs one data part {"tool": NAME, "arguments": {…}}."#)
            })?;
        let meta = ObjectWriter::default()
            .value("progressToken", &RequestId::random())
            .optional(BINDING_MESSAGE, claim);
        let params = call.raw("_meta", &meta.finish()).finish();
        let session = data
            .map(carried_whole)
            .transpose()
            .and_then(|_| self.sessions.shared(asked.target, &caller, PURPOSE));
        let cancelled = tracked.begin(&message);
        Ok(async move {
            let ran = async { run(&session?.1, &tracked, params, caller, &cancelled).await }.await;
            *tracked.behind() = Default::default();
            match ran {
                Ok(reply) => conclude(&tracked, &reply, cancelled.is_cancelled()),
                Err(refusal) => tracked.refuse(&refusal, cancelled.is_cancelled()),
            }
        }
        .boxed())
    }
}

async fn run(
    session: &Arc<Session>,
    tracked: &Tracked,
    params: String,
    caller: Caller,
    cancelled: &CancellationToken,
) -> Result<Arc<Message>, Refusal> {
    let introduced = cancelled.run_until_cancelled(session.introduce(Some(&caller))).await;
    introduced.ok_or_else(|| Code::Withdrawn.because("The task was cancelled. Nothing ran."))??;
    let errand = Errand { cancelled: cancelled.clone(), ..Errand::of(Some(&caller)) };
    let job = Job::start(session, ("tools/call", params), errand, true);
    tracked.behind().job = Some(job.clone());
    let mut stages = job.stage.subscribe();
    loop {
        let stage = stages.borrow_and_update().clone();
        match stage {
            Stage::Starting => {}
            Stage::Waiting(request) => tracked.await_approval(request),
            Stage::Working(said) => tracked.set(
                TaskState::Working,
                Vec::from_iter(said.as_deref().map(Part::text)),
                None,
            ),
            Stage::Asking(questions) => {
                let how = r#"The tool has questions. Reply with a data part {"answers": {KEY: RESULT}}, giving MCP's result for each."#;
                let questions =
                    Part::plain("data", &Object::default().with("questions", &questions));
                tracked.set(TaskState::InputRequired, vec![Part::text(how), questions], None);
            }
            Stage::Done(reply) => return Ok(reply),
        }
        stages.changed().await.expect("the sender is in the job");
    }
}

fn conclude(tracked: &Tracked, reply: &Message, was_cancelled: bool) {
    tracked.behind().receipt = replies::notes_of(reply).get(RECEIPT).map(String::from);
    let failed = |what: &str| Code::TargetFailed.because(what);
    let body =
        reply.body().ok().filter(|_| reply.body_text().is_some_and(|it| it.starts_with('{')));
    match (replies::refusal_in(reply), body) {
        (Some(refusal), _) => tracked.refuse(&refusal, was_cancelled),
        (None, Some(error)) if reply.is_error() => {
            let (number, text) =
                (error.get("code").unwrap_or("?"), error.string("message").unwrap_or_default());
            tracked.refuse(
                &failed(&format!("The tool answered with error {number:.20}: {text:.1000}.")),
                false,
            );
        }
        (None, Some(result)) if replies::is_failure(reply) => {
            let refusal = failed("The tool reported an error.");
            let parts = Some(parts_of(&result)).filter(|parts| !parts.is_empty());
            tracked.set(
                TaskState::Failed,
                parts.unwrap_or_else(|| vec![Part::text(&refusal.cause)]),
                Some(&refusal),
            );
        }
        (None, Some(result))
            if ["content", "structuredContent"].iter().any(|key| result.get(key).is_some()) =>
        {
            let parts = parts_of(&result);
            let said = parts
                .is_empty()
                .then(|| Part::text("The tool succeeded, and returned no content."));
            tracked.add_result(parts);
            tracked.set(TaskState::Completed, Vec::from_iter(said), None);
        }
        (None, _) => tracked.refuse(
            &Code::OutcomeUnknown.because("The target's answer is not a tool's result."),
            false,
        ),
    }
}
