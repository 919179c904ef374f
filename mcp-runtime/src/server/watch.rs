//! The one place where telemetry and the ledger see the dispatcher's work.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::value::RawValue;

use super::dispatch::Incoming;
use super::{Arrival, Core, Transport};
use crate::lanes::{self, Operation};
use crate::protocol::{Era, Method, RpcError};
use crate::telemetry::request::{Carried, Ending, Labels, Network, RequestFacts, RequestWatch};
use crate::telemetry::{Remote, Scoped};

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
    request: Option<RequestWatch>,
    operation: Option<Operation>,
}

impl Watch {
    pub(super) fn start(core: &Core, incoming: &Incoming<'_>) -> Self {
        Self {
            method: incoming.method,
            request: core
                .requests
                .is_active()
                .then(|| measure(core, incoming))
                .flatten(),
            operation: core
                .lanes
                .is_active()
                .then(|| count(core, incoming))
                .flatten(),
        }
    }

    /// Sees a client's response to a request of the server's.
    pub(super) fn response(core: &Core, id: &RawValue, arrival: &Arrival<'_>) {
        core.requests.note(network(arrival), Carried::Response(id));
    }

    /// Hold this while dispatching a batch's messages.
    pub(super) fn batch(core: &Core) -> impl Sized + use<> {
        core.requests.enter_batch()
    }

    /// Makes `work` run under the request's span.
    pub(super) fn scope<F>(&self, work: F) -> Scoped<F> {
        Scoped::new(
            self.request
                .as_ref()
                .and_then(RequestWatch::context)
                .cloned(),
            work,
        )
    }

    /// Ends a request whose handler did not run. Its reply need not wait.
    pub(super) fn finish(self, outcome: Outcome<'_>) {
        let (ending, description) = match outcome {
            Outcome::Success | Outcome::InputRequired => (Ending::Success, ""),
            Outcome::ToolError => (Ending::ToolError, ""),
            Outcome::Error(error) | Outcome::Refused(error) => {
                tracing::debug!(
                    method = self.method.name(),
                    code = error.code,
                    "request failed"
                );
                (Ending::Code(error.code), describe(self.method, error))
            }
        };
        if let Some(request) = self.request {
            request.finish(ending, description);
        }
    }

    /// Ends a request that ran, and returns what its reply must wait for.
    pub(super) fn complete(mut self, outcome: Outcome<'_>) -> Option<BoxFuture<'static, ()>> {
        // Whatever its handler answered, a client has used its lane.
        let operation = self
            .operation
            .take()
            .filter(|_| !matches!(outcome, Outcome::InputRequired));
        self.finish(outcome);
        operation?.complete().map(FutureExt::boxed)
    }
}

fn measure(core: &Core, incoming: &Incoming<'_>) -> Option<RequestWatch> {
    let Incoming {
        request,
        method,
        peer,
        arrival,
        ..
    } = incoming;
    let network = network(arrival);
    let Some(id) = request.id else {
        core.requests.note(network, Carried::Notification(*method));
        return None;
    };
    // It lasts as long as the client stays, which is no latency.
    if *method == Method::Listen {
        return None;
    }
    core.requests.note(network, Carried::Request);
    let meta = &request.params.meta;
    Some(
        core.requests.start(&RequestFacts {
            labels: Labels {
                method: *method,
                revision: peer.revision,
                network,
            },
            id,
            // A resource's URI is an argument, and is not recorded.
            name: request
                .params
                .target(*method)
                .filter(|_| *method != Method::ReadResource),
            is_registered: incoming.target.is_some(),
            session_id: arrival.session_id.filter(|_| peer.session.is_some()),
            remote: Remote {
                traceparent: meta.traceparent.as_deref(),
                tracestate: meta.tracestate.as_deref(),
            },
        }),
    )
}

fn count(core: &Core, incoming: &Incoming<'_>) -> Option<Operation> {
    let Incoming {
        request,
        method,
        peer,
        ..
    } = incoming;
    core.lanes.count(&lanes::Request {
        era: peer.era,
        method: *method,
        tool: request
            .params
            .name
            .as_deref()
            .filter(|_| *method == Method::CallTool),
        client: peer.client(),
        is_refused: peer.era == Era::Legacy && !core.serves_legacy,
    })
}

fn network(arrival: &Arrival<'_>) -> Network {
    match arrival.transport {
        Transport::Stdio => Network::Pipe,
        #[cfg(feature = "http")]
        Transport::StreamableHttp | Transport::Sse => Network::Http,
        Transport::InProcess => Network::None,
    }
}

/// An error's message, unless that may quote what the client sent.
fn describe(method: Method, error: &RpcError) -> &str {
    match (error.code, method) {
        (RpcError::HEADER_MISMATCH, _) => "a header does not match the body",
        (RpcError::UNSUPPORTED_VERSION, _) => "unsupported protocol version",
        (RpcError::INTERNAL_ERROR, Method::GetPrompt | Method::ReadResource | Method::Complete) => {
            "the handler failed"
        }
        _ => &error.message,
    }
}
