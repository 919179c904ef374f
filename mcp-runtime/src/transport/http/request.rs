//! Reads a request's query, and its body within the limits.

use std::pin::pin;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderMap, HeaderValue};
use http_body::Body;
use http_body_util::BodyExt;
use tokio::time::Instant;

use crate::protocol::{MAX_MESSAGE_BYTES, RpcError, too_large};
use crate::server::{Reply, Room, Share};

/// For a request's headers and body together.
const REQUEST_TIME: Duration = Duration::from_secs(30);

/// A query parameter's value, as it was written.
pub(super) fn query<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    let mut pairs = request.uri.query()?.split('&');
    pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

/// Reads the JSON body of a request that began to arrive at `started`.
pub(super) async fn read_body(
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
