//! Bounds on what runs at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::protocol::RpcError;

/// A number of places, past which work is refused, not queued.
pub(crate) struct Slots {
    free: Arc<Semaphore>,
    size: usize,
    what: &'static str,
    flag: &'static str,
}

impl Slots {
    pub(super) fn calls(size: u32) -> Self {
        Self::new(size, "calls in flight", "-max-calls")
    }

    pub(super) fn streams(size: u32) -> Self {
        Self::new(size, "open streams", "-max-streams")
    }

    fn new(size: u32, what: &'static str, flag: &'static str) -> Self {
        let size = (size as usize).min(Semaphore::MAX_PERMITS);
        Self {
            free: Arc::new(Semaphore::new(size)),
            size,
            what,
            flag,
        }
    }

    pub(crate) fn take(&self) -> Result<OwnedSemaphorePermit, RpcError> {
        let Self {
            size, what, flag, ..
        } = self;
        Arc::clone(&self.free).try_acquire_owned().map_err(|_| {
            let message =
                format!("the server is at its limit of {size} {what} ({flag}); try again shortly");
            RpcError::new(RpcError::UNAVAILABLE, message)
        })
    }

    pub(crate) fn in_use(&self) -> usize {
        self.size - self.free.available_permits()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.free.available_permits() == 0
    }

    /// Waits until a place is free, without taking it.
    pub(crate) async fn vacancy(&self) {
        drop(self.free.acquire().await);
    }
}
