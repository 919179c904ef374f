//! A second thread that does a render's side jobs before the render needs their results.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Weak};
use std::thread::{self, JoinHandle};

/// A job, done once by whichever thread reaches it first. Dereferencing it gives the result;
/// dropping it before it starts withdraws it.
pub(super) type Job<T> = Arc<LazyLock<T, Box<dyn FnOnce() -> T + Send>>>;

trait Work: Send + Sync {
    fn run(&self);
}

impl<T: Send + Sync, F: FnOnce() -> T + Send> Work for LazyLock<T, F> {
    fn run(&self) {
        Self::force(self);
    }
}

/// Works through jobs in the order given. The default one has no thread, and leaves each job to
/// whoever wants its result.
#[derive(Default)]
pub(super) struct Assistant {
    queue: Option<Sender<Weak<dyn Work>>>,
    thread: Option<JoinHandle<()>>,
}

impl Assistant {
    pub(super) fn start() -> Self {
        let (queue, jobs) = mpsc::channel::<Weak<dyn Work>>();
        let work = move || {
            jobs.iter()
                .filter_map(|job| job.upgrade())
                .for_each(|job| job.run())
        };
        // If no thread can be had, the queue is closed and the render does the jobs itself.
        let thread = thread::Builder::new()
            .name("render-assistant".to_owned())
            .spawn(work)
            .ok();
        Self {
            queue: Some(queue),
            thread,
        }
    }

    pub(super) fn offer<T: Send + Sync + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Job<T> {
        let job: Job<T> = Arc::new(LazyLock::new(Box::new(work)));
        if let Some(queue) = &self.queue {
            _ = queue.send(Arc::downgrade(&job) as Weak<_>);
        }
        job
    }

    /// Lets the thread end once it has been through the jobs offered so far.
    pub(super) fn dismiss(&mut self) {
        self.queue = None;
    }
}

impl Drop for Assistant {
    /// No work outlives the render, so a bound on renders is a bound on threads.
    fn drop(&mut self) {
        self.dismiss();
        // A job that panicked has already panicked the render, if its result was needed.
        _ = self.thread.take().map(JoinHandle::join);
    }
}
