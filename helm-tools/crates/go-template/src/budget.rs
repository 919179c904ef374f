//! What one render may spend. All limits but the deadline are counted, so load cannot move them.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::meter::{self, Reading};
use crate::{Error, ErrorKind, Result};

/// Building or scanning this many bytes counts as one step.
const BYTES_PER_STEP: u64 = 64;
const STEPS_BETWEEN_CLOCK_READS: u64 = 16_384;

/// The ceilings of a [`Budget`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Actions, calls, loop turns and values visited, plus one for every 64 bytes handled.
    pub steps: u64,
    /// Bytes held at one time by values and output.
    pub bytes: usize,
    /// Templates, blocks and parentheses inside one another.
    pub depth: usize,
    /// Maps and lists inside one another, where a function walks them.
    pub nesting: usize,
    /// Key generations and password hashes, weighted by their cost.
    pub keys: u32,
    /// The backstop for work that the counts miss.
    pub time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps: 30_000_000,
            bytes: 128 << 20,
            depth: 20_000,
            nesting: 1_000,
            keys: 150,
            time: Duration::from_secs(30),
        }
    }
}

/// The part of a budget that ran out; see [`Limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Limit {
    Steps,
    Bytes,
    Depth,
    Nesting,
    Keys,
    Time,
    Cancelled,
}

/// The most that was spent of each counted limit; see [`Limits`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Usage {
    pub steps: u64,
    pub bytes: usize,
    pub depth: usize,
    pub nesting: usize,
    pub keys: u32,
}

/// A flag with which another thread stops a render.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Stops every render that was given this flag.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`Cancel::cancel`] was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The account of one render, on the thread that made it.
///
/// Strings, lists and maps are counted as they are built and dropped. A function only has to
/// [`reserve`](Self::reserve) before it builds something much larger than its arguments,
/// [`nest`](Self::nest) when it recurses, and count [`steps`](Self::steps) beyond linear work.
#[derive(Debug)]
pub struct Budget {
    limits: Limits,
    cancel: Cancel,
    started: Instant,
    origin: Reading,
    steps: Cell<u64>,
    next_clock_read: Cell<u64>,
    peak_bytes: Cell<usize>,
    depth: Gauge,
    nesting: Gauge,
    keys: Cell<u32>,
    same_thread: PhantomData<*const ()>,
}

#[derive(Debug, Default)]
struct Gauge {
    now: Cell<usize>,
    peak: Cell<usize>,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(Limits::default(), Cancel::default())
    }
}

impl Budget {
    /// Opens an account, and starts its clock.
    pub fn new(limits: Limits, cancel: Cancel) -> Self {
        Self {
            limits,
            cancel,
            started: Instant::now(),
            origin: meter::read(),
            steps: Cell::new(0),
            next_clock_read: Cell::new(0),
            peak_bytes: Cell::new(0),
            depth: Gauge::default(),
            nesting: Gauge::default(),
            keys: Cell::new(0),
            same_thread: PhantomData,
        }
    }

    /// Charges `count` steps, and checks every limit.
    #[inline]
    pub fn steps(&self, count: usize) -> Result<()> {
        self.steps
            .set(self.steps.get().saturating_add(count as u64));
        self.reserve(0)
    }

    /// Charges for one pass over `bytes` bytes.
    #[inline]
    pub fn scan(&self, bytes: usize) -> Result<()> {
        self.steps(bytes / BYTES_PER_STEP as usize)
    }

    /// Fails unless there is room for `bytes` more. Call it before filling a large buffer, or
    /// with the buffer's length while it grows; the bytes are charged once they become a value.
    #[inline]
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        let now = meter::read();
        let held =
            (now.taken - self.origin.taken).saturating_sub(now.returned - self.origin.returned);
        let held = (held as usize).saturating_add(bytes);
        if held > self.peak_bytes.get() {
            if held > self.limits.bytes {
                return Err(self.exceeded(Limit::Bytes));
            }
            self.peak_bytes.set(held);
        }
        let steps = self.steps_at(now);
        if steps >= self.next_clock_read.get() {
            self.checkpoint(steps)
        } else {
            Ok(())
        }
    }

    /// Runs `work` one level deeper in a map or list, so that a cycle or a very deep value ends
    /// in an error and never overflows the stack. Charges a step.
    pub fn nest<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.descend(&self.nesting, self.limits.nesting, Limit::Nesting, work)
    }

    /// Charges for making a key or hashing a password; a 2048-bit RSA key weighs 1.
    pub fn keys(&self, weight: u32) -> Result<()> {
        self.keys.set(self.keys.get().saturating_add(weight));
        if self.keys.get() > self.limits.keys {
            return Err(self.exceeded(Limit::Keys));
        }
        self.check_clock()
    }

    /// Checks the deadline and the caller's flag now; counting steps does so only now and then.
    pub fn check_clock(&self) -> Result<()> {
        self.checkpoint(self.steps_at(meter::read()))
    }

    /// What has been spent so far.
    pub fn usage(&self) -> Usage {
        Usage {
            steps: self.steps_at(meter::read()),
            bytes: self.peak_bytes.get(),
            depth: self.depth.peak.get(),
            nesting: self.nesting.peak.get(),
            keys: self.keys.get(),
        }
    }

    /// Runs `work` one template, block or parenthesis deeper. Charges a step.
    #[inline]
    pub(crate) fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.descend(&self.depth, self.limits.depth, Limit::Depth, work)
    }

    #[inline]
    fn descend<T, E: From<Error>>(
        &self,
        gauge: &Gauge,
        ceiling: usize,
        limit: Limit,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        self.steps(1)?;
        let level = gauge.now.get() + 1;
        if level > ceiling {
            return Err(self.exceeded(limit).into());
        }
        gauge.now.set(level);
        gauge.peak.set(gauge.peak.get().max(level));
        let result = meter::with_stack(work);
        gauge.now.set(level - 1);
        result
    }

    #[inline]
    fn steps_at(&self, now: Reading) -> u64 {
        self.steps
            .get()
            .saturating_add((now.taken - self.origin.taken) / BYTES_PER_STEP)
    }

    #[cold]
    fn checkpoint(&self, steps: u64) -> Result<()> {
        if steps > self.limits.steps {
            return Err(self.exceeded(Limit::Steps));
        }
        if self.cancel.is_cancelled() {
            return Err(self.exceeded(Limit::Cancelled));
        }
        if self.started.elapsed() > self.limits.time {
            return Err(self.exceeded(Limit::Time));
        }
        self.next_clock_read
            .set((steps + STEPS_BETWEEN_CLOCK_READS).min(self.limits.steps));
        Ok(())
    }

    #[cold]
    fn exceeded(&self, limit: Limit) -> Error {
        let Limits {
            steps,
            bytes,
            depth,
            nesting,
            keys,
            time,
        } = &self.limits;
        let message = match limit {
            Limit::Steps => format!("exceeded the step limit of {steps}; look for a runaway loop"),
            Limit::Bytes => format!(
                "exceeded the memory limit of {} MiB; look for a value or output that keeps growing",
                bytes >> 20
            ),
            Limit::Depth => {
                format!(
                    "exceeded the depth limit of {depth}; look for a template that calls itself"
                )
            }
            Limit::Nesting => format!(
                "exceeded the nesting limit of {nesting} levels; look for a map that contains itself"
            ),
            Limit::Keys => format!(
                "exceeded the key generation limit of {keys}; look for a loop that makes keys or hashes"
            ),
            Limit::Time => format!("exceeded the time limit of {time:?}"),
            Limit::Cancelled => "cancelled by the caller".to_owned(),
        };
        Error::of_kind(ErrorKind::Limit(limit), message)
    }
}
