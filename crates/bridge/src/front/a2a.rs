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
use sayso_protocol::{Call, Code, Kind, Refusal, RequestId};
use serde_json::json;

use super::http::{Rejection, json, read};
use crate::Target;
use crate::back::Connector;
use crate::back::a2a::{self as back, Agent, Outgoing};
use crate::gate::{Caller, Checking, Dispatch, Ended, Gate};
use crate::mcp::replies;
use crate::metrics::Class;
use crate::wire::{Id, Message, Shape};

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
    let theirs = Object::parse(&card.text)?
        .keeping(|key| ours.get(key).is_none() && !dropped.contains(&key));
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
    match method.as_str() {
        "SendMessage" => {
            // Apart from the connection, so that a task which was started is noted as the caller's.
            let (errands, target) = (&target.relay.errands, target.clone());
            let sent = errands.spawn(async move { send(&target, &caller, &id, &request).await });
            sent.await.map_err(|error| Code::Internal.because(error.to_string()))?
        }
        "GetTask" | "CancelTask" => {
            let params = request.body()?;
            let task = params.string("id").unwrap_or_default();
            if !target.gate.owns_task(&caller.requester(), &task).await? {
                return error(error_code::TASK_NOT_FOUND, "Task not found");
            }
            let length = params
                .get("historyLength")
                .filter(|it| method == "GetTask" && it.parse::<u32>().is_ok());
            let params = ObjectWriter::default()
                .value("id", &task)
                .optional("historyLength", length)
                .finish();
            let card = parts_of(target)?.0.card().await?;
            let reply =
                back::relay(&card, &method, &Object::parse(&params)?, Dispatch::passing()).await?;
            target.meter.relayed();
            let task =
                replies::restamped(reply.body_text().unwrap_or_default(), "metadata", None, None)?;
            let reply = match task {
                Some(task) => reply.with_body(&task),
                None => reply,
            };
            Ok(json(StatusCode::OK, reply.readdressed(&id)))
        }
        _ => error(
            error_code::UNSUPPORTED_OPERATION,
            "The guard takes SendMessage, GetTask and CancelTask.",
        ),
    }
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
