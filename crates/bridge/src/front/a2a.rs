//! A2A 1.0 over JSON-RPC, for an agent behind a guard.

use std::sync::Arc;

use a2a::error_code;
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sayso_attest::web::Endpoint;
use sayso_protocol::json::{self, Object, ObjectWriter};
use sayso_protocol::trust::Rule;
use sayso_protocol::{Call, Code, Kind, Refusal, RequestId};
use serde_json::json;

use super::http::{Rejection, json, read};
use crate::back::Connector;
use crate::back::a2a::{self as back, Agent, Outgoing};
use crate::gate::{Caller, Checking, Dispatch, Ended, Gate};
use crate::mcp::replies;
use crate::metrics::Class;
use crate::wire::{Id, Message, Shape};
use crate::{GUARD_EXTENSION, Target};

fn parts_of(target: &Target) -> Result<(&Agent, &Checking), Refusal> {
    match (&target.connector, &target.gate) {
        (Connector::A2a(agent), Gate::Checks(gate)) => Ok((agent, gate)),
        _ => Err(Code::NotFound.because("This target is served over MCP only.")),
    }
}

/// The agent's own card, changed to say only what is true of it behind the guard.
pub(super) async fn card(target: &Target, base: &Endpoint) -> Result<Response, Rejection> {
    let (agent, gate) = parts_of(target)?;
    let card = agent.card().await?;
    let name = utf8_percent_encode(target.name(), NON_ALPHANUMERIC);
    let url = format!("{}/a2a/{name}", base.to_string().trim_end_matches('/'));
    let ours = json!({
        "supportedInterfaces": [{ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" }],
        "capabilities": { "extensions": [gate.guard.extension()] },
        "securitySchemes": { "sayso": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
        "securityRequirements": [{ "schemes": { "sayso": { "list": [] } } }],
    });
    // The last five are how a card of version 0.3 gives the agent's address and its security.
    let dropped = [
        "signatures",
        "url",
        "additionalInterfaces",
        "preferredTransport",
        "protocolVersion",
        "security",
    ];
    let theirs = Object::parse(&card.text)?;
    // A skill's own requirements name security schemes that are gone.
    let skills = theirs
        .get("skills")
        .and_then(json::items)
        .unwrap_or_default()
        .into_iter()
        .map(Object::parse);
    let skills =
        skills.map(|skill| Ok(skill?.keeping(|key| !key.starts_with("security")).finish()));
    let skills = format!("[{}]", skills.collect::<Result<Vec<_>, Refusal>>()?.join(","));
    let theirs = theirs.with("skills", &skills);
    let theirs =
        Object::parse(&theirs)?.keeping(|key| ours.get(key).is_none() && !dropped.contains(&key));
    let card = ours
        .as_object()
        .into_iter()
        .flatten()
        .fold(theirs, |card, (key, value)| card.value(key, value));
    Ok(json(StatusCode::OK, card.finish()))
}

pub(super) async fn call(
    target: &Arc<Target>,
    caller: Caller,
    parts: Parts,
    body: Body,
) -> Result<Response, Rejection> {
    parts_of(target)?;
    if parts.method != Method::POST {
        return Err(Rejection::of_method());
    }
    let request = match read(target, body).await? {
        Ok(request) => request,
        Err(refusal) => return Ok(refusal),
    };
    let Shape::Request { id, method } = request.shape.clone() else {
        return Err(Code::InvalidRequest.because("A call must have an id.").into());
    };
    let error = |code, message| Ok(json(StatusCode::OK, replies::error(Some(&id), code, message)));
    // With no header the version is 0.3 (A2A 1.0, section 3.6).
    if parts
        .headers
        .get("a2a-version")
        .is_none_or(|version| !version.as_bytes().starts_with(b"1.0"))
    {
        return error(error_code::VERSION_NOT_SUPPORTED, "This agent speaks A2A 1.0.");
    }
    let is_blocked = |tool| target.rules.get(tool) == Some(Rule::Block);
    let extensions = parts
        .headers
        .get_all("a2a-extensions")
        .into_iter()
        .flat_map(|list| list.to_str().unwrap_or_default().split(','));
    let uses_extension = extensions.map(str::trim).any(|uri| uri == GUARD_EXTENSION);
    match method.as_str() {
        "SendMessage" if !uses_extension => error(
            error_code::EXTENSION_SUPPORT_REQUIRED,
            "Name the guard's extension in the A2A-Extensions header.",
        ),
        "SendMessage" if is_blocked("send_message") => {
            Ok(rejected(target, &id, &Code::Blocked.because("Messages to this agent are blocked.")))
        }
        "SendMessage" => {
            // Apart from the connection, so that a task which was started is noted as the caller's.
            let (errands, target) = (&target.relay.errands, target.clone());
            let sent = errands.spawn(async move { send(&target, &caller, &id, &request).await });
            sent.await.map_err(|error| Code::Internal.because(error.to_string()))?
        }
        "GetTask" | "CancelTask"
            if !is_blocked(if method == "GetTask" { "get_task" } else { "cancel_task" }) =>
        {
            match own_task(target, &caller, &method, &request).await {
                Ok(Some(reply)) => Ok(json(StatusCode::OK, reply.readdressed(&id))),
                Ok(None) => error(error_code::TASK_NOT_FOUND, "Task not found"),
                Err(refusal) => error(error_code::INTERNAL_ERROR, &refusal.to_string()),
            }
        }
        "GetTask"
        | "CancelTask"
        | "SendStreamingMessage"
        | "SubscribeToTask"
        | "ListTasks"
        | "GetExtendedAgentCard" => {
            error(error_code::UNSUPPORTED_OPERATION, "The guard does not offer this.")
        }
        _ if method.contains("PushNotificationConfig") => error(
            error_code::PUSH_NOTIFICATION_NOT_SUPPORTED,
            "The guard sends no push notifications.",
        ),
        _ => error(error_code::METHOD_NOT_FOUND, "Method not found"),
    }
}

/// Reads or cancels a task. `None` if it is not the caller's.
async fn own_task(
    target: &Target,
    caller: &Caller,
    method: &str,
    request: &Message,
) -> Result<Option<Message>, Refusal> {
    let params = request.body()?;
    let task = params.string("id").unwrap_or_default();
    if !target.gate.owns_task(&caller.requester(), &task).await? {
        return Ok(None);
    }
    let length =
        params.get("historyLength").filter(|it| method == "GetTask" && it.parse::<u32>().is_ok());
    let params =
        ObjectWriter::default().value("id", &task).optional("historyLength", length).finish();
    let card = parts_of(target)?.0.card().await?;
    let reply = back::relay(&card, method, &Object::parse(&params)?, Dispatch::passing()).await?;
    target.meter.relayed();
    Ok(Some(
        match replies::restamped(reply.body_text().unwrap_or_default(), "metadata", None, None)? {
            Some(task) => reply.with_body(&task),
            None => reply,
        },
    ))
}

async fn send(
    target: &Target,
    caller: &Caller,
    id: &Id,
    request: &Message,
) -> Result<Response, Rejection> {
    let (agent, gate) = parts_of(target)?;
    let admit = async {
        let params = request.body()?;
        let (message, grant) = Outgoing::from_wire(&params)?;
        let (args, card) = (message.neutral_form()?, agent.card().await?);
        let call = Call {
            requester: caller.requester(),
            target: target.about.clone(),
            kind: Kind::Message,
            command: "send_message".into(),
            args,
            binding_message: String::new(),
            tool: None,
        };
        let outbound = ObjectWriter::default().raw("message", &message.wire_form()).finish();
        Ok((
            gate.admit(call, grant.and_then(json::string).as_deref(), Some(caller)).await?,
            card,
            outbound,
        ))
    };
    let (redeemed, card, outbound) = match admit.await {
        Ok(admitted) => admitted,
        Err(refusal) => return Ok(rejected(target, id, &refusal)),
    };

    let reply =
        back::relay(&card, "SendMessage", &Object::parse(&outbound)?, redeemed.dispatch()).await;
    let answer =
        reply.as_ref().map_err(Refusal::clone).and_then(|reply| back::answer(reply, "SendMessage"));
    if let Some(task) = answer.as_ref().ok().and_then(|answer| answer.task_id()) {
        target.gate.note_task(&caller.requester(), task).await;
    }
    // A result that cannot be read here is not passed on, in case it reads as a success there.
    let reply = reply.and_then(|reply| {
        if reply.is_error() {
            Ok(reply)
        } else {
            answer.as_ref().map(|_| reply).map_err(Refusal::clone)
        }
    });
    let failure = answer.map_or_else(Some, |answer| answer.failure(false));
    match (redeemed.finish(&target.meter, failure), reply) {
        (Ended::NotSent(refusal), _) => Ok(rejected(target, id, &refusal)),
        (Ended::Sent { receipt, .. }, Ok(reply)) => {
            let stamped = |(kind, value)| {
                let value = replies::restamped(value, "metadata", None, Some(&receipt)).ok()??;
                Some(ObjectWriter::default().raw(kind, &value).finish())
            };
            let result = reply.body().ok().filter(|_| !reply.is_error());
            let result = result.as_ref().and_then(|it| {
                it.iter().filter(|(key, _)| ["task", "message"].contains(key)).find_map(stamped)
            });
            Ok(json(
                StatusCode::OK,
                result.map_or_else(|| reply.readdressed(id), |result| replies::result(id, &result)),
            ))
        }
        (Ended::Sent { failure: Some(refusal), .. }, _) if refusal.code != Code::OutcomeUnknown => {
            Ok(rejected(target, id, &refusal))
        }
        // A JSON-RPC error would say that nothing ran.
        (Ended::Sent { .. }, Err(refusal)) => Err(Rejection(StatusCode::BAD_GATEWAY, refusal)),
    }
}

fn rejected(target: &Target, id: &Id, refusal: &Refusal) -> Response {
    target.meter.refused(Class::Mutation, refusal);
    let said = json!({ "messageId": RequestId::random(), "role": "ROLE_AGENT", "parts": [{ "text": format!("Sayso: {refusal}") }] });
    let task = json!({
        "id": RequestId::random(),
        "contextId": RequestId::random(),
        "status": { "state": a2a::TaskState::Rejected, "message": said },
        "metadata": { "sayso/error": refusal },
    });
    json(StatusCode::OK, replies::result(id, &json!({ "task": task }).to_string()))
}
