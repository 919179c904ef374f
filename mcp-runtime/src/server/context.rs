//! What a handler knows about the request that it serves, and its line back to the client.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use parking_lot::Mutex;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::{Notify, OwnedSemaphorePermit};

use super::Share;
use super::ask::Interview;
use super::sessions::Scope;
use crate::handler::{State, States};
use crate::protocol::{Capabilities, Capability, Era, LogLevel, frame};

/// Progress and log messages that may wait for a client which is not reading.
const MAX_WAITING_MESSAGES: usize = 256;

/// The request that a handler serves: its caller, progress, cancellation and questions.
///
/// A handler gets one by taking `&Context`. A clone is cheap, and keeps the request's place among
/// the calls in flight until it is dropped. [`Context::default`] belongs to no request, for unit
/// tests that call a handler directly.
///
/// ```
/// use mcp_runtime::{Context, mcp_tool};
///
/// /// Counts the words of each page.
/// #[mcp_tool]
/// fn count_words(cx: &Context, pages: Vec<String>) -> usize {
///     let mut words = 0;
///     for (done, page) in pages.iter().enumerate().take_while(|_| !cx.is_cancelled()) {
///         cx.progress(done as f64, Some(pages.len() as f64), None);
///         words += page.split_whitespace().count();
///     }
///     words
/// }
///
/// assert_eq!(count_words(&Context::default(), vec!["a b".into(), "c".into()]), 3);
/// ```
#[derive(Clone, Default)]
pub struct Context(pub(super) Arc<Shared>);

#[derive(Default)]
pub(super) struct Shared {
    pub(super) request: Particulars,
    cancelled: AtomicBool,
    on_cancel: Notify,
    pub(super) mailbox: Mutex<Mailbox>,
}

/// What is settled when a request arrives.
#[derive(Default)]
pub(super) struct Particulars {
    pub(super) states: Option<Arc<States>>,
    pub(super) id: Option<Box<RawValue>>,
    pub(super) era: Option<Era>,
    pub(super) scope: Option<Scope>,
    pub(super) caller: Option<Caller>,
    pub(super) capabilities: Capabilities,
    pub(super) may_ask: bool,
    pub(super) progress_token: Option<Box<RawValue>>,
    pub(super) log_level: Option<LogLevel>,
    /// Held here so that blocking work which outlives its request still counts against the limit.
    pub(super) _slot: Option<OwnedSemaphorePermit>,
    pub(super) _share: Share,
}

/// What passes between a handler and the task that talks to its client.
#[derive(Default)]
pub(super) struct Mailbox {
    pub(super) messages: VecDeque<Vec<u8>>,
    pub(super) reader: Option<Waker>,
    /// The client wants to hear no more of this request.
    pub(super) withdrawn: bool,
    pub(super) interview: Interview,
    last_progress: Option<f64>,
}

impl Mailbox {
    pub(super) fn wake(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    fn post(&mut self, message: Vec<u8>) {
        self.messages.push_back(message);
        self.wake();
    }

    fn post_or_displace(&mut self, message: Vec<u8>) {
        if self.messages.len() >= MAX_WAITING_MESSAGES {
            self.messages.pop_front();
        }
        self.post(message);
    }
}

/// Who an authenticated request came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller(Arc<str>);

impl Caller {
    /// A caller whose name is the same on every request and every replica.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self(name.into())
    }

    /// The name that authentication gave it.
    pub fn name(&self) -> &str {
        &self.0
    }
}

impl Context {
    pub(super) fn new(request: Particulars) -> Self {
        Self(Arc::new(Shared {
            request,
            ..Shared::default()
        }))
    }

    /// The server's state of type `S`, if it has one.
    pub fn state<S: State>(&self) -> Option<&S> {
        self.0.request.states.as_ref()?.get()
    }

    /// Who sent the request; `None` where nothing authenticates, as on stdio.
    pub fn caller(&self) -> Option<&Caller> {
        self.0.request.caller.as_ref()
    }

    /// The era in which the client made the request.
    pub fn era(&self) -> Era {
        self.0.request.era.unwrap_or(Era::Modern)
    }

    /// Whether the client declared a capability. Asking without it fails the request.
    pub fn client_supports(&self, capability: Capability) -> bool {
        self.0.request.capabilities.contains(capability)
    }

    /// Tells the client how far the work is, if it asked to know.
    ///
    /// The protocol has progress only rise, so a value not above the last is left out.
    pub fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        let Some(token) = &self.0.request.progress_token else {
            return;
        };
        let mut mailbox = self.0.mailbox.lock();
        if !done.is_finite() || mailbox.last_progress.is_some_and(|last| done <= last) {
            return;
        }
        mailbox.last_progress = Some(done);
        let mut params = json!({"progressToken": token, "progress": done});
        if let Some(total) = total.filter(|total| total.is_finite()) {
            params["total"] = total.into();
        }
        if let Some(message) = message {
            params["message"] = message.into();
        }
        mailbox.post_or_displace(frame::notification("notifications/progress", &params));
    }

    /// Sends the client a log message, if the server has
    /// [`client_logging`](crate::ServerBuilder::client_logging) and the client wants this level.
    ///
    /// The protocol deprecates this; `tracing` is the way to log.
    pub fn log(&self, level: LogLevel, message: &str) {
        if self.0.request.log_level.is_some_and(|least| level >= least) {
            let params = json!({"level": level, "data": message});
            let message = frame::notification("notifications/message", &params);
            self.0.mailbox.lock().post_or_displace(message);
        }
    }

    /// Whether the result is no longer wanted: the client cancelled or left, or time ran out.
    ///
    /// An async handler is simply dropped at that point. Blocking work should check this.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::Acquire)
    }

    /// Waits until [`is_cancelled`](Self::is_cancelled), for tasks that a handler spawns.
    pub async fn cancelled(&self) {
        let notified = self.0.on_cancel.notified();
        if !self.is_cancelled() {
            notified.await;
        }
    }

    /// Tells the handler to stop. The request may still be answered, as after a timeout.
    pub(crate) fn abandon(&self) {
        self.0.cancelled.store(true, Ordering::Release);
        self.0.on_cancel.notify_waiters();
    }

    /// Ends the request with no reply.
    pub(super) fn withdraw(&self) {
        self.abandon();
        let mut mailbox = self.0.mailbox.lock();
        mailbox.withdrawn = true;
        mailbox.wake();
    }

    /// Sends a message that must not be lost.
    pub(super) fn send(&self, message: Vec<u8>) {
        self.0.mailbox.lock().post(message);
    }

    pub(super) fn id(&self) -> &RawValue {
        self.0.request.id.as_deref().unwrap_or(RawValue::NULL)
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Context")
            .field("id", &self.id())
            .field("caller", &self.caller())
            .finish_non_exhaustive()
    }
}
