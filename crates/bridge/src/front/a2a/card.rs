//! The card at `/a2a/TARGET`. It says only what is true of the target behind this gate.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use sayso_protocol::json::Object;
use sayso_protocol::{Code, Json, Refusal};
use serde_json::{Value, json};

use super::{named_version, to_mcp};
use crate::Target;
use crate::a2a::Version;
use crate::back::a2a::Card;
use crate::front::http::Serving;
use crate::front::responses::{Rejection, json};
use crate::gate::{Caller, Gate};

impl Serving {
    pub(in crate::front) async fn card(
        &self,
        target: &Arc<Target>,
        caller: &Caller,
        parts: &Parts,
        url: String,
    ) -> Result<Response, Rejection> {
        let mut card = match (target.connector.agent(), &target.gate) {
            (Some(agent), _) => of_agent(&*agent.card().await?),
            (None, Gate::Asks(_)) => self.of_tools(target, caller).await?,
            (None, Gate::Checks(_)) => {
                return Err(Code::NotFound.because("This target is served over MCP only.").into());
            }
        };
        let interface = |version: Version| json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": version.number() });
        card["securitySchemes"] =
            json!({ "sayso": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } });
        card["securityRequirements"] = json!([{ "schemes": { "sayso": { "list": [] } } }]);
        if let Gate::Checks(gate) = &target.gate {
            card["supportedInterfaces"] = json!([interface(Version::V1)]);
            card["capabilities"] = json!({ "extensions": [gate.guard.extension()] });
            return Ok(json(StatusCode::OK, card.to_string()));
        }
        card["supportedInterfaces"] = json!([interface(Version::V1), interface(Version::V03)]);
        card["capabilities"] = json!({ "streaming": true, "pushNotifications": false });
        // Some 1.0 clients name no version here, so the card for the older ones is a 1.0 card too.
        if !matches!(named_version(parts), Ok(Version::V1)) {
            card["url"] = json!(url);
            card["protocolVersion"] = json!("0.3.0");
            card["preferredTransport"] = json!("JSONRPC");
            card["securitySchemes"]["sayso"]["type"] = json!("http");
            card["securitySchemes"]["sayso"]["scheme"] = json!("bearer");
            card["security"] = json!([{ "sayso": [] }]);
            card["authentication"] = json!({ "schemes": ["Bearer"] });
        }
        Ok(([("vary", "a2a-version")], json(StatusCode::OK, card.to_string())).into_response())
    }

    async fn of_tools(&self, target: &Arc<Target>, caller: &Caller) -> Result<Value, Refusal> {
        let (_, session) = self.sessions.shared(target, caller, to_mcp::PURPOSE)?;
        let greeting = session.introduce(Some(caller)).await?.body()?;
        let server = greeting.object("serverInfo")?;
        let tools = session.usable_tools().await?;
        let how = r#"Each skill is a tool. To call one, send a data part {"tool": SKILL_ID, "arguments": {…}}. A call that changes something waits for a person's approval."#;
        Ok(json!({
            "name": target.name(),
            "description": greeting.string("instructions").map_or(how.to_owned(), |theirs| format!("{how}\n\n{theirs}")),
            "version": server.string("version").filter(|it| !it.is_empty()).unwrap_or("0".into()),
            "defaultInputModes": ["application/json"],
            "defaultOutputModes": ["text/plain", "application/json"],
            "skills": tools.iter().map(|(name, tool)| skill(name, tool)).collect::<Vec<_>>(),
        }))
    }
}

/// A skill has no place for a schema but its description.
fn skill(name: &str, tool: &Json) -> Value {
    let tool = tool.members().unwrap_or_default();
    let (about, schema) =
        (tool.string("description").unwrap_or_default(), tool.get("inputSchema").unwrap_or("{}"));
    json!({
        "id": name,
        "name": tool.string("title").unwrap_or(name.into()),
        "description": format!("{about}\n\nThe JSON Schema of its arguments: {schema}").trim_start(),
        "tags": ["mcp"],
    })
}

/// Without the agent's addresses, security schemes and signatures, which do not hold here.
fn of_agent(card: &Card) -> Value {
    let kept = |theirs: &Object, mut ours: Value, optional: &[&str]| {
        for (key, span) in theirs.iter().filter(|(_, span)| *span != "null") {
            if ours.get(key).is_some() || optional.contains(&key) {
                ours[key] = serde_json::from_str(span).unwrap_or_default();
            }
        }
        ours
    };
    let skills = card.skills().map(|skill| {
        kept(
            &skill,
            json!({ "id": "", "name": "", "description": "", "tags": [] }),
            &["examples", "inputModes", "outputModes"],
        )
    });
    let modes = ["text/plain"];
    let required = json!({ "name": "", "description": "", "version": "0", "defaultInputModes": modes, "defaultOutputModes": modes });
    let mut ours = kept(&card.members(), required, &["provider", "documentationUrl", "iconUrl"]);
    ours["skills"] = skills.collect();
    ours
}
