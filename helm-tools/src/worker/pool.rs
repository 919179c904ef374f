//! Queues jobs, and chooses a worker and an allowance of memory for each.
//!
//! Few jobs need much, so the memory limit need not hold a full allowance for every worker. A job
//! that finds none free starts with a small one, and if that is too little it waits to run again.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use tracing::Span;
use tracing::field::Empty;

use super::Job;
use super::executable::Executable;
use super::limits::{JobLimits, MemoryPlan, Resource};
use super::process::{Exit, Failure, Process};
use super::wire::{self, LENGTH_BYTES, Outcome, Request};
use crate::HelmError;
use crate::paging::Pager;
use crate::repository::{Archive, CacheStats, LoadedChart};
use crate::telemetry::traced;

/// Jobs that may wait their turn, for each worker. Those that render have a queue of their own.
const QUEUE_PER_WORKER: usize = 64;
const MAX_WAIT: Duration = Duration::from_secs(30);
/// A job that uses no CPU, such as one that reads from a dead mount, ends after this many times
/// its CPU limit, and no sooner than [`MIN_PATIENCE`].
const PATIENCE_FACTOR: u32 = 24;
const MIN_PATIENCE: Duration = Duration::from_secs(120);

/// What the workers have done and hold, for metrics.
#[derive(Default)]
pub(crate) struct WorkerStats {
    pub(crate) processes: AtomicU64,
    pub(crate) waiting: AtomicU64,
    pub(crate) cpu_nanos: AtomicU64,
    pub(super) exits: [AtomicU64; Exit::LABELS.len()],
    /// The parsed charts, whose size is that of the workers.
    pub(crate) cache: Arc<CacheStats>,
}

impl WorkerStats {
    /// How many workers have ended for each reason.
    pub(crate) fn exits(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let counts = self.exits.iter().map(|count| count.load(Relaxed));
        Exit::LABELS.into_iter().zip(counts)
    }
}

struct Waiting<'a>(&'a WorkerStats);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Relaxed);
    }
}

pub(crate) struct Workers {
    plan: MemoryPlan,
    executable: Mutex<Executable>,
    /// The least recently used first.
    idle: Mutex<Vec<Process>>,
    /// Bound the jobs that run or wait: those that read, then those that render.
    admitted: [Semaphore; 2],
    running: Semaphore,
    rendering: Semaphore,
    full_allowances: Semaphore,
    pub(crate) stats: Arc<WorkerStats>,
}

impl Workers {
    /// Starts none yet.
    pub(crate) fn new(plan: MemoryPlan) -> std::io::Result<Self> {
        Ok(Self {
            executable: Mutex::new(Executable::current()?),
            idle: Mutex::default(),
            admitted: [(); 2].map(|()| Semaphore::new(plan.workers * QUEUE_PER_WORKER)),
            running: Semaphore::new(plan.workers),
            rendering: Semaphore::new(plan.workers - 1),
            full_allowances: Semaphore::new(plan.full_allowances),
            stats: Arc::default(),
            plan,
        })
    }

    /// If there is no worker, starts one while the caller downloads its chart. If that fails, the
    /// job will say so.
    pub(crate) fn warm_up(self: &Arc<Self>) {
        if self.stats.processes.load(Relaxed) > 0 {
            return;
        }
        let workers = Arc::clone(self);
        tokio::task::spawn_blocking(move || {
            // Held throughout, so that a job which comes meanwhile takes this worker.
            let mut idle = workers.idle.lock();
            if idle.is_empty() && workers.running.available_permits() == workers.plan.workers {
                idle.extend(workers.start().ok());
            }
        });
    }

    /// Runs `job` on `charts` in a worker. Dropping the future kills that worker.
    pub(crate) async fn run<J: Job>(
        &self,
        job: &J,
        charts: &[LoadedChart],
        pager: Pager,
    ) -> Result<Outcome<J::Output>, HelmError> {
        let span = tracing::info_span!(
            "helm.worker.job",
            "mcp_helm.worker.job" = J::NAME,
            "mcp_helm.worker.attempts" = Empty,
            "mcp_helm.worker.cpu.time" = Empty,
            "process.pid" = Empty,
        );
        traced(span, self.run_to_the_end(job, charts, pager)).await
    }

    async fn run_to_the_end<J: Job>(
        &self,
        job: &J,
        charts: &[LoadedChart],
        pager: Pager,
    ) -> Result<Outcome<J::Output>, HelmError> {
        let admitted = &self.admitted[usize::from(J::RENDERS)];
        let _admission = admitted.try_acquire().map_err(|_| busy())?;
        let archives = Vec::from_iter(charts.iter().flat_map(LoadedChart::archives));
        let mut used = Duration::ZERO;
        let mut is_retry = false;
        loop {
            let turn = self.turn(J::RENDERS, is_retry).await?;
            let memory = match turn.full_allowance {
                Some(_) => self.plan.job.memory,
                None => self.plan.small_allowance,
            };
            let limits = self.plan.job.reduced(memory, used);
            let mut process = self.take(&archives)?;
            let pid = process.id();
            let outcome = self.attempt(&mut process, job, charts, pager, &archives, limits);
            let outcome = outcome.await;
            used += process.cpu;
            let outcome = match outcome {
                Ok(outcome) => {
                    self.give_back(process, outcome.as_ref().err());
                    outcome
                }
                Err(Failure::Exceeded(Resource::Memory)) if memory < self.plan.job.memory => {
                    is_retry = true;
                    continue;
                }
                Err(Failure::Exceeded(resource)) => Err(self.plan.job.exceeded(resource)),
                Err(Failure::Other(error)) => Err(error),
            };
            Span::current()
                .record("mcp_helm.worker.attempts", 1 + i64::from(is_retry))
                .record("mcp_helm.worker.cpu.time", used.as_secs_f64())
                .record("process.pid", pid.map(i64::from));
            return outcome;
        }
    }

    /// Waits for the right to run. Nothing that a running job holds is held while waiting for a
    /// full allowance, so small jobs pass the large ones.
    async fn turn(&self, renders: bool, needs_full: bool) -> Result<Turn<'_>, HelmError> {
        async fn acquire(semaphore: &Semaphore, wanted: bool) -> Option<SemaphorePermit<'_>> {
            match wanted {
                true => semaphore.acquire().await.ok(),
                false => None,
            }
        }
        self.stats.waiting.fetch_add(1, Relaxed);
        let _waiting = Waiting(&self.stats);
        let wait = async {
            let full_allowance = acquire(&self.full_allowances, needs_full).await;
            Turn {
                _rendering: acquire(&self.rendering, renders).await,
                _running: acquire(&self.running, true).await,
                full_allowance: full_allowance.or_else(|| self.full_allowances.try_acquire().ok()),
            }
        };
        timeout(MAX_WAIT, wait).await.map_err(|_| busy())
    }

    async fn attempt<J: Job>(
        &self,
        process: &mut Process,
        job: &J,
        charts: &[LoadedChart],
        pager: Pager,
        archives: &[&Archive],
        limits: JobLimits,
    ) -> Result<Result<Outcome<J::Output>, HelmError>, Failure> {
        let mut lacking: Vec<&Archive> = Vec::new();
        for archive in archives {
            if process.holds(archive) || lacking.iter().any(|a| a.digest == archive.digest) {
                self.stats.cache.hits.fetch_add(1, Relaxed);
            } else {
                self.stats.cache.misses.fetch_add(1, Relaxed);
                lacking.push(archive);
            }
        }
        let request = Request {
            name: J::NAME,
            job,
            charts,
            archives: Vec::from_iter(lacking.iter().map(|a| (&*a.digest, a.bytes.len()))),
            pager,
            limits,
            retained: self.plan.retained / self.plan.workers as u64,
            max_reply: self.plan.messages,
        };
        let mut frame = vec![0; LENGTH_BYTES];
        let written = serde_json::to_writer(&mut frame, &request);
        let Some(frame) = written.ok().and_then(|()| wire::seal(frame)) else {
            let problem = "the chart's path is not UTF-8, or the arguments are too large";
            return Ok(Err(HelmError::InvalidArguments(problem.into())));
        };
        let patience = limits.cpu.saturating_mul(PATIENCE_FACTOR).max(MIN_PATIENCE);
        let outcome = timeout(patience, process.run(frame, &lacking)).await;
        outcome.unwrap_or_else(|_| {
            process.exit = Exit::Stalled;
            Err(Failure::Other(HelmError::WorkerFailed(format!(
                "the work on this chart did not end in {patience:?}; check that the chart's files \
                 can be read, and that the machine is not overloaded"
            ))))
        })
    }

    /// The idle worker that holds most of `archives`, and of those the smallest; or a new one.
    fn take(&self, archives: &[&Archive]) -> Result<Process, HelmError> {
        let cost = |process: &Process| {
            let lacking = archives.iter().filter(|archive| !process.holds(archive));
            (lacking.count(), process.resident)
        };
        loop {
            let mut idle = self.idle.lock();
            let Some(best) = (0..idle.len()).min_by_key(|index| cost(&idle[*index])) else {
                break;
            };
            let mut process = idle.remove(best);
            drop(idle);
            if process.is_alive() {
                return Ok(process);
            }
        }
        let cannot_start = |error| format!("cannot start a worker process: {error}");
        self.start()
            .map_err(|error| HelmError::WorkerFailed(cannot_start(error)))
    }

    fn start(&self) -> std::io::Result<Process> {
        let program = self.executable.lock().path()?;
        Process::start(&program, &self.stats)
    }

    /// Keeps `process` for another job, and ends workers until what they all hold is within bounds.
    fn give_back(&self, mut process: Process, error: Option<&HelmError>) {
        if matches!(error, Some(HelmError::WorkerFailed(_))) {
            process.exit = Exit::Crashed;
            return;
        }
        let mut idle = self.idle.lock();
        let is_alone_too_large = process.resident > self.plan.retained;
        let position = if is_alone_too_large { 0 } else { idle.len() };
        idle.insert(position, process);
        while !idle.is_empty() && self.stats.cache.bytes.load(Relaxed) > self.plan.retained {
            idle.remove(0).exit = Exit::Grown;
        }
    }
}

struct Turn<'a> {
    _rendering: Option<SemaphorePermit<'a>>,
    _running: Option<SemaphorePermit<'a>>,
    full_allowance: Option<SemaphorePermit<'a>>,
}

fn busy() -> HelmError {
    HelmError::Overloaded("the server is busy with other charts; try again shortly".into())
}
