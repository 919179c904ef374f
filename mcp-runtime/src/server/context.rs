//! What a handler knows about its call.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::handler::{State, States};

/// One call's link to its server and its client.
#[derive(Clone, Default)]
pub struct Context {
    states: Arc<States>,
    stop: CancellationToken,
}

impl Context {
    /// The server's state of type `S`, if it has one.
    pub fn state<S: State>(&self) -> Option<&S> {
        self.states.get()
    }

    /// Tells work that outlives a timed-out call to stop. The client still gets its reply.
    pub(crate) fn abandon(&self) {
        self.stop.cancel();
    }

    /// Whether this round ended by asking the user, which is neither a failure nor a finished call.
    pub(crate) fn needs_input(&self) -> bool {
        false
    }
}
