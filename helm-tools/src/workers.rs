//! Runs CPU work off the reactor, a bounded amount at a time.

use std::sync::{Arc, LazyLock};

use tokio::sync::Semaphore;
use tracing::Span;

use crate::HelmError;

/// Jobs that may wait their turn, for each core.
const QUEUE_PER_CORE: usize = 64;
/// Fewer bytes than this are parsed or hashed in less time than it takes to wake a thread.
const SMALL_INPUT: usize = 32 << 10;

pub(crate) struct Workers {
    what: &'static str,
    running: Arc<Semaphore>,
    admitted: Semaphore,
}

impl Workers {
    /// Runs one job for each core, and at least two. `what` names the jobs in a refusal.
    pub(crate) fn new(what: &'static str) -> Self {
        static CORES: LazyLock<usize> = LazyLock::new(|| {
            std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2))
        });
        Self::with_places(what, *CORES, *CORES * QUEUE_PER_CORE)
    }

    fn with_places(what: &'static str, running: usize, waiting: usize) -> Self {
        Self {
            what,
            running: Arc::new(Semaphore::new(running)),
            admitted: Semaphore::new(running + waiting),
        }
    }

    /// A job keeps its place until it ends, even if its caller has gone.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T, HelmError> + Send + 'static,
    ) -> Result<T, HelmError> {
        let busy = || {
            HelmError::Overloaded(format!(
                "too many {} are waiting; try again shortly",
                self.what
            ))
        };
        let _admission = self.admitted.try_acquire().map_err(|_| busy())?;
        let place = Arc::clone(&self.running)
            .acquire_owned()
            .await
            .map_err(|_| busy())?;
        off_reactor(move || {
            let _place = place;
            job()
        })
        .await
    }
}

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

#[cfg(test)]
mod tests {
    use futures_util::poll;

    use super::*;

    #[tokio::test]
    async fn a_full_queue_refuses_at_once_and_recovers() {
        let workers = Workers::with_places("renders", 1, 1);
        let (release, held) = std::sync::mpsc::channel();
        let mut running = Box::pin(workers.run(move || Ok(held.recv().is_ok())));
        let mut waiting = Box::pin(workers.run(|| Ok(2)));
        assert!(poll!(&mut running).is_pending() && poll!(&mut waiting).is_pending());
        assert!(matches!(
            workers.run(|| Ok(3)).await,
            Err(HelmError::Overloaded(_))
        ));

        drop(running);
        assert!(
            poll!(&mut waiting).is_pending(),
            "an abandoned job still holds its place"
        );
        release.send(()).unwrap();
        assert_eq!(waiting.await.unwrap(), 2);
    }
}
