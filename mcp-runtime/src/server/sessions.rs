//! The little that one process must remember between a client's messages: which of its requests
//! run, which questions it owes an answer, and what a legacy client asked to hear.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use foldhash::HashMap;
use lru::LruCache;
use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::{Caller, Context};
use crate::protocol::{LogLevel, RpcError, parameter};

/// A legacy client need not say that it has gone, so the least recently active are forgotten.
const MAX_SESSIONS_WITH_WISHES: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
const MAX_SUBSCRIPTIONS: usize = 1024;
const MAX_SUBSCRIBED_BYTES: usize = 128 << 10;

/// A connection or legacy session: the space in which request ids are unique. The caller is part
/// of it, so that knowing a session's id gives no power over another caller's requests.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    pub(super) nonce: u128,
    pub(super) caller: Option<Caller>,
}

/// The resources to which a client subscribes.
pub(super) type Uris = BTreeSet<Arc<str>>;

type ClientResponse = Result<Value, String>;

pub(super) struct Sessions {
    running: Mutex<HashMap<(Scope, Box<str>), Context>>,
    questions: Mutex<HashMap<(Scope, u64), oneshot::Sender<ClientResponse>>>,
    wishes: Mutex<LruCache<Scope, Wishes>>,
}

#[derive(Default)]
struct Wishes {
    log_level: Option<LogLevel>,
    subscriptions: Uris,
}

/// A request of the server's that waits for its response.
pub(super) struct Awaited<'a> {
    sessions: &'a Sessions,
    key: (Scope, u64),
    pub(super) response: oneshot::Receiver<ClientResponse>,
}

impl Awaited<'_> {
    pub(super) fn id(&self) -> u64 {
        self.key.1
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.sessions.questions.lock().remove(&self.key);
    }
}

impl Sessions {
    pub(super) fn new() -> Self {
        Self {
            running: Mutex::default(),
            questions: Mutex::default(),
            wishes: Mutex::new(LruCache::sparse(MAX_SESSIONS_WITH_WISHES)),
        }
    }

    pub(super) fn list(&self, cx: &Context) {
        if let Some(key) = running_key(cx) {
            self.running.lock().insert(key, cx.clone());
        }
    }

    pub(super) fn unlist(&self, cx: &Context) {
        let Some(key) = running_key(cx) else { return };
        let mut running = self.running.lock();
        // A client that reused the id has put another request in this one's place.
        if running
            .get(&key)
            .is_some_and(|listed| Arc::ptr_eq(&listed.0, &cx.0))
        {
            running.remove(&key);
        }
    }

    pub(super) fn cancel(&self, scope: Scope, id: &RawValue) {
        let cx = self.running.lock().remove(&(scope, id.get().into()));
        if let Some(cx) = cx {
            cx.withdraw();
        }
    }

    pub(super) fn await_response(&self, scope: Scope) -> Awaited<'_> {
        // Random, so that a response which reaches the wrong replica answers nothing there.
        // JavaScript clients hold 53 bits.
        let key = (scope, rand::random::<u64>() >> 11);
        let (sender, response) = oneshot::channel();
        self.questions.lock().insert(key.clone(), sender);
        Awaited {
            sessions: self,
            key,
            response,
        }
    }

    pub(super) fn respond(
        &self,
        scope: Scope,
        id: &RawValue,
        result: Result<&RawValue, &RawValue>,
    ) {
        let waiting = |id| self.questions.lock().remove(&(scope, id));
        let Some(sender) = id.get().parse().ok().and_then(waiting) else {
            return;
        };
        let response = match result {
            Ok(result) => parameter("result", Some(result)),
            Err(error) => Err(parameter("error", Some(error)).unwrap_or_else(|unread| unread)),
        };
        // The request may have been cancelled a moment ago.
        let _ = sender.send(response.map_err(|error| error.message));
    }

    pub(super) fn set_log_level(&self, scope: Scope, level: LogLevel) {
        let mut wishes = self.wishes.lock();
        wishes.get_or_insert_mut(scope, Wishes::default).log_level = Some(level);
    }

    pub(super) fn log_level(&self, scope: &Scope) -> Option<LogLevel> {
        self.wishes.lock().get(scope)?.log_level
    }

    pub(super) fn subscribe(&self, scope: Scope, uri: &str) -> Result<(), RpcError> {
        let mut wishes = self.wishes.lock();
        let uris = &mut wishes
            .get_or_insert_mut(scope, Wishes::default)
            .subscriptions;
        uris.insert(uri.into());
        check_size(uris).inspect_err(|_| _ = uris.remove(uri))
    }

    /// Reads or shortens a session's subscriptions, if it has made any.
    pub(super) fn with_subscriptions<T>(
        &self,
        scope: &Scope,
        act: impl FnOnce(&mut Uris) -> T,
    ) -> Option<T> {
        Some(act(&mut self.wishes.lock().get_mut(scope)?.subscriptions))
    }

    pub(super) fn forget(&self, scope: &Scope) {
        self.wishes.lock().pop(scope);
    }
}

pub(super) fn check_size(uris: &Uris) -> Result<(), RpcError> {
    let bytes: usize = uris.iter().map(|uri| uri.len()).sum();
    if uris.len() <= MAX_SUBSCRIPTIONS && bytes <= MAX_SUBSCRIBED_BYTES {
        return Ok(());
    }
    Err(RpcError::invalid_params(format!(
        "a client can subscribe to at most {MAX_SUBSCRIPTIONS} resources, in {} KiB of URIs",
        MAX_SUBSCRIBED_BYTES >> 10
    )))
}

fn running_key(cx: &Context) -> Option<(Scope, Box<str>)> {
    Some((cx.0.request.scope.clone()?, cx.id().get().into()))
}
