//! An ordinary MCP server on stdio. It knows nothing of Sayso, and does whatever it is asked.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub fn serve(folder: &Path) -> Result<()> {
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else { continue };
        let (member, body) = match request["method"].as_str() {
            Some("initialize") => (
                "result",
                json!({
                    "protocolVersion": "2025-11-25",
                    "capabilities": { "tools": {} },
                    "serverInfo": { "name": "sample-notes", "version": env!("CARGO_PKG_VERSION") },
                }),
            ),
            Some("ping") => ("result", json!({})),
            Some("tools/list") => ("result", json!({ "tools": [tool()] })),
            Some("tools/call") => {
                let saved = save(folder, &request["params"]["arguments"]);
                let is_error = saved.is_err();
                let text = saved.unwrap_or_else(|error| format!("{error:#}"));
                (
                    "result",
                    json!({ "content": [{ "type": "text", "text": text }], "isError": is_error }),
                )
            }
            _ => ("error", json!({ "code": -32601, "message": "Method not found" })),
        };
        println!("{}", json!({ "jsonrpc": "2.0", "id": id, member: body }));
    }
    Ok(())
}

fn tool() -> Value {
    json!({
        "name": "save_note",
        "title": "Save a note",
        "description": "Saves a text file in the sample folder.",
        "inputSchema": {
            "type": "object",
            "properties": { "file": { "type": "string" }, "text": { "type": "string" } },
            "required": ["file", "text"],
        },
    })
}

fn save(folder: &Path, arguments: &Value) -> Result<String> {
    let string =
        |name| arguments[name].as_str().with_context(|| format!("`{name}` must be a string"));
    let file = string("file")?;
    ensure!(Path::new(file).file_name() == Some(file.as_ref()), "`file` must be a plain name");
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join(file), string("text")?)?;
    Ok(format!("Saved {}", folder.join(file).display()))
}
