//! Writes log lines to standard error on a thread of its own, so that a reader who stops holds up
//! nothing. Lines that do not fit in the queue are dropped and counted.

use std::collections::VecDeque;
use std::io::Write;
use std::time::{Duration, Instant};

use opentelemetry::metrics::Meter;
use parking_lot::{Condvar, Mutex, MutexGuard};

const MAX_QUEUED_BYTES: usize = 2 << 20;
/// A flush gives up once the oldest line has waited this long.
const FLUSH_TIME: Duration = Duration::from_secs(1);
/// A pipe takes this much in one piece (`PIPE_BUF`), so no other process's output can split a line.
const BATCH_BYTES: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };
/// The pause after a write. Waking the thread for each line would cost more than the line does.
const GATHER_TIME: Duration = Duration::from_millis(2);

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    batches: VecDeque::new(),
    bytes: 0,
    writing: None,
    dropped: 0,
    has_thread: false,
});
static FILLED: Condvar = Condvar::new();
static FLUSHING: Condvar = Condvar::new();
static EMPTIED: Condvar = Condvar::new();

struct Queue {
    batches: VecDeque<Batch>,
    bytes: usize,
    /// When the batch that is being written was queued.
    writing: Option<Instant>,
    dropped: u64,
    has_thread: bool,
}

/// Whole lines, for one write.
struct Batch {
    queued: Instant,
    text: Vec<u8>,
    lines: u64,
}

pub(super) fn write(line: &[u8]) {
    let mut queue = QUEUE.lock();
    if !queue.has_thread {
        let thread = std::thread::Builder::new().name("log".to_owned());
        queue.has_thread = thread.spawn(serve).is_ok();
    }
    if queue.bytes + line.len() > MAX_QUEUED_BYTES {
        queue.dropped += 1;
        return;
    }
    queue.bytes += line.len();
    match queue.batches.back_mut() {
        Some(last) if last.text.len() + line.len() <= BATCH_BYTES => {
            last.text.extend_from_slice(line);
            last.lines += 1;
        }
        _ => queue.batches.push_back(Batch {
            queued: Instant::now(),
            text: line.to_vec(),
            lines: 1,
        }),
    }
    FILLED.notify_one();
}

fn serve() {
    let mut reported = 0;
    let mut queue = QUEUE.lock();
    loop {
        if let Some(batch) = queue.batches.pop_front() {
            queue.bytes -= batch.text.len();
            queue.writing = Some(batch.queued);
            let write = || std::io::stderr().write_all(&batch.text);
            if MutexGuard::unlocked(&mut queue, write).is_err() {
                // Reporting these would only fail in turn.
                queue.dropped += batch.lines;
                reported += batch.lines;
            }
        } else if queue.dropped > reported {
            let dropped = queue.dropped - reported;
            reported = queue.dropped;
            MutexGuard::unlocked(&mut queue, || {
                tracing::warn!(
                    dropped,
                    "log records were dropped, as standard error was not read"
                );
            });
        } else if queue.writing.take().is_some() {
            EMPTIED.notify_all();
            FLUSHING.wait_for(&mut queue, GATHER_TIME);
        } else {
            FILLED.wait(&mut queue);
        }
    }
}

/// Waits for the queued lines, for at most a second.
pub(crate) fn flush() {
    let mut queue = QUEUE.lock();
    let oldest = queue
        .writing
        .or(queue.batches.front().map(|batch| batch.queued));
    if let Some(oldest) = oldest {
        FLUSHING.notify_one();
        EMPTIED.wait_until(&mut queue, oldest + FLUSH_TIME);
    }
}

/// Flushes the log when dropped.
#[must_use]
pub(crate) struct FlushGuard;

impl Drop for FlushGuard {
    fn drop(&mut self) {
        flush();
    }
}

pub(super) fn observe_drops(meter: &Meter) {
    meter
        .u64_observable_counter("mcp.log.dropped_records")
        .with_description("Log records that could not be written to standard error.")
        .with_callback(|count| {
            // The SDK may log while it observes, which needs the lock.
            let dropped = QUEUE.lock().dropped;
            count.observe(dropped, &[]);
        })
        .build();
}
