//! Reviewing a call from its parts.

use sayso_protocol::{Call, Json, Kind, Principal, Requester, Target};
use sayso_review::Review;

pub fn call(command: &str, args: &str, message: &str) -> Call {
    Call {
        requester: Requester { name: "An agent".into(), authenticated: false },
        target: Target {
            name: "tools".into(),
            principal: Principal::own(),
            location: "server".into(),
            folder: None,
        },
        kind: Kind::Tool,
        command: command.into(),
        args: Json::parse(args.as_bytes()).unwrap(),
        binding_message: message.into(),
        tool: None,
    }
}

pub fn review(command: &str, args: &str, message: &str) -> Review {
    Review::of(&call(command, args, message)).unwrap()
}
