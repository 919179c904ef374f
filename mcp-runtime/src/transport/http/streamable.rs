//! Streamable HTTP: each message is a POST, answered with JSON or, if there is more to say than the
//! reply, with a stream of events.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::ACCEPT;
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};

use super::response::{self, Response, SESSION_ID};
use super::service::{Endpoint, not_allowed};
use crate::protocol::headers::{Headers, mismatch};
use crate::server::{Arrival, Dispatched, Exchange, Outgoing, Reply, Transport};
use crate::{Caller, RpcError};

impl Endpoint {
    pub(super) async fn post(
        &self,
        request: &Parts,
        message: Bytes,
        caller: Option<&Caller>,
    ) -> Response {
        let dispatched = self.core.dispatch(&message, &arrival(request, caller));
        // It shares the connection's read buffer, which can then be used again.
        drop(message);
        let mut exchange = match dispatched {
            Dispatched::Accepted => return response::empty(StatusCode::ACCEPTED),
            Dispatched::Reply(reply) => return response::json(reply),
            Dispatched::Running(exchange) => Connected(Some(exchange)),
        };
        // The status goes out with the first message, since an error may yet decide it.
        loop {
            match exchange.next().await {
                Some(Outgoing::Reply(reply)) => return response::json(reply),
                Some(Outgoing::Interim(_)) if !accepts_events(&request.headers) => {}
                first => return self.stream(stream::iter(first).chain(exchange)),
            }
        }
    }

    /// GET and DELETE, which only the legacy era has.
    pub(super) fn without_body(&self, request: &Parts, caller: Option<&Caller>) -> Response {
        let arrival = arrival(request, caller);
        if !self.core.may_be_legacy(&arrival) {
            return not_allowed("POST");
        }
        if request.method == Method::DELETE {
            // An id that describes itself cannot be revoked, and 405 is how a server says so.
            self.core.end_session(&arrival);
        }
        if request.method != Method::GET {
            return not_allowed("GET, POST");
        }
        if !accepts_events(&request.headers) {
            return response::refusal(
                StatusCode::NOT_ACCEPTABLE,
                "GET gives a stream; send Accept: text/event-stream",
            );
        }
        match self.core.legacy_stream(&arrival) {
            Ok(changes) => self.stream(changes),
            Err(refusal) => response::json(Reply::error(None, &refusal.0, refusal.1)),
        }
    }

    fn stream(&self, messages: impl Stream<Item = Outgoing> + Send + 'static) -> Response {
        let events = messages.map(|message| response::event("message", &message.into_body()));
        response::events(events, self.options.heartbeat)
    }
}

fn arrival<'a>(request: &'a Parts, caller: Option<&'a Caller>) -> Arrival<'a> {
    Arrival {
        transport: Transport::StreamableHttp,
        session_id: request
            .headers
            .get(&SESSION_ID)
            .map(|id| id.to_str().unwrap_or_default()),
        connection: None,
        caller,
        headers: Some(&request.headers),
    }
}

fn accepts_events(headers: &HeaderMap) -> bool {
    let mut listed = headers
        .get_all(ACCEPT)
        .iter()
        .filter_map(|value| value.to_str().ok());
    let covers = |types: &str| {
        ["text/event-stream", "text/*", "*/*"]
            .iter()
            .any(|name| types.contains(name))
    };
    !headers.contains_key(ACCEPT) || listed.any(covers)
}

impl Headers for HeaderMap {
    fn single(&self, name: &str) -> Result<Option<&str>, RpcError> {
        // Among a request's few headers, a scan is quicker than hashing the name.
        let named = self.iter().filter(|(key, _)| key.as_str() == name);
        let mut values = named.map(|(_, value)| value);
        match (values.next(), values.next()) {
            (None, _) => Ok(None),
            (Some(value), None) => value
                .to_str()
                .map(Some)
                .map_err(|_| mismatch(name, "is not ASCII")),
            (Some(_), Some(_)) => Err(mismatch(name, "is repeated")),
        }
    }
}

/// An exchange that is told when its connection goes.
struct Connected(Option<Exchange>);

impl Stream for Connected {
    type Item = Outgoing;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Outgoing>> {
        self.0
            .as_mut()
            .map_or(Poll::Ready(None), |exchange| exchange.poll_next_unpin(task))
    }
}

impl Drop for Connected {
    fn drop(&mut self) {
        if let Some(exchange) = self.0.take() {
            exchange.disconnect();
        }
    }
}
