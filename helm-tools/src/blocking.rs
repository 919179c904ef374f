//! Runs the server's own CPU work off the reactor.

use tokio::runtime::{Handle, RuntimeFlavor};
use tracing::Span;

/// Fewer bytes than this are parsed or hashed in less time than it takes to wake a thread.
pub(crate) const SMALL_INPUT: usize = 32 << 10;

/// Starts `job` at once on another thread, inside the current span. Its panic is the caller's.
pub(crate) fn off_reactor<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let span = Span::current();
    let task = tokio::task::spawn_blocking(move || span.in_scope(job));
    async {
        match task.await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(outcome) => outcome,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and will drop this task too.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}

/// Runs a `job` that reads `bytes` bytes: here if they are few, and else on another thread.
pub(crate) async fn by_size<T: Send + 'static>(
    bytes: usize,
    job: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes < SMALL_INPUT {
        job()
    } else {
        off_reactor(job).await
    }
}

/// Runs a `job` that borrows. If it is `large`, the reactor moves to another thread meanwhile.
pub(crate) fn blocking_if<T>(large: bool, job: impl FnOnce() -> T) -> T {
    let is_shared = |runtime: Handle| runtime.runtime_flavor() == RuntimeFlavor::MultiThread;
    if large && Handle::try_current().is_ok_and(is_shared) {
        tokio::task::block_in_place(job)
    } else {
        job()
    }
}
