//! Measures each call of a tool, prompt or resource.

use tracing::Span;

use super::Telemetry;
use crate::Context;
use crate::handler::Kind;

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

/// One handler's instruments, bound ahead.
pub(crate) struct HandlerMeter {
    span_name: String,
    span: Option<fn() -> Span>,
}

impl Telemetry {
    /// `span` is the macro's; a handler built at run time has none.
    pub(crate) fn handler(
        &self,
        kind: Kind,
        name: &str,
        span: Option<fn() -> Span>,
    ) -> HandlerMeter {
        HandlerMeter {
            span_name: format!("{}.{name}", kind.as_str()),
            span,
        }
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
        Measurement {
            span,
            cx: cx.clone(),
            error_type: Some("cancelled"),
        }
    }
}

/// One call. It records when dropped; unless finished first, as cancelled.
pub(crate) struct Measurement {
    span: Span,
    cx: Context,
    error_type: Option<&'static str>,
}

impl Measurement {
    pub(crate) fn span(&self) -> &Span {
        &self.span
    }

    /// `message` is safe for telemetry.
    pub(crate) fn finish(mut self, error_type: Option<&'static str>, _message: Option<&str>) {
        self.error_type = error_type;
    }
}

impl Drop for Measurement {
    fn drop(&mut self) {
        if !self.cx.needs_input() {
            self.span.record("error.type", self.error_type);
        }
    }
}
