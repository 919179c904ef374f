//! Writes `tracing` events to stderr, one JSON object a line, and to the server's log exporter.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;
use std::{fmt, io};

use opentelemetry::Context;
use opentelemetry::logs::{AnyValue, LogRecord, Logger, Severity};
use opentelemetry::trace::{SpanContext, TraceContextExt};
use tracing::field::{Field, Visit};
use tracing::{Dispatch, Event, Level, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::fmt::format::{DefaultFields, JsonFields};

use super::destination::Destination;
use super::redact::redact;

/// Bytes kept of one value: a client can put megabytes in a name that is then logged.
const MAX_VALUE_BYTES: usize = 4096;

pub(super) struct LogLayer {
    pub(super) prints: AtomicBool,
}

impl<S: Subscriber> Layer<S> for LogLayer {
    /// Leaves the printing to a `fmt` layer, which can be found by the types of its parts.
    fn on_register_dispatch(&self, subscriber: &Dispatch) {
        fn writes_to<W: 'static>(subscriber: &Dispatch, _: W) -> bool {
            subscriber.is::<W>()
        }
        if subscriber.is::<DefaultFields>()
            || subscriber.is::<JsonFields>()
            || subscriber.is::<fn() -> io::Stdout>()
            || writes_to(subscriber, io::stdout)
            || writes_to(subscriber, io::stderr)
        {
            self.prints.store(false, Ordering::Relaxed);
        }
    }

    fn on_event(&self, event: &Event<'_>, _: tracing_subscriber::layer::Context<'_, S>) {
        let record = Record::new(event);
        let cx = Context::current();
        if self.prints.load(Ordering::Relaxed) {
            super::stderr::write(&record.to_line(cx.span().span_context()));
        }
        // Exporting an exporter's own warning could cause another, without end.
        if !record.metadata.target().starts_with("opentelemetry") {
            Destination::of(&cx, |destination| {
                if let Some(exporter) =
                    destination.and_then(|destination| destination.logs.as_ref())
                {
                    exporter.export(record);
                }
            });
        }
    }
}

pub(super) struct Record {
    metadata: &'static Metadata<'static>,
    time: SystemTime,
    message: String,
    fields: Vec<(&'static str, AnyValue)>,
}

impl Record {
    fn new(event: &Event<'_>) -> Self {
        let mut record = Self {
            metadata: event.metadata(),
            time: SystemTime::now(),
            message: String::new(),
            fields: Vec::new(),
        };
        event.record(&mut record);
        record
    }

    fn severity(&self) -> (Severity, &'static str) {
        match *self.metadata.level() {
            Level::TRACE => (Severity::Trace, "trace"),
            Level::DEBUG => (Severity::Debug, "debug"),
            Level::INFO => (Severity::Info, "info"),
            Level::WARN => (Severity::Warn, "warn"),
            Level::ERROR => (Severity::Error, "error"),
        }
    }

    /// JSON escapes line ends and terminal codes, so no value can forge a line.
    fn to_line(&self, span: &SpanContext) -> Vec<u8> {
        let mut line = Line(Vec::with_capacity(320));
        let since_epoch = self.time.duration_since(SystemTime::UNIX_EPOCH);
        line.push("level", self.severity().1);
        line.push("ts", &since_epoch.unwrap_or_default().as_secs_f64());
        line.push("logger", self.metadata.target());
        line.push("msg", &self.message);
        for (name, value) in &self.fields {
            match value {
                AnyValue::Int(number) => line.push(name, number),
                AnyValue::Double(number) => line.push(name, number),
                AnyValue::Boolean(flag) => line.push(name, flag),
                AnyValue::String(text) => line.push(name, text.as_str()),
                _ => {}
            }
        }
        if span.is_valid() {
            line.push("trace_id", &format_args!("{}", span.trace_id()));
            line.push("span_id", &format_args!("{}", span.span_id()));
        }
        line.0.extend_from_slice(b"}\n");
        line.0
    }
}

struct Line(Vec<u8>);

impl Line {
    fn push(&mut self, name: &str, value: &(impl serde::Serialize + ?Sized)) {
        self.0.push(if self.0.is_empty() { b'{' } else { b',' });
        // Writing a scalar into memory cannot fail.
        let _ = serde_json::to_writer(&mut self.0, name);
        self.0.push(b':');
        let _ = serde_json::to_writer(&mut self.0, value);
    }
}

impl Visit for Record {
    fn record_str(&mut self, field: &Field, value: &str) {
        let text = redact(value);
        let text = text[..text.floor_char_boundary(MAX_VALUE_BYTES)].to_owned();
        match field.name() {
            "message" => self.message = text,
            name => self.fields.push((name, text.into())),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match i64::try_from(value) {
            Ok(value) => self.record_i64(field, value),
            Err(_) => self.record_debug(field, &value),
        }
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.fields.push((field.name(), value.into()));
    }
}

/// An OpenTelemetry logger of any type.
pub(super) trait Exporter: Send + Sync {
    fn export(&self, record: Record);
}

impl<L: Logger + Send + Sync> Exporter for L {
    /// The logger takes the trace and span ids from the current context.
    fn export(&self, record: Record) {
        let mut exported = self.create_log_record();
        exported.set_target(record.metadata.target());
        exported.set_timestamp(record.time);
        exported.set_observed_timestamp(record.time);
        exported.set_severity_number(record.severity().0);
        exported.set_severity_text(record.metadata.level().as_str());
        exported.set_body(record.message.into());
        exported.add_attributes(record.fields);
        self.emit(exported);
    }
}
