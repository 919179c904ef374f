//! Spans, metrics and logs.

mod handler;

pub(crate) use handler::HandlerMeter;

/// One server's instruments.
#[derive(Clone, Default)]
pub(crate) struct Telemetry {}
