//! An ordinary MCP client. It starts its tool through `sayso mcp`, as a real agent's host would.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Stdio};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

pub fn run(folder: &Path) -> Result<()> {
    let mut bridge = crate::sibling("sayso")?
        .args(["mcp", "sample-notes", "--ask", "*", "--"])
        .arg(std::env::current_exe()?)
        .arg("notes")
        .arg(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("Cannot start `sayso`, which should be beside this program")?;
    let input = bridge.stdin.take().context("its input is piped")?;
    let output = BufReader::new(bridge.stdout.take().context("its output is piped")?).lines();
    let result = save_note(Client { input, output, id: 0 });
    bridge.wait()?;

    let result = result?;
    let text = result["content"][0]["text"].as_str().unwrap_or_default();
    if result["isError"] == true {
        bail!("{text}");
    }
    println!("{text}");
    Ok(())
}

fn save_note(mut client: Client) -> Result<Value> {
    let me = json!({ "name": "Sample agent", "version": env!("CARGO_PKG_VERSION") });
    client.ask(
        "initialize",
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": me }),
    )?;
    writeln!(
        client.input,
        "{}",
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })
    )?;
    let mut call = json!({
        "name": "save_note",
        "arguments": {
            "file": "hello.txt",
            "text": "Hello from your sample agent.\nThis note exists only because you said so.",
        },
        "_meta": { "sayso/binding_message": "Save a short hello note in the sample folder." },
    });
    loop {
        let result = client.ask("tools/call", call)?;
        let error = &result["_meta"]["sayso/error"];
        if error["code"] != "approval_pending" {
            return Ok(result);
        }
        call = json!({ "name": "sayso_resume", "arguments": { "id": error["id"] } });
    }
}

struct Client {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    id: u64,
}

impl Client {
    fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        self.id += 1;
        writeln!(
            self.input,
            "{}",
            json!({ "jsonrpc": "2.0", "id": self.id, "method": method, "params": params })
        )?;
        for line in &mut self.output {
            let mut reply: Value = serde_json::from_str(&line?)?;
            if reply["id"] == self.id {
                return reply
                    .get_mut("result")
                    .map(Value::take)
                    .with_context(|| reply["error"]["message"].to_string());
            }
        }
        bail!("The bridge ended without answering.")
    }
}
