//! The little that one process must remember between a client's messages: which of its requests
//! run, which questions it owes an answer, and what a legacy client asked to hear.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::{Caller, Context};
use crate::protocol::{LogLevel, RpcError, parameter};

/// A legacy client need not say that it has gone, so the least recently active are forgotten.
const MAX_SESSIONS_WITH_WISHES: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
pub(super) const MAX_SUBSCRIPTIONS: usize = 1024;

/// A connection or legacy session: the space in which request ids are unique. The caller is part
/// of it, so that knowing a session's id gives no power over another caller's requests.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    pub(super) nonce: u128,
    pub(super) caller: Option<Caller>,
}

type ClientResponse = Result<Value, String>;

pub(super) struct Sessions {
    running: Mutex<HashMap<(Scope, Box<str>), Context>>,
    questions: Mutex<HashMap<(Scope, u64), oneshot::Sender<ClientResponse>>>,
    wishes: Mutex<LruCache<Scope, Wishes>>,
    hasher: RandomState,
}

#[derive(Default)]
struct Wishes {
    log_level: Option<LogLevel>,
    /// Hashes of URIs, whose length the client chooses.
    subscriptions: HashSet<u64>,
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
            hasher: RandomState::new(),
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
        let subscriptions = &mut wishes
            .get_or_insert_mut(scope, Wishes::default)
            .subscriptions;
        if subscriptions.len() >= MAX_SUBSCRIPTIONS {
            return Err(too_many_subscriptions());
        }
        subscriptions.insert(self.hasher.hash_one(uri));
        Ok(())
    }

    pub(super) fn unsubscribe(&self, scope: &Scope, uri: &str) {
        if let Some(wishes) = self.wishes.lock().get_mut(scope) {
            wishes.subscriptions.remove(&self.hasher.hash_one(uri));
        }
    }

    pub(super) fn is_subscribed(&self, scope: &Scope, uri: &str) -> bool {
        let hash = self.hasher.hash_one(uri);
        let mut wishes = self.wishes.lock();
        wishes
            .get(scope)
            .is_some_and(|wishes| wishes.subscriptions.contains(&hash))
    }

    pub(super) fn forget(&self, scope: &Scope) {
        self.wishes.lock().pop(scope);
    }
}

pub(super) fn too_many_subscriptions() -> RpcError {
    RpcError::invalid_params(format!(
        "a client can subscribe to at most {MAX_SUBSCRIPTIONS} resources"
    ))
}

fn running_key(cx: &Context) -> Option<(Scope, Box<str>)> {
    Some((cx.0.request.scope.clone()?, cx.id().get().into()))
}
