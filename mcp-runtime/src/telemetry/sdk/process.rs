//! Metrics of the process and of the tokio runtime, read when they are collected.

use std::sync::Arc;
use std::time::{Duration, Instant};

use opentelemetry::metrics::Meter;
use parking_lot::Mutex;
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::runtime::{Handle, RuntimeMetrics};

type Reading<T> = fn(&T) -> Option<f64>;

/// Name, unit, description and reading.
type Gauge<T> = (&'static str, &'static str, &'static str, Reading<T>);

const PROCESS_GAUGES: [Gauge<Process>; 3] = [
    (
        "process.memory.usage",
        "By",
        "Physical memory in use.",
        |process| Some(process.memory() as f64),
    ),
    (
        "process.memory.virtual",
        "By",
        "Virtual memory in use.",
        |process| Some(process.virtual_memory() as f64),
    ),
    (
        "process.open_file_descriptors",
        "{file_descriptor}",
        "Open files and sockets.",
        |process| Some(process.open_files()? as f64),
    ),
];

const TOKIO_GAUGES: [Gauge<RuntimeMetrics>; 3] = [
    ("tokio.workers", "{thread}", "Worker threads.", |tokio| {
        Some(tokio.num_workers() as f64)
    }),
    (
        "tokio.tasks.alive",
        "{task}",
        "Tasks that have not ended.",
        |tokio| Some(tokio.num_alive_tasks() as f64),
    ),
    (
        "tokio.global_queue.depth",
        "{task}",
        "Tasks waiting in the global queue.",
        |tokio| Some(tokio.global_queue_depth() as f64),
    ),
];

pub(in crate::telemetry) fn observe_process(meter: &Meter) {
    let started = Instant::now();
    let uptime = move || Some(started.elapsed().as_secs_f64());
    gauge(
        meter,
        "process.uptime",
        "s",
        "Time since the server started.",
        uptime,
    );

    let system = Arc::new(Mutex::new(None));
    for (name, unit, description, reading) in PROCESS_GAUGES {
        let system = Arc::clone(&system);
        gauge(meter, name, unit, description, move || {
            read_process(&system, reading)
        });
    }
    seconds_counter(meter, "process.cpu.time", "CPU time used.", move || {
        read_process(&system, |process| {
            Some(process.accumulated_cpu_time() as f64 / 1e3)
        })
    });

    let Ok(runtime) = Handle::try_current() else {
        return;
    };
    for (name, unit, description, reading) in TOKIO_GAUGES {
        let tokio = runtime.metrics();
        gauge(meter, name, unit, description, move || reading(&tokio));
    }
    let tokio = runtime.metrics();
    seconds_counter(
        meter,
        "tokio.workers.busy_time",
        "Time that workers spent busy.",
        move || {
            let busy =
                (0..tokio.num_workers()).map(|worker| tokio.worker_total_busy_duration(worker));
            Some(busy.sum::<Duration>().as_secs_f64())
        },
    );
}

fn read_process(system: &Mutex<Option<System>>, reading: Reading<Process>) -> Option<f64> {
    let pid = sysinfo::get_current_pid().ok()?;
    let mut system = system.lock();
    if system.is_none() {
        *system = System::new().ok();
    }
    let system = system.as_mut()?;
    let wanted = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_memory()
        .with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    reading(system.process(pid)?)
}

fn gauge(
    meter: &Meter,
    name: &'static str,
    unit: &'static str,
    description: &'static str,
    read: impl Fn() -> Option<f64> + Send + Sync + 'static,
) {
    meter
        .f64_observable_gauge(name)
        .with_unit(unit)
        .with_description(description)
        .with_callback(move |gauge| {
            read()
                .into_iter()
                .for_each(|value| gauge.observe(value, &[]))
        })
        .build();
}

fn seconds_counter(
    meter: &Meter,
    name: &'static str,
    description: &'static str,
    read: impl Fn() -> Option<f64> + Send + Sync + 'static,
) {
    meter
        .f64_observable_counter(name)
        .with_unit("s")
        .with_description(description)
        .with_callback(move |sum| read().into_iter().for_each(|value| sum.observe(value, &[])))
        .build();
}
