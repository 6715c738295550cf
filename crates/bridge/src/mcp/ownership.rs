//! Whose a target's tasks are, where callers share the target.

use sayso_protocol::{Refusal, Requester, json};

use super::open::Open;
use super::{Session, tasks};
use crate::back::Back;
use crate::wire::Message;

impl Session {
    /// A child process is this session's alone, and so are its tasks.
    pub(super) fn shares_tasks(&self) -> bool {
        !matches!(self.back, Back::Stdio(_))
    }

    /// Notes that the task in a reply, if it has one, is the requester's own.
    pub(super) async fn note_task(&self, reply: &Message, requester: &Requester) {
        let task = || {
            let result = reply.body().ok()?;
            match self.back {
                Back::Stdio(_) => None,
                Back::Http(_) if result.get("resultType") == Some("\"task\"") => {
                    result.string("taskId")
                }
                Back::Http(_) => result.object("task").ok()?.string("taskId"),
                Back::A2a(_) => result.object("structuredContent").ok()?.string("task_id"),
            }
        };
        if let Some(task) = task() {
            self.target.gate.note_task(requester, &task).await;
        }
    }

    /// The target's acknowledgement then tells the client which tasks it must poll for.
    pub(super) async fn only_own_tasks(
        &self,
        open: &Open,
        request: Message,
    ) -> Result<Message, Refusal> {
        let params = request.body()?;
        let filter = params.object("notifications")?;
        crate::wire::check_lookalikes(&params, &["notifications"])?;
        crate::wire::check_lookalikes(&filter, &["taskIds"])?;
        let Some(named) = filter.get("taskIds").and_then(json::items) else { return Ok(request) };
        let requester = self.drafter(open.errand.caller.as_ref(), &params).requester()?;
        let mut own = Vec::new();
        for task in named.into_iter().filter_map(json::string).filter(|it| !tasks::is_ours(it)) {
            if !self.shares_tasks() || self.target.gate.owns_task(&requester, &task).await? {
                own.push(task);
            }
        }
        let params = params.with("notifications", &filter.with("taskIds", &json::text_of(&own)));
        Ok(request.with_body(&params))
    }
}
