//! A server's end of the ledger: counting is a lock and an addition, and a thread does the rest.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use opentelemetry::metrics::Counter;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::measure::{Attempt, Clock, Measure, Registration};
use super::report::{self, Policy, Report};
use super::store::{Location, Row, Statement};
use super::tally::Tally;
use super::writer::{Job, Writer};
use crate::protocol::Era;

const MAX_WAITING_JOBS: usize = 64;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(4);

pub(super) struct Ledger {
    tally: Arc<Mutex<Tally>>,
    jobs: SyncSender<Job>,
    clock: Clock,
    pub(super) policy: Policy,
    /// For the last export of metrics, which runs while the ledger closes.
    silence_at_close: OnceLock<i64>,
    closing: AtomicBool,
}

impl Ledger {
    /// Fails if the run cannot be recorded: nothing would then show that it is missing.
    pub(super) fn open(
        location: Location,
        policy: Policy,
        clock: Clock,
        failures: Counter<u64>,
    ) -> Result<Self> {
        let (jobs, inbox) = mpsc::sync_channel(MAX_WAITING_JOBS);
        let (started, start) = mpsc::channel();
        let tally = Arc::default();
        let shared = (Arc::clone(&clock), Arc::clone(&tally));
        std::thread::Builder::new()
            .name("lane-ledger".to_owned())
            .spawn(
                move || match Writer::start(location, shared.0, shared.1, failures) {
                    Ok(writer) => {
                        let _ = started.send(Ok(()));
                        writer.serve(&inbox);
                    }
                    Err(error) => drop(started.send(Err(error))),
                },
            )?;
        start.recv()??;
        Ok(Self {
            tally,
            jobs,
            clock,
            policy,
            silence_at_close: OnceLock::new(),
            closing: AtomicBool::new(false),
        })
    }

    pub(super) fn request(&self, lane: Era, method: &str, client: &str, refused: bool) {
        let day = (self.clock)().day();
        let mut tally = self.tally.lock();
        tally.add(day, Measure::RequestsByMethod(lane), method);
        let by_client = if refused {
            Measure::RefusalsByClient
        } else {
            Measure::RequestsByClient(lane)
        };
        tally.add(day, by_client, client);
    }

    /// For a client's first legacy operation of the day, returns what ends once it is written.
    pub(super) fn operation(
        &self,
        lane: Era,
        method: &str,
        client: &str,
    ) -> Option<oneshot::Receiver<()>> {
        let day = (self.clock)().day();
        let mut tally = self.tally.lock();
        tally.add(day, Measure::OperationsByMethod(lane), method);
        let first = tally.add(day, Measure::OperationsByClient(lane), client);
        (first && lane == Era::Legacy).then(|| {
            let (written, wait) = oneshot::channel();
            if tally.waiting.is_empty() {
                // With the queue full a write is due anyway: every job starts with one.
                let _ = self.jobs.try_send(Job::Hurry);
            }
            tally.waiting.push(written);
            wait
        })
    }

    pub(super) fn registration(&self, mode: Registration, attempt: Option<Attempt>) {
        let day = (self.clock)().day();
        let mut tally = self.tally.lock();
        tally.registration_modes |= mode.bit();
        if let Some(attempt) = attempt {
            tally.add(day, Measure::Registrations(mode), attempt.label());
        }
    }

    /// Blocks.
    pub(super) fn report(&self, policy: Policy) -> Result<Report> {
        report::read(
            &mut |statement| self.query(statement),
            policy,
            (self.clock)(),
        )
    }

    /// Blocks.
    pub(super) fn days_since_legacy_operation(&self) -> Result<i64> {
        let silence =
            report::Silence::read(&mut |statement| self.query(statement), (self.clock)().day());
        silence
            .map(|silence| silence.days)
            .or_else(|error| self.silence_at_close.get().copied().ok_or(error))
    }

    fn query(&self, statement: Statement) -> Result<Vec<Row>> {
        let (answer, rows) = mpsc::channel();
        self.jobs
            .try_send(Job::Read(statement, answer))
            .map_err(|_| anyhow!("the ledger is busy or closed"))?;
        rows.recv_timeout(ANSWER_TIMEOUT)
            .context("the ledger did not answer")?
    }

    pub(super) fn is_closing(&self) -> bool {
        self.closing.load(Ordering::Relaxed)
    }

    /// Writes what is left and marks the run as closed. The first call blocks.
    pub(super) fn close(&self) {
        if self.closing.swap(true, Ordering::Relaxed) {
            return;
        }
        if let Ok(days) = self.days_since_legacy_operation() {
            self.silence_at_close.get_or_init(|| days);
        }
        let (done, closed) = mpsc::channel();
        if self.jobs.send(Job::Close(done)).is_ok() {
            let _ = closed.recv_timeout(ANSWER_TIMEOUT);
        }
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        self.close();
    }
}
