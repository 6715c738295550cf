//! A2A 1.0 at a guard, whose callers are bridges. The agent behind it may speak any version.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use sayso_protocol::json::ObjectWriter;
use sayso_protocol::trust::Rule;
use sayso_protocol::{Code, Refusal, RequestId};
use tokio::time::Instant;

use super::{Asked, Problem};
use crate::a2a::{
    Answer, CANCEL_TASK, GET_TASK, Method, Outgoing, Part, SEND, Status, Task, TaskState, Version,
    error_code,
};
use crate::back::a2a::Fault;
use crate::front::responses::Rejection;
use crate::gate::{Caller, Ended, Gate};
use crate::mcp::{blocked, replies};
use crate::metrics::Class;
use crate::notes::GRANT;
use crate::{GUARD_EXTENSION, Target};

/// After this the bridge gets the task as it stands, and follows it by itself.
const FOLLOW: Duration = Duration::from_secs(5);

pub(super) async fn serve(
    asked: Asked<'_>,
    name: &str,
    headers: &HeaderMap,
) -> Result<Response, Problem> {
    let Some(agent) = asked.target.connector.agent() else {
        return Ok(Rejection::from(Code::NotFound.because("This target is served over MCP only."))
            .into_response());
    };
    if asked.version != Version::V1 {
        return Err(Problem::new(error_code::VERSION_NOT_SUPPORTED, "A guard speaks A2A 1.0."));
    }
    let lists = headers.get_all("a2a-extensions").into_iter().filter_map(|list| list.to_str().ok());
    let uses_extension =
        lists.flat_map(|list| list.split(',')).any(|uri| uri.trim() == GUARD_EXTENSION);
    match Version::V1.method(name).ok_or_else(|| Problem::of_method(name))? {
        Method::Stream | Method::Subscribe => {
            Err(Problem::new(error_code::UNSUPPORTED_OPERATION, "A guard does not stream."))
        }
        Method::Send if !uses_extension => Err(Problem::new(
            error_code::EXTENSION_SUPPORT_REQUIRED,
            "Name the guard's extension in the A2A-Extensions header.",
        )),
        Method::Send => {
            let message = Outgoing::from_wire_strictly(&asked.params);
            let grant = asked.params.object("metadata")?.string(GRANT).map(String::from);
            // Apart from the connection, so that a task which was started is noted as the caller's.
            let sent = send(asked.target.clone(), asked.caller.clone(), message, grant);
            let sent = asked.target.relay.errands.spawn(sent).await;
            match sent.unwrap_or_else(|_| {
                Err(Code::OutcomeUnknown.because("The guard lost the call.").into())
            }) {
                Ok(result) => Ok(asked.result(&result)),
                // A JSON-RPC error would say that nothing ran.
                Err(Fault(refusal @ Refusal { code: Code::OutcomeUnknown, .. }, _)) => {
                    Ok(Rejection(StatusCode::BAD_GATEWAY, refusal).into_response())
                }
                Err(Fault(refusal, None)) => Ok(asked.result(&rejected(asked.target, &refusal))),
                Err(agents_own) => Err(agents_own.into()),
            }
        }
        method => {
            asked.check_rule(if method == Method::Get { GET_TASK } else { CANCEL_TASK })?;
            let task = asked.params.string("id").unwrap_or_default();
            if !asked.target.gate.owns_task(&asked.caller.requester(), &task).await? {
                return Err(Problem::no_task());
            }
            let task = agent.task(method, &task).await?;
            asked.target.meter.relayed();
            Ok(asked.result(&task.write(Version::V1, asked.history())))
        }
    }
}

async fn send(
    target: Arc<Target>,
    caller: Caller,
    message: Result<Outgoing, Refusal>,
    grant: Option<String>,
) -> Result<String, Fault> {
    let (Some(agent), Gate::Checks(gate)) = (target.connector.agent(), &target.gate) else {
        unreachable!("this serves only a guarded agent");
    };
    if target.rules.get(SEND) == Some(Rule::Block) {
        return Err(blocked(SEND).into());
    }
    let message = message?;
    message.check_version(agent.card().await?.version)?;
    let call = message.call(caller.requester(), &target.about, String::new())?;
    let redeemed = gate.admit(call, grant.as_deref(), Some(&caller)).await?;
    let mut sent = agent.send(message, None, redeemed.dispatch(), |_| {}).await;
    if let Ok(following) = &mut sent {
        if let Some(task) = following.answer.task() {
            target.gate.note_task(&caller.requester(), &task.id).await;
        }
        let until = Instant::now() + FOLLOW;
        while following.next_before(Some(until)).await.is_some() {}
    }
    let failure =
        sent.as_ref().map_or_else(|fault| Some(fault.0.clone()), |it| it.answer.failure());
    match (redeemed.finish(&target.meter, failure), sent) {
        (Ended::NotSent(refusal), _) => Err(refusal.into()),
        (Ended::Sent { receipt, .. }, Ok(following)) => {
            Ok(following.answer.write(|notes| replies::notes(None, Some(&receipt), notes)))
        }
        (Ended::Sent { failure, .. }, Err(Fault(refusal, error))) => {
            Err(Fault(failure.unwrap_or(refusal), error))
        }
    }
}

fn rejected(target: &Target, refusal: &Refusal) -> String {
    target.meter.refused(Class::Mutation, refusal);
    let task = Task {
        id: RequestId::random().to_string(),
        context_id: Some(RequestId::random().to_string()),
        status: Status::now(TaskState::Rejected, vec![Part::text(&format!("Sayso: {refusal}"))]),
        ..Task::default()
    };
    Answer::Task(task).write(|_| replies::notes(Some(refusal), None, ObjectWriter::default()))
}
