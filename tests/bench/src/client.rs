//! MCP clients on HTTP and on stdio, which check every reply.

use std::process::Stdio;

use anyhow::{Context, Error, Result, ensure};
use reqwest::header::HeaderMap;
use sayso_attest::web::Endpoint;
use sayso_protocol::json::{self, Object};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}"#;
const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

pub struct Client {
    link: Link,
    tool: String,
    id: u64,
}

enum Link {
    Http { http: reqwest::Client, url: Endpoint, headers: HeaderMap },
    Stdio { child: Child, input: ChildStdin, output: BufReader<ChildStdout> },
}

impl Client {
    pub async fn http(url: &str, token: Option<&str>, tool: &str) -> Result<Self> {
        let url: Endpoint = url.parse().map_err(Error::msg)?;
        let mut headers = HeaderMap::new();
        headers.insert("content-type", "application/json".parse()?);
        headers.insert("accept", "application/json, text/event-stream".parse()?);
        if let Some(token) = token {
            headers.insert("authorization", format!("Bearer {token}").parse()?);
        }
        Self::start(Link::Http { http: url.client().map_err(Error::msg)?, url, headers }, tool)
            .await
    }

    pub async fn stdio(command: &mut Command, tool: &str) -> Result<Self> {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).context("its streams are piped")?;
        Self::start(Link::Stdio { child, input, output: BufReader::new(output) }, tool).await
    }

    async fn start(mut link: Link, tool: &str) -> Result<Self> {
        link.send(INITIALIZE.to_owned(), true).await?;
        link.send(INITIALIZED.to_owned(), false).await?;
        Ok(Self { link, tool: tool.to_owned(), id: 0 })
    }

    pub fn process(&self) -> Option<u32> {
        match &self.link {
            Link::Stdio { child, .. } => child.id(),
            Link::Http { .. } => None,
        }
    }

    /// `text` is a JSON string, and must come back as the same one.
    pub async fn call(&mut self, text: &str) -> Result<()> {
        self.id += 1;
        let Self { id, tool, .. } = &*self;
        let request = format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{{"text":{text}}}}}}}"#
        );
        let reply = self.link.send(request, true).await?;
        let message = match reply.starts_with('{') {
            true => &reply,
            false => reply.lines().find_map(|line| line.strip_prefix("data: ")).unwrap_or_default(),
        };
        let echoed = || {
            let message = Object::parse(message)
                .ok()
                .filter(|it| it.get("id") == Some(&self.id.to_string()))?;
            let content = json::items(message.object("result").ok()?.get("content")?)?;
            Object::parse(content.first()?).ok()?.get("text")
        };
        ensure!(echoed() == Some(text), "A wrong reply: {reply:.400}");
        Ok(())
    }
}

impl Link {
    async fn send(&mut self, message: String, has_reply: bool) -> Result<String> {
        match self {
            Self::Http { http, url, headers } => {
                let response = http
                    .post(url.url().clone())
                    .headers(headers.clone())
                    .body(message)
                    .send()
                    .await?;
                if let Some(session) = response.headers().get("mcp-session-id") {
                    headers.insert("mcp-session-id", session.clone());
                    headers.insert("mcp-protocol-version", "2025-11-25".parse()?);
                }
                Ok(String::from_utf8(response.error_for_status()?.bytes().await?.into())?)
            }
            Self::Stdio { input, output, .. } => {
                input.write_all((message + "\n").as_bytes()).await?;
                let mut reply = String::new();
                if has_reply {
                    ensure!(output.read_line(&mut reply).await? > 0, "The server ended.");
                }
                Ok(reply)
            }
        }
    }
}
