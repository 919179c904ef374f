//! HTTP+SSE, from 2024-11-05: a client holds `GET /sse` open, posts to the address that it names,
//! and reads every reply from the stream.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use http::StatusCode;
use http::request::Parts;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::request::query;
use super::response::{self, Response};
use super::service::Endpoint;
use crate::server::{Dispatched, Link, Outgoing, Reply, Transport};
use crate::{Caller, RpcError};

/// Messages that may wait for a client which is not reading its stream.
const MAX_BACKLOG: usize = 256;

/// The open streams, by the id in their message address.
#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<u128, Arc<Session>>>);

struct Session {
    link: Mutex<Link>,
    caller: Option<Caller>,
    stream: mpsc::Sender<Vec<u8>>,
}

impl Endpoint {
    pub(super) fn open_sse_stream(self: &Arc<Self>, caller: Option<Caller>) -> Response {
        let slot = match self.core.streams.take() {
            Ok(slot) => slot,
            Err(error) => return response::json(Reply::error(None, &error, 503)),
        };
        let id: u128 = rand::random();
        let (sender, mut receiver) = mpsc::channel(MAX_BACKLOG);
        let session = Session {
            link: Mutex::new(Link::new(
                Arc::clone(&self.core),
                Transport::Sse,
                caller.clone(),
            )),
            caller,
            stream: sender.clone(),
        };
        self.sse_sessions.0.lock().insert(id, Arc::new(session));

        // The stream ends with its last sender, so in a shutdown it outlasts the calls in flight.
        let endpoint = Arc::clone(self);
        self.core.tasks.spawn(async move {
            endpoint
                .core
                .draining
                .run_until_cancelled(sender.closed())
                .await;
            endpoint.sse_sessions.0.lock().remove(&id);
            drop(slot);
        });

        let address = response::event(
            "endpoint",
            format!("/message?sessionId={id:032x}").as_bytes(),
        );
        let messages = stream::poll_fn(move |task| receiver.poll_recv(task));
        let events = stream::iter([address])
            .chain(messages.map(|message| response::event("message", &message)));
        response::events(events, self.options.heartbeat)
    }

    pub(super) fn post_sse_message(
        &self,
        request: &Parts,
        message: &[u8],
        caller: Option<&Caller>,
    ) -> Response {
        let Some(id) = query(request, "sessionId") else {
            return response::refusal(
                StatusCode::BAD_REQUEST,
                "sessionId is missing; post to the address that /sse gave",
            );
        };
        let session = u128::from_str_radix(id, 16)
            .ok()
            .and_then(|id| self.sse_sessions.0.lock().get(&id).cloned());
        let Some(session) = session.filter(|session| session.caller.as_ref() == caller) else {
            return response::refusal(
                StatusCode::NOT_FOUND,
                "no stream with that sessionId is open here; open /sse again",
            );
        };
        // Room for the reply comes first, so that a refused message has had no effect.
        let Ok(room) = session.stream.try_reserve() else {
            let error = RpcError::new(
                RpcError::UNAVAILABLE,
                "too many replies are waiting; read the stream",
            );
            return response::json(Reply::error(None, &error, 503));
        };
        let mut link = session.link.lock();
        let running = match link.receive(message) {
            Dispatched::Accepted => None,
            Dispatched::Reply(reply) if reply.is_unaddressed => return response::json(reply),
            Dispatched::Reply(reply) => {
                room.send(reply.body);
                link.take_changes()
            }
            Dispatched::Running(exchange) => Some(exchange),
        };
        if let Some(exchange) = running {
            let stream = session.stream.clone();
            self.core.tasks.spawn(async move {
                let mut messages = exchange.map(Outgoing::into_body);
                let forward = async {
                    while let Some(message) = messages.next().await
                        && stream.send(message).await.is_ok()
                    {}
                };
                tokio::select! {
                    () = forward => {}
                    () = stream.closed() => {}
                }
            });
        }
        response::empty(StatusCode::ACCEPTED)
    }
}
