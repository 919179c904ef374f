//! The `helm.*` spans and the `mcp_helm.*` metrics.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use mcp_runtime::ErrorType;
use mcp_runtime::telemetry::{DURATION_BUCKETS, KeyValue, Meter, record_error};
use opentelemetry::metrics::Histogram;
use tracing::{Instrument, Span};

use crate::HelmError;
use crate::repository::{CacheStats, Source};
use crate::worker::WorkerStats;

pub(crate) const CHART_NAME: &str = "mcp_helm.helm.chart.name";
pub(crate) const CHART_VERSION: &str = "mcp_helm.helm.chart.version";
pub(crate) const RECURSIVE: &str = "mcp_helm.helm.recursive";
pub(crate) const REPOSITORY_TYPE: &str = "mcp_helm.helm.repository.type";
pub(crate) const REPOSITORY_URL: &str = "mcp_helm.helm.repository.url";

/// A span for work done by the server at `$url`.
macro_rules! client_span {
    ($name:literal, $url:expr, $($fields:tt)*) => {
        tracing::info_span!(
            $name,
            otel.kind = "client",
            "server.address" = $url.host_str().map(|host| host.trim_matches(['[', ']'])),
            "server.port" = $url.port_or_known_default().map(i64::from),
            $($fields)*
        )
    };
}
pub(crate) use client_span;

/// What a tool asks of a repository: the span `helm.NAME`, and a point in the duration histogram.
pub(crate) struct HelmOperation {
    pub(crate) name: &'static str,
    pub(crate) span: fn() -> Span,
}

/// Declares an [`HelmOperation`], with the attributes that its work will [`record`].
macro_rules! operation {
    ($name:literal $(, $attribute:expr)*) => {
        $crate::telemetry::HelmOperation {
            name: $name,
            span: || {
                tracing::info_span!(
                    concat!("helm.", $name),
                    { $crate::telemetry::REPOSITORY_URL } = tracing::field::Empty,
                    { $crate::telemetry::REPOSITORY_TYPE } = tracing::field::Empty,
                    { $crate::telemetry::CHART_NAME } = tracing::field::Empty,
                    { $crate::telemetry::CHART_VERSION } = tracing::field::Empty,
                    $({ $attribute } = tracing::field::Empty,)*
                )
            },
        }
    };
}
pub(crate) use operation;

/// Sets an attribute of the operation in progress.
pub(crate) fn record(attribute: &str, value: impl tracing::Value) {
    Span::current().record(attribute, value);
}

/// Records `count` as an `i64`, because exporters turn an unsigned number into text.
pub(crate) fn record_count(attribute: &str, count: usize) {
    record(attribute, i64::try_from(count).unwrap_or(i64::MAX));
}

pub(crate) fn record_failure(span: &Span, error: &HelmError) {
    let label = error.error_type();
    record_error(
        span,
        label,
        error.telemetry_message().as_deref().unwrap_or(label),
    );
}

/// Runs `work` inside `span`, and marks the span if it fails.
pub(crate) async fn traced<T>(
    span: Span,
    work: impl Future<Output = Result<T, HelmError>>,
) -> Result<T, HelmError> {
    work.instrument(span.clone())
        .await
        .inspect_err(|error| record_failure(&span, error))
}

pub(crate) struct Metrics {
    duration: Histogram<f64>,
}

impl Metrics {
    pub(crate) fn new(
        meter: &Meter,
        caches: [(&'static str, Arc<CacheStats>); 2],
        workers: &Arc<WorkerStats>,
    ) -> Self {
        observe_workers(meter, workers);
        let caches = [&caches[..], &[("worker", Arc::clone(&workers.cache))]].concat();
        let gauge = |name, unit, description, read: fn(&CacheStats) -> u64| {
            let caches = caches.clone();
            let gauge = meter
                .u64_observable_gauge(name)
                .with_unit(unit)
                .with_description(description);
            gauge
                .with_callback(move |observer| {
                    for (cache, stats) in &caches {
                        observer.observe(read(stats), &[KeyValue::new("cache", *cache)]);
                    }
                })
                .build()
        };
        gauge(
            "mcp_helm.cache.size",
            "By",
            "Memory that a cache retains.",
            |stats| stats.bytes.load(Relaxed),
        );
        gauge(
            "mcp_helm.cache.entries",
            "{entry}",
            "Entries in a cache.",
            |stats| stats.entries.load(Relaxed),
        );
        meter
            .u64_observable_counter("mcp_helm.cache.requests")
            .with_unit("{request}")
            .with_description("Cache look-ups, by result.")
            .with_callback(move |observer| {
                for (cache, stats) in &caches {
                    for (result, count) in [
                        ("hit", &stats.hits),
                        ("miss", &stats.misses),
                        ("revalidated", &stats.revalidations),
                    ] {
                        observer.observe(
                            count.load(Relaxed),
                            &[
                                KeyValue::new("cache", *cache),
                                KeyValue::new("result", result),
                            ],
                        );
                    }
                }
            })
            .build();
        let duration = meter
            .f64_histogram("mcp_helm.helm.operation.duration")
            .with_unit("s")
            .with_description("Duration of Helm operations.")
            .with_boundaries(DURATION_BUCKETS.to_vec())
            .build();
        Self { duration }
    }

    /// Runs `work` as an operation on `source`.
    pub(crate) async fn observe<T>(
        &self,
        operation: HelmOperation,
        source: &Source<'_>,
        work: impl Future<Output = Result<T, HelmError>>,
    ) -> Result<T, HelmError> {
        let span = (operation.span)();
        span.record(REPOSITORY_URL, tracing::field::display(source.location));
        span.record(REPOSITORY_TYPE, source.location.kind());
        let mut guard = OperationGuard {
            metrics: self,
            name: operation.name,
            source,
            span,
            started: Instant::now(),
            ended: None,
        };
        let outcome = traced(guard.span.clone(), work).await;
        guard.ended = Some(outcome.as_ref().map(drop).map_err(ErrorType::error_type));
        outcome
    }
}

fn observe_workers(meter: &Meter, workers: &Arc<WorkerStats>) {
    let gauge = |name, unit, description, read: fn(&WorkerStats) -> u64| {
        let workers = Arc::clone(workers);
        meter
            .u64_observable_gauge(name)
            .with_unit(unit)
            .with_description(description)
            .with_callback(move |observer| observer.observe(read(&workers), &[]))
            .build()
    };
    gauge(
        "mcp_helm.worker.processes",
        "{process}",
        "Worker processes.",
        |stats| stats.processes.load(Relaxed),
    );
    gauge(
        "mcp_helm.worker.waiting",
        "{job}",
        "Jobs that wait for a worker.",
        |stats| stats.waiting.load(Relaxed),
    );
    let stats = Arc::clone(workers);
    meter
        .f64_observable_counter("mcp_helm.worker.cpu.time")
        .with_unit("s")
        .with_description("CPU time of jobs.")
        .with_callback(move |observer| {
            observer.observe(stats.cpu_nanos.load(Relaxed) as f64 / 1e9, &[])
        })
        .build();
    let stats = Arc::clone(workers);
    meter
        .u64_observable_counter("mcp_helm.worker.exits")
        .with_unit("{process}")
        .with_description("Workers that ended, by reason.")
        .with_callback(move |observer| {
            for (reason, count) in stats.exits() {
                observer.observe(count, &[KeyValue::new("reason", reason)]);
            }
        })
        .build();
}

/// Records on drop, so that a cancelled operation counts too.
struct OperationGuard<'a, 's> {
    metrics: &'a Metrics,
    name: &'static str,
    source: &'a Source<'s>,
    span: Span,
    started: Instant,
    ended: Option<Result<(), &'static str>>,
}

impl Drop for OperationGuard<'_, '_> {
    fn drop(&mut self) {
        let failure = match self.ended {
            Some(outcome) => outcome.err(),
            None if std::thread::panicking() => Some("_OTHER"),
            None => Some("cancelled"),
        };
        if let (None, Some(label)) = (self.ended, failure) {
            record_error(&self.span, label, label);
        }
        self.span.record(
            CHART_NAME,
            Some(self.source.name()).filter(|name| !name.is_empty()),
        );
        let mut attributes = vec![
            KeyValue::new("mcp_helm.helm.operation", self.name),
            KeyValue::new(REPOSITORY_TYPE, self.source.location.kind()),
        ];
        attributes.extend(failure.map(|label| KeyValue::new("error.type", label)));
        self.metrics
            .duration
            .record(self.started.elapsed().as_secs_f64(), &attributes);
    }
}
