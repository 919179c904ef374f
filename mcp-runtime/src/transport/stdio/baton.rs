//! Lets another thread carry on with a job while the thread that had it is held up.

use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

/// How often a standby looks at a job that is in use.
const PATIENCE: Duration = Duration::from_millis(2);

pub(super) struct Baton<T> {
    ground: Mutex<Ground<T>>,
    laid_down: Condvar,
}

struct Ground<T> {
    job: Option<T>,
    /// How many times the job has been laid down.
    turn: u64,
}

impl<T> Baton<T> {
    pub(super) fn new() -> Self {
        Self {
            ground: Mutex::new(Ground { job: None, turn: 0 }),
            laid_down: Condvar::new(),
        }
    }

    /// Lays `job` down while `work` runs, and gives it back unless it was taken over meanwhile.
    pub(super) fn lay_down<R>(&self, job: T, work: impl FnOnce() -> R) -> (Option<T>, R) {
        let mut ground = self.ground.lock();
        let turn = ground.turn + 1;
        (ground.job, ground.turn) = (Some(job), turn);
        self.laid_down.notify_one();
        let outcome = MutexGuard::unlocked(&mut ground, work);
        let is_ours = ground.turn == turn;
        (ground.job.take_if(|_| is_ours), outcome)
    }

    /// Blocks until the job has been left lying, and takes it. It does not poll an idle job.
    pub(super) fn take_over(&self) -> T {
        let mut ground = self.ground.lock();
        loop {
            let turn = ground.turn;
            MutexGuard::unlocked(&mut ground, || std::thread::sleep(PATIENCE));
            if ground.turn == turn {
                match ground.job.take() {
                    Some(job) => return job,
                    None => self.laid_down.wait(&mut ground),
                }
            }
        }
    }
}
