//! A2A's errors, and which of them stands for a refusal or for an agent's own fault.

use sayso_protocol::{Code, Refusal};

use crate::a2a::error_code;
use crate::back::a2a::Fault;
use crate::mcp::replies;
use crate::wire::Message;

/// A JSON-RPC error.
pub(super) struct Problem(pub Box<Message>);

impl Problem {
    pub fn new(code: i32, text: &str) -> Self {
        Self(Box::new(replies::error(None, code, text)))
    }

    pub fn no_task() -> Self {
        Self::new(error_code::TASK_NOT_FOUND, "Task not found")
    }

    pub fn of_method(name: &str) -> Self {
        let unsupported =
            ["ListTasks", "GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"];
        if name.to_lowercase().contains("pushnotification") {
            Self::new(
                error_code::PUSH_NOTIFICATION_NOT_SUPPORTED,
                "Sayso sends no push notifications.",
            )
        } else if unsupported.contains(&name) {
            Self::new(error_code::UNSUPPORTED_OPERATION, "Sayso does not offer this here.")
        } else {
            Self::new(error_code::METHOD_NOT_FOUND, "Method not found")
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let is_callers = matches!(refusal.code, Code::InvalidRequest | Code::InvalidJson);
        let code = if is_callers { error_code::INVALID_PARAMS } else { error_code::INTERNAL_ERROR };
        Self::new(code, &format!("Sayso: {refusal}"))
    }
}

impl From<Fault> for Problem {
    fn from(Fault(refusal, error): Fault) -> Self {
        // Only the code is passed on: the rest may hold what only Sayso may write.
        match error.and_then(|error| error.error_code()) {
            Some(code) => Self::new(code, &refusal.cause),
            None => refusal.into(),
        }
    }
}
