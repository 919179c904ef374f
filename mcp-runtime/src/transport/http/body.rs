//! Reads a request's body within its limits, and makes responses.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use tokio::time::Instant;

use crate::protocol::{MAX_MESSAGE_BYTES, RpcError, too_large};
use crate::server::{Reply, Room, Share};
use crate::telemetry::http::HttpWatch;

/// For a request's headers and body together.
const REQUEST_TIME: Duration = Duration::from_secs(30);

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");

pub(crate) type Response = http::Response<HttpBody>;

/// The body of a response from [`HttpService`](super::HttpService).
pub struct HttpBody(Content);

enum Content {
    Whole(Bytes),
    Events(BoxStream<'static, Bytes>),
}

impl Body for HttpBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let next = match &mut self.get_mut().0 {
            Content::Whole(bytes) => {
                Poll::Ready(Some(std::mem::take(bytes)).filter(|bytes| !bytes.is_empty()))
            }
            Content::Events(events) => events.poll_next_unpin(task),
        };
        next.map(|bytes| bytes.map(Frame::data).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        matches!(&self.0, Content::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Content::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Content::Events(_) => SizeHint::default(),
        }
    }
}

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(HttpBody(Content::Whole(Bytes::new())));
    *response.status_mut() = status;
    response
}

pub(crate) fn whole(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Bytes>,
) -> Response {
    let mut response = empty(status);
    *response.body_mut() = HttpBody(Content::Whole(body.into()));
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(super) fn json(reply: Reply) -> Response {
    let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = whole(status, "application/json", reply.body);
    if let Some(Ok(id)) = reply.session.map(HeaderValue::try_from) {
        response.headers_mut().insert(SESSION_ID, id);
    }
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(RETRY_AFTER, 1.into());
    }
    response
}

/// Ends `watch` with the response: now, or for a stream when that ends.
pub(super) fn watched(response: Response, watch: Option<HttpWatch>) -> Response {
    let Some(mut watch) = watch else {
        return response;
    };
    watch.status = Some(response.status());
    response.map(|HttpBody(content)| match content {
        Content::Whole(bytes) => {
            watch.count_sent(bytes.len());
            HttpBody(Content::Whole(bytes))
        }
        Content::Events(events) => HttpBody(Content::Events(
            events
                .inspect(move |event| watch.count_sent(event.len()))
                .boxed(),
        )),
    })
}

/// A refusal, as a JSON-RPC error so that a client can show it.
pub(crate) fn refusal(status: StatusCode, problem: impl Into<String>) -> Response {
    json(Reply::error(
        None,
        &RpcError::invalid_request(problem),
        status.as_u16(),
    ))
}

/// One server-sent event. `data` is one line.
pub(super) fn event(name: &str, data: &[u8]) -> Bytes {
    [b"event: ", name.as_bytes(), b"\ndata: ", data, b"\n\n"]
        .concat()
        .into()
}

/// A stream of events, with a comment after each `heartbeat` of silence.
pub(super) fn events(
    events: impl Stream<Item = Bytes> + Send + 'static,
    heartbeat: Duration,
) -> Response {
    let events = match heartbeat {
        Duration::ZERO => events.boxed(),
        _ => stream::unfold(events.boxed(), move |mut events| async move {
            let next = tokio::time::timeout(heartbeat, events.next()).await;
            Some((
                next.unwrap_or(Some(Bytes::from_static(b": ping\n\n")))?,
                events,
            ))
        })
        .boxed(),
    };
    let mut response = Response::new(HttpBody(Content::Events(events.fuse().boxed())));
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// Reads the JSON body of a request that began to arrive at `started`.
pub(super) async fn read(
    headers: &HeaderMap,
    body: impl Body,
    started: Instant,
    room: &Room,
) -> Result<Bytes, Reply> {
    let refuse =
        |status, problem: &str| Reply::error(None, &RpcError::invalid_request(problem), status);
    let is_json = |value: &HeaderValue| {
        let media_type = value.as_bytes().split(|byte| *byte == b';').next();
        media_type.is_some_and(|name| name.trim_ascii().eq_ignore_ascii_case(b"application/json"))
    };
    if !headers.get(CONTENT_TYPE).is_none_or(is_json) {
        return Err(refuse(
            415,
            "send the message with Content-Type: application/json",
        ));
    }
    let mut body = pin!(body);
    let (mut bytes, mut share) = (Vec::new(), Share::default());
    loop {
        // The hint holds what Content-Length still promises, so a large body is refused unread.
        if (bytes.len() as u64).saturating_add(body.size_hint().lower()) > MAX_MESSAGE_BYTES as u64
        {
            return Err(Reply::error(None, &too_large(), 413));
        }
        if body.is_end_stream() {
            return Ok(bytes.into());
        }
        let mut data = match tokio::time::timeout_at(started + REQUEST_TIME, body.frame()).await {
            Ok(Some(Ok(frame))) => match frame.into_data() {
                Ok(data) => data,
                Err(_trailers) => continue,
            },
            Ok(None) => return Ok(bytes.into()),
            Ok(Some(Err(_))) => return Err(refuse(400, "the request's body broke off")),
            Err(_) => {
                return Err(refuse(
                    408,
                    &format!("the request did not arrive within {REQUEST_TIME:?}"),
                ));
            }
        };
        if bytes.is_empty() && body.is_end_stream() && data.remaining() <= MAX_MESSAGE_BYTES {
            return Ok(data.copy_to_bytes(data.remaining()));
        }
        // Only what has arrived counts, or headers alone could use up the room.
        room.cover(&mut share, bytes.len() + data.remaining())
            .map_err(|full| Reply::error(None, &full, 503))?;
        bytes.put(data);
    }
}
