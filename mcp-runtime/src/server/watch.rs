//! The one place where telemetry and the ledger see the dispatcher's work.

use futures_util::future::BoxFuture;
use serde_json::value::RawValue;
use tracing::Span;

use super::dispatch::Incoming;
use super::{Arrival, Core};
use crate::protocol::{Method, RpcError};

/// How a request or notification ended.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Outcome<'a> {
    Success,
    /// A tool ran, and its result has `isError`.
    ToolError,
    /// The round ended in a question to a modern client.
    InputRequired,
    Error(&'a RpcError),
    /// Turned away for its version, session or headers, or by `-legacy=off`.
    Refused(&'a RpcError),
}

/// Follows one request or notification. Dropped unfinished, it was cancelled.
pub(super) struct Watch {
    method: Method,
}

impl Watch {
    pub(super) fn start(_core: &Core, incoming: &Incoming<'_>) -> Self {
        let (method, era) = (incoming.method, incoming.peer.era);
        let meta = &incoming.request.params.meta;
        tracing::trace!(
            method = method.name(),
            ?era,
            transport = ?incoming.arrival.transport,
            traceparent = meta.traceparent.as_deref(),
            tracestate = meta.tracestate.as_deref(),
            "received"
        );
        Self { method }
    }

    /// Sees a client's response to a request of the server's.
    pub(super) fn response(_core: &Core, id: &RawValue, _arrival: &Arrival<'_>) {
        tracing::trace!(%id, "received a response");
    }

    /// The span in which the request's handler runs.
    pub(super) fn span(&self) -> Span {
        Span::none()
    }

    /// Returns what the reply must wait for. Only a request that ran a handler waits.
    pub(super) fn finish(self, outcome: Outcome<'_>) -> Option<BoxFuture<'static, ()>> {
        if let Outcome::Error(error) | Outcome::Refused(error) = outcome {
            tracing::debug!(
                method = self.method.name(),
                code = error.code,
                "request failed"
            );
        }
        None
    }
}
