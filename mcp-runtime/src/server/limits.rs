//! Bounds on what runs, and what is held, at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::protocol::RpcError;

/// The bytes of messages that are arriving or being served, over all connections.
const MAX_HELD_BYTES: usize = 256 << 20;
/// This much of each message is not counted, so that large ones cannot shut out the usual ones.
const UNCOUNTED_BYTES: usize = 16 << 10;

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

/// Memory for messages, past which a large one is refused.
pub(crate) struct Room(Arc<Semaphore>);

/// One message's part of the [`Room`], given back when this is dropped.
#[derive(Default)]
pub(crate) struct Share(Option<OwnedSemaphorePermit>);

impl Room {
    pub(super) fn new() -> Self {
        Self(Arc::new(Semaphore::new(MAX_HELD_BYTES)))
    }

    /// Makes `share` cover a message that has reached `bytes`.
    pub(crate) fn cover(&self, share: &mut Share, bytes: usize) -> Result<(), RpcError> {
        let held = share.0.as_ref().map_or(0, |held| held.num_permits());
        let wanted = bytes.saturating_sub(UNCOUNTED_BYTES + held);
        if wanted == 0 {
            return Ok(());
        }
        let acquire = |wanted| Arc::clone(&self.0).try_acquire_many_owned(wanted).ok();
        let Some(more) = u32::try_from(wanted).ok().and_then(acquire) else {
            let message = format!(
                "the server is at its limit of {} MiB of messages at once; try again shortly",
                MAX_HELD_BYTES >> 20
            );
            return Err(RpcError::new(RpcError::UNAVAILABLE, message));
        };
        match &mut share.0 {
            Some(held) => held.merge(more),
            None => share.0 = Some(more),
        }
        Ok(())
    }
}
