//! Sending a message on to the target, and what the bridge learns from those that pass.

use std::sync::Arc;
use std::time::Duration;

use sayso_protocol::json::Object;
use sayso_protocol::{Code, Json, Refusal};

use super::catalog::FOR_READS;
use super::open::Open;
use super::revision::{is_stateless, meta, protocol_fields};
use super::translation::Translation;
use super::{Session, replies, tasks};
use crate::back::{Back, Outbound, Reply};
use crate::gate::{Caller, Dispatch};
use crate::wire::{Message, notification};

impl Session {
    /// The definition of the tool that a stateless request calls, which names its HTTP headers. If
    /// the target will not list it, that is for the call itself to find.
    pub async fn called_tool(
        self: &Arc<Self>,
        request: &Message,
        caller: Option<&Caller>,
    ) -> Option<Json> {
        let is_call = request.method() == Some("tools/call") && is_stateless(request);
        let name = is_call.then(|| request.body().ok()?.string("name"))??;
        let tool = match self.cached_tool(&name, FOR_READS) {
            Some(tool) => tool,
            None => {
                Box::pin(self.settle_era(caller, request)).await.ok()?;
                let fields = protocol_fields(&meta(request));
                Box::pin(self.tool(&name, FOR_READS, fields.as_deref())).await.ok()?
            }
        };
        tool.map(|tool| tool.definition)
    }

    /// Sends a request and waits for the reply, or for the agent to cancel it.
    pub(super) async fn send(
        &self,
        open: &Open,
        request: Message,
        dispatch: Dispatch,
    ) -> Result<Reply, Refusal> {
        let id = request.id().expect("a request has an id").clone();
        let is_http = matches!(self.back, Back::Http(_));
        // There, closing the stream is what cancels.
        let needs_notice = !(is_http && is_stateless(&request));
        let exchange = async {
            let tool = if is_http {
                open.session.called_tool(&request, open.errand.caller.as_ref()).await
            } else {
                None
            };
            let outbound =
                Outbound { request, dispatch: dispatch.clone(), tool, until: open.deadline() };
            self.upstream.streams.call_sent(&id);
            open.errand.goes_on();
            self.back.call(outbound).await
        };
        tokio::select! {
            biased;
            () = open.errand.cancelled.cancelled() => {}
            reply = exchange => return reply,
        }
        if dispatch.close() == Ok(true) && needs_notice {
            let params = format!("{{\"requestId\":{}}}", id.as_json());
            // A target that has stopped reading must not keep the call open.
            let tell = self
                .back
                .tell(notification("notifications/cancelled", &params), Dispatch::passing());
            let _ = tokio::time::timeout(Duration::from_secs(1), tell).await;
        }
        Err(Code::Withdrawn.because(match self.closing.is_cancelled() {
            true => "The session ended before the target answered.",
            false => "The call was cancelled.",
        }))
    }

    pub(super) async fn relay(
        self: &Arc<Self>,
        open: &Open,
        mut request: Message,
    ) -> Result<Message, Refusal> {
        // A grant stops at a guard.
        if self.target.gate.asking().is_none() {
            request = replies::stamp(request, None, None)?;
        }
        let requester =
            |params: &Object| self.drafter(open.errand.caller.as_ref(), params).requester();
        let (mut listing, mut starts_task) = (None, None);
        match open.method.as_str() {
            "initialize" => {
                let name = request.body()?.object("clientInfo")?.string("name");
                name.map(|name| self.client_name.set(name.into_owned()));
            }
            "tools/list" => {
                let params = request.body()?;
                let meta = protocol_fields(&params.object("_meta")?);
                let is_first_page = params.string("cursor").is_none();
                listing = Some((is_first_page, self.list_edition(), requester(&params)?, meta));
            }
            "tools/call" if self.shares_tasks() && request.mentions("task") => {
                starts_task = Some(requester(&request.body()?)?);
            }
            // The task may be another session's mutation, whose questions will now come here.
            "tasks/get" | "tasks/result" if self.shares_tasks() => {
                self.upstream.questions.mutation_sent()
            }
            "subscriptions/listen" => return Box::pin(self.subscribe(open, request)).await,
            _ => {}
        }
        let Reply { message, failure } = self.send(open, request, Dispatch::passing()).await?;
        if let Some(requester) = starts_task {
            self.note_task(&message, &requester).await;
        }
        let reply = match listing.filter(|_| !message.is_error()) {
            Some((is_first_page, edition, requester, meta)) => {
                let list = self.pass_list(message, is_first_page, edition)?;
                self.propose_pin(requester, meta);
                match self.offers_tasks.get().is_some() {
                    true => tasks::offered_for_each_tool(list)?,
                    false => list,
                }
            }
            None => replies::stamp(message, failure.as_ref(), None)?,
        };
        self.target.meter.relayed();
        Ok(reply)
    }

    /// A subscription has no end of its own, so it does not hold up the session's.
    async fn subscribe(&self, open: &Open, request: Message) -> Result<Message, Refusal> {
        if request.body()?.object("notifications")?.get("taskIds").is_some()
            && !tasks::is_declared(&request)
        {
            return Ok(tasks::undeclared(&open.id));
        }
        let request = self.only_own_tasks(open, request).await?;
        let listening = self.send(open, request, Dispatch::passing());
        match self.closing.run_until_cancelled(listening).await {
            Some(reply) => Ok(reply?.message),
            None => Ok(replies::subscription_ended(&open.id)),
        }
    }

    pub(super) async fn notify(self: &Arc<Self>, message: Message, caller: Option<&Caller>) {
        let is_initialized = message.method() == Some("notifications/initialized");
        let translation = self.translation.get().and_then(Option::as_ref);
        if translation.is_none() {
            // Nobody waits on a notification, so there is nobody to tell of a failure.
            let _ = self.back.tell(message.into_text(), Dispatch::passing()).await;
        }
        if is_initialized
            && let Ok(requester) = self.drafter(caller, &Object::default()).requester()
        {
            self.propose_pin(requester, translation.and_then(Translation::protocol_fields));
        }
    }
}
