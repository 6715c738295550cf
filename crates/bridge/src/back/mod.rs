//! The ways of reaching a target. Each takes MCP messages, and writes none without its
//! [`Dispatch`]. None retries or follows a redirect.

pub(crate) mod a2a;
mod http;
mod post;
mod stdio;

use std::sync::Arc;

use sayso_protocol::Refusal;

use crate::gate::Dispatch;
use crate::mcp::Upstream;
use crate::wire::{Id, Message};
use crate::{Launch, Route};

/// The target's answer to a request.
pub(crate) struct Reply {
    pub message: Message,
    /// Set when the back itself found that the answer is not a success.
    pub failure: Option<Refusal>,
}

impl From<Message> for Reply {
    fn from(message: Message) -> Self {
        Self { message, failure: None }
    }
}

/// What a target's sessions share.
pub(crate) enum Connector {
    Stdio(Launch),
    Http(Arc<post::Poster>),
    A2a(Arc<a2a::Agent>),
}

/// One session's link to its target.
pub(crate) enum Back {
    Stdio(stdio::Child),
    Http(Arc<http::Server>),
    A2a(Arc<a2a::Agent>),
}

impl Connector {
    pub fn new(route: &Route) -> Result<Self, String> {
        Ok(match route {
            Route::Stdio(launch) => Self::Stdio(launch.clone()),
            Route::Mcp { url, headers } => Self::Http(Arc::new(post::Poster::new(url, headers)?)),
            Route::A2a { url, endpoint, headers } => {
                Self::A2a(Arc::new(a2a::Agent::new(url, endpoint.clone(), headers)?))
            }
        })
    }

    pub fn connect(&self, name: &str, upstream: Arc<Upstream>) -> Result<Back, Refusal> {
        Ok(match self {
            Self::Stdio(launch) => Back::Stdio(stdio::Child::start(name, launch, upstream)?),
            Self::Http(poster) => Back::Http(http::Server::new(poster.clone(), upstream)),
            Self::A2a(agent) => Back::A2a(agent.clone()),
        })
    }
}

impl Back {
    /// Dropping the future before the message is written keeps it from being written only if
    /// `dispatch` is closed too.
    pub async fn call(
        &self,
        id: &Id,
        request: String,
        dispatch: Dispatch,
    ) -> Result<Reply, Refusal> {
        match self {
            Self::Stdio(child) => child.call(id, request, dispatch).await.map(Reply::from),
            Self::Http(server) => server.call(id, request, dispatch).await.map(Reply::from),
            Self::A2a(agent) => Box::pin(agent.call(id, request, dispatch)).await,
        }
    }

    /// Sends a notification or a response. `dispatch` says afterwards whether it was written.
    pub async fn tell(&self, message: String, dispatch: Dispatch) -> Result<(), Refusal> {
        match self {
            Self::Stdio(child) => child.tell(message, dispatch).await,
            Self::Http(server) => return Box::pin(server.tell(message, dispatch)).await,
            Self::A2a(_) => {}
        }
        Ok(())
    }

    pub fn agent(&self) -> Option<&a2a::Agent> {
        match self {
            Self::A2a(agent) => Some(agent),
            _ => None,
        }
    }

    pub async fn ended(&self) -> Refusal {
        match self {
            Self::Stdio(child) => child.ended().await,
            Self::Http(_) | Self::A2a(_) => std::future::pending().await,
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Stdio(child) => child.close().await,
            Self::Http(server) => server.close().await,
            Self::A2a(_) => {}
        }
    }
}
