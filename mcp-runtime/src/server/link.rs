//! A connection that carries all of one client's messages: stdio, HTTP+SSE, or in process.

use std::sync::Arc;

use super::sessions::Scope;
use super::{Arrival, Caller, Core, Dispatched, Exchange, Reply, Transport};

/// Keeps the session id that a Streamable HTTP client would keep for itself.
pub(crate) struct Link {
    core: Arc<Core>,
    transport: Transport,
    scope: Scope,
    session_id: Option<String>,
    changes: Option<Exchange>,
}

impl Link {
    pub(crate) fn new(core: Arc<Core>, transport: Transport, caller: Option<Caller>) -> Self {
        let nonce = rand::random();
        Self {
            core,
            transport,
            scope: Scope { nonce, caller },
            session_id: None,
            changes: None,
        }
    }

    pub(crate) fn receive(&mut self, message: &[u8]) -> Dispatched {
        let arrival = Arrival {
            transport: self.transport,
            session_id: self.session_id.as_deref(),
            connection: Some(self.scope.nonce),
            caller: self.scope.caller.as_ref(),
            headers: None,
        };
        let mut dispatched = self.core.dispatch(message, &arrival);
        match &mut dispatched {
            // The next message may cancel it, however far it has got by then.
            Dispatched::Running(exchange) => exchange.list(),
            Dispatched::Reply(Reply { session, .. }) if session.is_some() => {
                if self.core.changes.is_some() {
                    self.changes = self.core.legacy_stream(&arrival).ok();
                }
                self.session_id = session.take();
            }
            _ => {}
        }
        dispatched
    }

    /// The change notifications that `initialize` just opened, to be sent after its reply.
    pub(crate) fn take_changes(&mut self) -> Option<Exchange> {
        self.changes.take()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.core.sessions.forget(&self.scope);
    }
}
