//! `show`: the review of a request on standard input. It needs no key and no vault.

use std::io::{Read, Write};

use anyhow::Result;
use sayso_protocol::limits::MESSAGE_BYTES;
use sayso_protocol::{Call, Json, Kind, Principal, Requester, Target, json};
use sayso_review::{Field, Review};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Input {
    command: String,
    args: Json,
    binding_message: Option<String>,
    /// The tool's definition, whose schema shows which arguments are undeclared.
    tool: Option<Json>,
}

#[derive(Serialize)]
struct Output<'r> {
    #[serde(flatten)]
    review: &'r Review,
    fields: &'r [Field],
}

pub fn show(as_json: bool) -> Result<()> {
    let mut input = Vec::new();
    std::io::stdin().take(MESSAGE_BYTES as u64 + 1).read_to_end(&mut input)?;
    let Input { command, args, binding_message, tool } = Json::parse_file(&input)?.decode()?;
    let unnamed = "(not given)".to_owned();
    let review = Review::of(&Call {
        requester: Requester { name: unnamed.clone(), authenticated: false },
        target: Target {
            name: unnamed,
            principal: Principal::own(),
            location: String::new(),
            folder: None,
        },
        kind: Kind::Tool,
        command,
        args,
        binding_message: binding_message.unwrap_or_default(),
        tool,
    })?;
    let text = if as_json {
        json::text_of(&Output { review: &review, fields: &review.fields }) + "\n"
    } else {
        review.to_string()
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
