//! The worker's side: runs one job after another, and keeps the charts that it has parsed.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::thread;

use go_template::clip;
use helm_render::chart::{Chart, LoadError, LocalCharts};
use postcard::ser_flavors::Size;
use serde::Serialize;
use serde_json::value::RawValue;

use super::ceiling::{Watchdog, resident_aiming_for};
use super::wire::{self, Finished, LENGTH_BYTES, Outcome, Reply};
use super::{Input, Job, OpenChart};
use crate::HelmError;
use crate::repository::{Archive, LoadedChart, Requirements};

/// The one argument with which this program is a worker.
pub(crate) const ARGUMENT: &str = "--internal-worker";
/// The main thread's stack is as small as 1 MiB on Windows.
const STACK_BYTES: usize = 8 << 20;

static PANIC_LOCATION: OnceLock<String> = OnceLock::new();

type Request<'a> = wire::Request<'a, &'a RawValue, Vec<LoadedChart>>;

pub(crate) struct Registration {
    name: &'static str,
    answer: fn(&mut Worker, &Request<'_>) -> io::Result<()>,
}

inventory::collect!(Registration);

impl Registration {
    pub(crate) const fn of<J: Job>() -> Self {
        Self {
            name: J::NAME,
            answer: Worker::answer::<J>,
        }
    }
}

/// Serves until the server closes standard input, or is gone.
pub(crate) fn serve() -> ExitCode {
    // Started through /proc/self/exe, the process would be listed as "exe".
    #[cfg(target_os = "linux")]
    let _ = std::fs::write("/proc/self/comm", "helm-tools");
    // A panic's message may quote the caller's values; its location does not.
    panic::set_hook(Box::new(|panic| {
        PANIC_LOCATION.get_or_init(|| {
            panic
                .location()
                .map(ToString::to_string)
                .unwrap_or_default()
        });
    }));
    let jobs = thread::Builder::new().stack_size(STACK_BYTES).spawn(run);
    match jobs.map(thread::JoinHandle::join) {
        Ok(Ok(Err(error))) if error.kind() == io::ErrorKind::UnexpectedEof => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

fn run() -> io::Result<()> {
    let heartbeat = |cpu| {
        if send(&Reply::<()>::Heartbeat(cpu), u64::MAX).is_err() {
            std::process::exit(1);
        }
    };
    let mut worker = Worker {
        watchdog: Watchdog::start(|limit| std::process::exit(limit.exit_code()), heartbeat)?,
        charts: HashMap::new(),
        local: LocalCharts::default(),
    };
    loop {
        let mut length = [0; LENGTH_BYTES];
        io::stdin().read_exact(&mut length)?;
        let frame = receive(u32::from_le_bytes(length) as usize)?;
        let request: Request<'_> = serde_json::from_slice(&frame)?;
        let mut registered = inventory::iter::<Registration>();
        let job = registered.find(|job| job.name == request.name);
        (job.ok_or(io::ErrorKind::Unsupported)?.answer)(&mut worker, &request)?;
    }
}

fn receive(length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    io::stdin().read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Sends nothing, and fails with `FileTooLarge`, if the reply is longer than `max_bytes`.
fn send(reply: &impl Serialize, max_bytes: u64) -> io::Result<()> {
    let size = postcard::serialize_with_flavor(reply, Size::default());
    let size = size.map_err(io::Error::other)?;
    if size as u64 > max_bytes {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut frame = Vec::with_capacity(LENGTH_BYTES + size + 1);
    frame.resize(LENGTH_BYTES, 0);
    let mut frame = postcard::to_extend(reply, frame).map_err(io::Error::other)?;
    // Standard output is flushed at a newline, so with one at its end a frame is a single write.
    frame.push(b'\n');
    io::stdout().write_all(&wire::seal(frame).ok_or(io::ErrorKind::FileTooLarge)?)
}

struct Worker {
    watchdog: Watchdog,
    /// By the archive's digest. Nothing is evicted: the server replaces a worker that has grown.
    charts: HashMap<String, Result<Arc<Chart>, LoadError>>,
    local: LocalCharts,
}

impl Worker {
    fn answer<J: Job>(&mut self, request: &Request<'_>) -> io::Result<()> {
        self.watchdog.begin(request.limits);
        let work = AssertUnwindSafe(|| {
            for (digest, length) in &request.archives {
                let chart = Chart::from_archive(&receive(*length)?).map(Arc::new);
                self.charts.insert((*digest).to_owned(), chart);
            }
            io::Result::Ok(self.run::<J>(request))
        });
        let outcome = panic::catch_unwind(work).unwrap_or_else(|_| {
            let location = PANIC_LOCATION.get().map_or("", String::as_str);
            Ok(Err(HelmError::crashed(format_args!(
                "a panic at {location}"
            ))))
        })?;
        let outcome = outcome.map_err(|error| request.pager.error(error));
        let cpu = self.watchdog.end();
        let resident = resident_aiming_for(request.retained);
        let done = |outcome| Reply::Done {
            outcome,
            cpu,
            resident,
        };
        match send(&done(outcome), request.max_reply) {
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                let error = HelmError::TooLarge(format!(
                    "the result is larger than the limit of {} MiB; ask for less, use pages with \
                     -max-result-bytes, or raise -memory-limit",
                    request.max_reply >> 20
                ));
                send(&done(Err(error)), u64::MAX)
            }
            sent => sent,
        }
    }

    fn run<J: Job>(&self, request: &Request<'_>) -> Result<Outcome<J::Output>, HelmError> {
        let charts = request.charts.iter().map(|loaded| self.open(loaded));
        let charts = charts.collect::<Result<Vec<_>, _>>()?;
        if let Some(unmet) = Requirements::of_each(&request.charts, &charts) {
            return Ok(Outcome::Unmet(unmet));
        }
        let job: J = serde_json::from_str(request.job.get())
            .map_err(|error| HelmError::InvalidArguments(error.to_string()))?;
        let with_version = |(chart, loaded): (Arc<Chart>, &LoadedChart)| {
            let version = match loaded.version.as_str() {
                "" => chart.metadata().version.clone(),
                listed => listed.to_owned(),
            };
            OpenChart { chart, version }
        };
        let input = Input {
            charts: Vec::from_iter(charts.into_iter().zip(&request.charts).map(with_version)),
            pager: request.pager,
        };
        let label = |text: fn(&OpenChart) -> &str| {
            clip(input.charts.last().map_or("", text), 256).into_owned()
        };
        Ok(Outcome::Finished(Finished {
            output: job.run(&input)?,
            chart_name: label(OpenChart::name),
            chart_version: label(|chart| &chart.version),
        }))
    }

    fn open(&self, loaded: &LoadedChart) -> Result<Arc<Chart>, HelmError> {
        let unpacked = |archive: &Archive| match &self.charts[&archive.digest] {
            Ok(chart) => Ok(Arc::clone(chart)),
            Err(error) => Err(HelmError::invalid_chart(&archive.origin, error)),
        };
        loaded.open(&unpacked, &self.local)
    }
}
