//! The one path by which any handler runs: arguments, span, timing, timeout and panics.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::value::RawValue;
use tracing::{Instrument, Span};

use super::completion::{Completer, Completers};
use super::on_error::Reporter;
use super::signature::{Argument, Arguments, Signature};
use super::{DefinitionError, Failure, HandlerInfo, HandlerKind, Input};
use crate::Context;
use crate::telemetry::{HandlerMeter, Telemetry};

/// A call under way.
pub(super) type Running<T> = BoxFuture<'static, Result<T, Failure>>;

type Start<T> = dyn Fn(Context, &mut Arguments) -> Result<Running<T>, Failure> + Send + Sync;

/// What tools, prompts and resources have in common, before they are mounted.
pub struct Parts<T> {
    pub(super) common: Common,
    start: Box<Start<T>>,
}

/// The parts that do not depend on the type of the result.
pub(super) struct Common {
    pub(super) info: HandlerInfo,
    pub(super) timeout: Option<Duration>,
    pub(super) signature: Signature,
    /// `None` where the name is known only at run time.
    span: Option<fn() -> Span>,
}

impl Common {
    pub(super) fn prefix(&mut self, prefix: &str) {
        self.info.name.insert_str(0, prefix);
        self.span = None;
    }
}

impl<T: 'static> Parts<T> {
    /// Gathers what a macro generated.
    pub fn new<F>(
        kind: HandlerKind,
        name: impl Into<String>,
        description: impl Into<String>,
        span: Option<fn() -> Span>,
        signature: Signature,
        start: F,
    ) -> Self
    where
        F: Fn(Context, &mut Arguments) -> Result<Running<T>, Failure> + Send + Sync + 'static,
    {
        Self {
            common: Common {
                info: HandlerInfo::new(kind, name.into(), description.into()),
                timeout: None,
                signature,
                span,
            },
            start: Box::new(start),
        }
    }

    /// For a closure whose arguments are the fields of `A`.
    pub(super) fn from_closure<A: Argument, F: Future + Send + 'static>(
        kind: HandlerKind,
        name: impl Into<String>,
        description: impl Into<String>,
        run: impl Fn(Context, A) -> F + Send + Sync + 'static,
        into_output: IntoOutput<F, T>,
    ) -> Self {
        let mut signature = Signature::default();
        let fields = signature.flattened::<A>();
        let run = move |cx, arguments: &mut Arguments| Ok(run(cx, fields.read(arguments)?));
        Self::new(
            kind,
            name,
            description,
            None,
            signature,
            starting(run, into_output),
        )
    }

    /// Sets the function that suggests values for `argument`.
    pub(super) fn complete(&mut self, argument: impl Into<String>, completer: Completer) {
        self.common.signature.complete(argument.into(), completer);
    }

    pub(super) fn mount(
        self,
        telemetry: &Telemetry,
    ) -> Result<(HandlerInfo, Wrapper<T>), DefinitionError> {
        let Common {
            info,
            timeout,
            mut signature,
            span,
        } = self.common;
        let HandlerInfo { kind, name, .. } = &info;
        info.check()?;
        let written = std::mem::take(&mut signature.completers);
        let input = signature.into_input().map_err(|why| info.refuse(why))?;
        let wrapper = Wrapper {
            completers: Completers::new(&input, written),
            input,
            name: name.clone(),
            meter: telemetry.handler(kind.as_str(), name, span, *kind == HandlerKind::Tool),
            timeout,
            start: self.start,
        };
        Ok((info, wrapper))
    }
}

type IntoOutput<F, T> = fn(<F as Future>::Output, &Reporter) -> Result<T, Failure>;

/// Makes of a closure what a macro generates for a function.
pub(super) fn starting<T: 'static, F: Future + Send + 'static>(
    run: impl Fn(Context, &mut Arguments) -> Result<F, Failure>,
    into_output: IntoOutput<F, T>,
) -> impl Fn(Context, &mut Arguments) -> Result<Running<T>, Failure> {
    move |cx, arguments| {
        let reporter = arguments.reporter();
        let running = run(cx, arguments)?;
        Ok(running
            .map(move |output| into_output(output, &reporter))
            .boxed())
    }
}

/// Gives a handler type the setters that all three share.
macro_rules! shared_setters {
    () => {
        /// The name that clients use.
        pub fn name(&self) -> &str {
            &self.parts.common.info.name
        }

        /// Sets a name for people to read.
        pub fn title(mut self, title: impl Into<String>) -> Self {
            self.parts.common.info.title = Some(title.into());
            self
        }

        /// Adds an icon, by its `https:` or `data:` URI.
        pub fn icon(mut self, uri: impl Into<String>) -> Self {
            let icon = super::info::Icon { src: uri.into() };
            self.parts.common.info.icons.push(icon);
            self
        }

        /// Refuses an authenticated caller that lacks any of these scopes. The local user, on stdio
        /// and in `call`, has them all.
        pub fn scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
            let needed = &mut self.parts.common.info.scopes;
            needed.extend(scopes.into_iter().map(Into::into));
            self
        }

        /// Adds an entry to the `_meta` of its definition, and of a resource's contents.
        pub fn meta(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
            self.parts.common.info.meta.insert(key.into(), value.into());
            self
        }

        /// What the macros' `meta` option calls.
        #[doc(hidden)]
        pub fn meta_object(mut self, meta: serde_json::Value) -> Self {
            let common = &mut self.parts.common;
            match meta {
                serde_json::Value::Object(entries) => common.info.meta.extend(entries),
                _ => common.signature.problem = Some("its `meta` must be a JSON object".into()),
            }
            self
        }

        /// Fails a call that takes longer than `limit`, with the `error.type` `timeout`.
        pub fn timeout(mut self, limit: std::time::Duration) -> Self {
            self.parts.common.timeout = Some(limit);
            self
        }
    };
}
pub(super) use shared_setters;

/// A mounted handler's function, with its instruments.
pub(super) struct Wrapper<T> {
    pub(super) input: Input,
    pub(super) completers: Completers,
    name: String,
    meter: HandlerMeter,
    timeout: Option<Duration>,
    start: Box<Start<T>>,
}

impl<T: Send + 'static> Wrapper<T> {
    /// Runs the handler. `reports_error` spots a failure that it gave as an ordinary result.
    ///
    /// The measurement records when it is dropped, so an abandoned call counts too.
    pub(super) async fn call(
        &self,
        cx: &Context,
        arguments: Option<&RawValue>,
        reports_error: fn(&T) -> bool,
    ) -> Result<T, Failure> {
        let span = self.meter.span();
        let measured = async {
            // A round that ends in a question to the user is neither an error nor a finished call.
            let measurement = self.meter.start(&span, || cx.needs_input());
            let run = async { self.start(cx, arguments)?.await };
            let outcome = AssertUnwindSafe(run).catch_unwind().await;
            let outcome = outcome.unwrap_or_else(|_| Err(Failure::panicked()));
            match &outcome {
                Ok(output) => {
                    measurement.finish(reports_error(output).then_some("tool_error"), None)
                }
                Err(failure) => {
                    if let Some(error) = &failure.causes {
                        tracing::error!(
                            handler = self.name,
                            "error.type" = failure.label,
                            error,
                            "a handler failed"
                        );
                    }
                    measurement.finish(Some(failure.label), failure.telemetry_message.as_deref());
                }
            }
            outcome
        };
        measured.instrument(span.clone()).await
    }

    /// Counts and traces a call that the server refused before it could start.
    pub(super) fn record_refusal(&self, error_type: &'static str) {
        let span = self.meter.span();
        span.in_scope(|| {
            self.meter
                .start(&span, || false)
                .finish(Some(error_type), None)
        });
    }

    fn start(&self, cx: &Context, arguments: Option<&RawValue>) -> Result<Running<T>, Failure> {
        let mut arguments = Arguments(self.input.read(arguments)?, Reporter::new(cx, &self.name));
        let running = (self.start)(cx.clone(), &mut arguments)?;
        let Some(limit) = self.timeout else {
            return Ok(running);
        };
        let cx = cx.clone();
        Ok(Box::pin(async move {
            tokio::time::timeout(limit, running)
                .await
                .unwrap_or_else(|_| {
                    cx.abandon();
                    Err(Failure::timeout(limit))
                })
        }))
    }
}

/// Boxes an async function's call. The compiler quotes this name where a future is not `Send`.
pub fn drop_non_send_values_before_await<T>(
    call: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Running<T> {
    Box::pin(call)
}

/// Runs a sync function's call on the blocking pool, inside the handler's span.
/// The thread keeps the context, and so the call's slot, even after the caller has gone.
pub fn blocking<T: Send + 'static>(
    cx: Context,
    call: impl FnOnce(Context) -> Result<T, Failure> + Send + 'static,
) -> Running<T> {
    Box::pin(async move {
        let span = Span::current();
        let subscriber = tracing::dispatcher::get_default(Clone::clone);
        let in_span = move || span.in_scope(|| call(cx));
        let traced = move || tracing::dispatcher::with_default(&subscriber, in_span);
        tokio::task::spawn_blocking(traced)
            .await
            .unwrap_or_else(|_| Err(Failure::panicked()))
    })
}
