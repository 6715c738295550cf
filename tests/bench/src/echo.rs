//! The target: two tools that return their `text`, at as little cost as can be.

use anyhow::Result;
use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use sayso_protocol::json::Object;
use serde_json::json;

fn answer(request: &str) -> Option<String> {
    let request = Object::parse(request).ok()?;
    let (id, params) = (request.get("id")?, request.object("params").ok()?);
    let tool = |name, reads_only| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": reads_only } });
    let result = match &*request.string("method")? {
        "initialize" => json!({
            "protocolVersion": params.string("protocolVersion"),
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "echo", "version": "1" },
        })
        .to_string(),
        "tools/list" => json!({ "tools": [tool("read", true), tool("write", false)] }).to_string(),
        "tools/call" => {
            let text = params.object("arguments").ok()?.get("text")?;
            format!(r#"{{"content":[{{"type":"text","text":{text}}}]}}"#)
        }
        "ping" => "{}".to_owned(),
        _ => {
            return Some(format!(
                r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":-32601,"message":"No such method"}}}}"#
            ));
        }
    };
    Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#))
}

pub fn on_stdio() -> Result<()> {
    use std::io::Write;
    for line in std::io::stdin().lines() {
        if let Some(reply) = answer(&line?) {
            std::io::stdout().write_all((reply + "\n").as_bytes())?;
        }
    }
    Ok(())
}

pub async fn on_http(port: u16) -> Result<()> {
    let post = async |body: String| match answer(&body) {
        Some(reply) => ([(header::CONTENT_TYPE, "application/json")], reply).into_response(),
        None => StatusCode::ACCEPTED.into_response(),
    };
    let routes = axum::Router::new()
        .route("/", axum::routing::post(post))
        .layer(DefaultBodyLimit::disable());
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), routes).await?)
}
