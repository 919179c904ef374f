//! Tells a caller how its downloads are going.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Also the quiet time at the start, so that a quick download reports nothing.
const INTERVAL: Duration = Duration::from_millis(250);

type Report = dyn Fn(u64, Option<u64>, &str) + Send + Sync;

/// Counts the bytes of all the downloads of one call, so that the figure only ever grows.
pub(crate) struct Progress {
    report: Box<Report>,
    /// The bytes so far, and when they were last reported.
    state: Mutex<(u64, Instant)>,
}

impl Progress {
    /// `report` gets the bytes received, the bytes expected if known, and both as a sentence.
    pub(crate) fn new(report: impl Fn(u64, Option<u64>, &str) + Send + Sync + 'static) -> Self {
        Self {
            report: Box::new(report),
            state: Mutex::new((0, Instant::now())),
        }
    }

    pub(super) fn advance(&self, bytes: u64, remaining: Option<u64>) {
        let (received, reported) = &mut *self.state.lock();
        *received += bytes;
        if bytes == 0 || reported.elapsed() < INTERVAL {
            return;
        }
        *reported = Instant::now();
        let total = remaining.map(|remaining| received.saturating_add(remaining));
        let of_total = total
            .map(|total| format!(" of {}", total.div_ceil(1000)))
            .unwrap_or_default();
        (self.report)(
            *received,
            total,
            &format!("downloaded {}{of_total} kB", received.div_ceil(1000)),
        );
    }
}
