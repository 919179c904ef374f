//! Measures each call of a tool, prompt or resource.

use std::sync::Arc;
use std::time::Instant;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{BoundCounter, BoundHistogram, Histogram, Meter};
use tracing::Span;

use super::{DURATION_BUCKETS, ERROR_TYPE, Series, Telemetry, record_error};
use crate::Context;
use crate::handler::Kind;

/// Many handlers answer well under the conventions' first bound.
const SHORT_BUCKETS: [f64; 4] = [0.0001, 0.0005, 0.001, 0.005];

/// The span of one handler. The attribute macros expand this, so its name is static.
#[doc(hidden)]
#[macro_export]
macro_rules! __handler_span {
    ($name:literal) => {
        $crate::__private::tracing::info_span!(
            $name,
            "error.type" = $crate::__private::tracing::field::Empty
        )
    };
}

/// What one handler's calls are recorded with.
pub(crate) struct HandlerMeter {
    span_name: String,
    span: Option<fn() -> Span>,
    /// `None` when calls are neither counted nor logged.
    recorder: Option<Arc<Recorder>>,
}

struct Recorder {
    instruments: Option<Instruments>,
    /// The name in the log record. Only tools have one, and only while telemetry is on.
    logged_as: Option<String>,
}

struct Instruments {
    name: KeyValue,
    calls: BoundCounter<u64>,
    errors: BoundCounter<u64>,
    latency: Histogram<f64>,
    successes: std::sync::OnceLock<BoundHistogram<f64>>,
    failures: Series<&'static str, BoundHistogram<f64>>,
}

impl Telemetry {
    /// `span` is the macro's; a handler built at run time has none.
    pub(crate) fn handler(
        &self,
        kind: Kind,
        name: &str,
        span: Option<fn() -> Span>,
    ) -> HandlerMeter {
        let instruments = self
            .active_meter()
            .map(|meter| Instruments::new(meter, kind.as_str(), name));
        let logged_as = (kind == Kind::Tool && self.0.route.exports()).then(|| name.to_owned());
        let recorded = instruments.is_some() || logged_as.is_some();
        HandlerMeter {
            span_name: format!("{}.{name}", kind.as_str()),
            span,
            recorder: recorded.then(|| {
                Arc::new(Recorder {
                    instruments,
                    logged_as,
                })
            }),
        }
    }
}

impl Instruments {
    fn new(meter: &Meter, kind: &str, name: &str) -> Self {
        let name = KeyValue::new(format!("{kind}_name"), name.to_owned());
        let counter = |suffix: &str, description: String| {
            let counter = meter
                .u64_counter(format!("mcp_{kind}.{suffix}"))
                .with_description(description)
                .build();
            let bound = counter.bind(std::slice::from_ref(&name));
            // A series that starts at zero lets `rate` see the first call.
            bound.add(0);
            bound
        };
        Self {
            calls: counter("calls", format!("Finished {kind} calls.")),
            errors: counter("errors", format!("Failed {kind} calls.")),
            latency: meter
                .f64_histogram(format!("mcp_{kind}.latency"))
                .with_unit("s")
                .with_description(format!("Duration of {kind} calls."))
                .with_boundaries([&SHORT_BUCKETS[..], &DURATION_BUCKETS].concat())
                .build(),
            name,
            successes: std::sync::OnceLock::new(),
            failures: Series::default(),
        }
    }

    fn record(&self, seconds: f64, error_type: Option<&'static str>) {
        self.calls.add(1);
        let Some(error_type) = error_type else {
            let bind = || self.latency.bind(std::slice::from_ref(&self.name));
            return self.successes.get_or_init(bind).record(seconds);
        };
        self.errors.add(1);
        self.failures.record(
            error_type,
            |_| {
                self.latency
                    .bind(&[self.name.clone(), KeyValue::new(ERROR_TYPE, error_type)])
            },
            |latency| latency.record(seconds),
        );
    }
}

impl HandlerMeter {
    pub(crate) fn start(&self, cx: &Context) -> Measurement {
        let span = match self.span {
            Some(span) => span(),
            None => tracing::info_span!(
                "handler",
                otel.name = self.span_name,
                "error.type" = tracing::field::Empty
            ),
        };
        let timed = self
            .recorder
            .as_ref()
            .map(|recorder| (Arc::clone(recorder), Instant::now()));
        Measurement {
            span,
            timed,
            unfinished: Some(cx.clone()),
        }
    }
}

/// One call. If it is dropped before it is finished, it records a cancellation.
pub(crate) struct Measurement {
    span: Span,
    timed: Option<(Arc<Recorder>, Instant)>,
    unfinished: Option<Context>,
}

impl Measurement {
    pub(crate) fn span(&self) -> &Span {
        &self.span
    }

    /// `message` is safe for telemetry.
    pub(crate) fn finish(mut self, error_type: Option<&'static str>, message: Option<&str>) {
        self.record(error_type, message);
    }

    fn record(&mut self, error_type: Option<&'static str>, message: Option<&str>) {
        // A round that ends in a question to the user is neither an error nor a finished call.
        if self.unfinished.take().is_none_or(|cx| cx.needs_input()) {
            return;
        }
        if let Some(error_type) = error_type {
            record_error(&self.span, error_type, message.unwrap_or(error_type));
        }
        let Some((recorder, started)) = &self.timed else {
            return;
        };
        let duration = started.elapsed().as_secs_f64();
        if let Some(instruments) = &recorder.instruments {
            instruments.record(duration, error_type);
        }
        if let Some(tool) = recorder.logged_as.as_deref() {
            let _span = self.span.enter();
            tracing::info!(
                "gen_ai.tool.name" = tool,
                duration,
                "error.type" = error_type,
                "tool call"
            );
        }
    }
}

impl Drop for Measurement {
    fn drop(&mut self) {
        self.record(Some("cancelled"), None);
    }
}
