//! Keeps downloads in memory and on disk. Concurrent callers share a load, and an expired entry
//! stands in for an upstream that is down.

mod disk;

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use lru::LruCache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

pub(super) use self::disk::Disk;
use super::Progress;
use super::budget::Budget;
use crate::HelmError;
use crate::blocking::off_reactor;

/// After a failure that took this long, the upstream is left alone for three times as long.
const SLOW_FAILURE: Duration = Duration::from_secs(5);
/// An entry with a short life is confirmed often. Its file is rewritten for that only this often.
const REWRITE_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    #[serde(skip)]
    pub(super) body: Bytes,
    /// The digest of what the upstream sent, where it is needed.
    pub(super) digest: String,
    /// The request header that asks whether it has changed.
    pub(super) condition: Option<(String, String)>,
    /// Whether its key includes its digest, so that it cannot go out of date.
    pub(super) immutable: bool,
    /// When the upstream last sent or confirmed it.
    pub(super) checked: SystemTime,
    written: SystemTime,
    /// Why it could not be checked, and until when no new attempt is made.
    #[serde(skip)]
    outage: Option<Arc<(HelmError, Instant)>>,
}

impl Entry {
    pub(super) fn new(body: Bytes) -> Self {
        let now = SystemTime::now();
        Self {
            body,
            digest: String::new(),
            condition: None,
            immutable: false,
            checked: now,
            written: now,
            outage: None,
        }
    }

    pub(super) fn immutable(body: Bytes) -> Self {
        Self {
            immutable: true,
            ..Self::new(body)
        }
    }

    /// A date in the future counts as expired.
    fn is_fresh(&self, max_age: Duration) -> bool {
        self.immutable || self.checked.elapsed().is_ok_and(|age| age < max_age)
    }

    fn is_resting(&self) -> bool {
        self.outage
            .as_ref()
            .is_some_and(|outage| Instant::now() < outage.1)
    }
}

/// What a load found.
pub(super) enum Fetched {
    New(Entry),
    /// The expired entry is still right.
    Unchanged,
}

pub(super) struct Query<'a> {
    /// Includes the login, so that no caller without it gets the entry.
    pub(super) key: String,
    pub(super) max_age: Duration,
    /// What the entry is called in a note about its age.
    pub(super) subject: &'a (dyn Display + Sync),
    pub(super) progress: &'a Progress,
}

/// What a cache has done and holds, for metrics.
#[derive(Debug, Default)]
pub(crate) struct CacheStats {
    /// Look-ups that needed no request of their own.
    pub(crate) hits: AtomicU64,
    pub(crate) misses: AtomicU64,
    pub(crate) revalidations: AtomicU64,
    pub(crate) entries: AtomicU64,
    pub(crate) bytes: AtomicU64,
}

type Load = Arc<OnceCell<Result<Entry, HelmError>>>;

pub(super) struct Cache {
    max_entries: u64,
    max_bytes: u64,
    budget: Arc<Budget>,
    disk: Option<Arc<Disk>>,
    /// Never held across a load.
    state: Mutex<State>,
    pub(super) stats: Arc<CacheStats>,
}

struct State {
    entries: LruCache<String, Entry>,
    bytes: u64,
    loading: HashMap<String, Load>,
}

fn size(key: &str, entry: &Entry) -> u64 {
    let condition = entry.condition.as_ref().map_or(0, |(_, value)| value.len());
    (size_of::<(String, Entry)>() + key.len() + entry.body.len() + entry.digest.len() + condition)
        as u64
}

impl Cache {
    pub(super) fn new(
        max_entries: u64,
        max_bytes: u64,
        budget: &Arc<Budget>,
        disk: Option<Arc<Disk>>,
    ) -> Self {
        let state = State {
            entries: LruCache::unbounded(),
            bytes: 0,
            loading: HashMap::new(),
        };
        Self {
            max_entries,
            max_bytes,
            budget: Arc::clone(budget),
            disk,
            state: Mutex::new(state),
            stats: Arc::default(),
        }
    }

    /// Returns a fresh entry, or runs `load` with the expired one, if any.
    ///
    /// Callers who arrive meanwhile get the same outcome, a failure included. The load runs in its
    /// caller's task, so it stops when that caller cancels, and the next caller starts its own.
    pub(super) async fn get<F>(
        &self,
        query: Query<'_>,
        load: impl FnOnce(Option<Entry>) -> F,
    ) -> Result<Entry, HelmError>
    where
        F: Future<Output = Result<Fetched, HelmError>>,
    {
        let key = query.key.as_str();
        let mut counter = &self.stats.hits;
        let in_memory = self.state.lock().entries.get(key).cloned();
        let outcome = match in_memory {
            Some(entry) if entry.is_fresh(query.max_age) => Ok(Entry {
                outage: None,
                ..entry
            }),
            Some(entry) if entry.is_resting() => Ok(entry),
            _ => {
                // Declared first, so that it runs after this caller's handle is gone.
                let _cleanup = ForgetIfAbandoned { cache: self, key };
                let shared =
                    Arc::clone(self.state.lock().loading.entry(key.to_owned()).or_default());
                let run = || async {
                    let outcome = Box::pin(self.refresh(&query, load, &mut counter)).await;
                    self.state.lock().loading.remove(key);
                    outcome
                };
                let outcome = self
                    .budget
                    .holding(&query.progress.held, shared.get_or_init(run))
                    .await;
                outcome.cloned().flatten()
            }
        };
        counter.fetch_add(1, Ordering::Relaxed);
        let entry = outcome?;
        query
            .progress
            .held
            .fetch_add(entry.body.len(), Ordering::Relaxed);
        if let Some((error, _)) = entry.outage.as_deref() {
            let age = entry.checked.elapsed().unwrap_or_default();
            query.progress.note_stale(query.subject, age, error);
        }
        Ok(entry)
    }

    async fn refresh<'a, F>(
        &'a self,
        query: &Query<'_>,
        load: impl FnOnce(Option<Entry>) -> F,
        counter: &mut &'a AtomicU64,
    ) -> Result<Entry, HelmError>
    where
        F: Future<Output = Result<Fetched, HelmError>>,
    {
        let key = query.key.as_str();
        let mut known = self.state.lock().entries.get(key).cloned();
        if known.is_none() {
            known = self
                .on_disk(key, |disk, key| disk.read(key))
                .await
                .flatten();
        }
        if let Some(fresh) = known.take_if(|entry| entry.is_fresh(query.max_age)) {
            self.store(key, Some(&fresh));
            return Ok(fresh);
        }
        *counter = &self.stats.misses;
        let started = Instant::now();
        match (load(known.clone()).await, known) {
            (Ok(Fetched::New(entry)), _) => Ok(self.put(key, entry).await),
            (Ok(Fetched::Unchanged), Some(mut entry)) => {
                *counter = &self.stats.revalidations;
                entry.checked = SystemTime::now();
                entry.outage = None;
                if query.max_age < REWRITE_INTERVAL
                    && entry
                        .written
                        .elapsed()
                        .is_ok_and(|age| age < REWRITE_INTERVAL)
                {
                    self.store(key, Some(&entry));
                    return Ok(entry);
                }
                Ok(self.put(key, entry).await)
            }
            (Ok(Fetched::Unchanged), None) => Err(HelmError::BadReply(format!(
                "{} answered HTTP 304 to a request with no condition",
                query.subject
            ))),
            (Err(error), Some(mut entry)) if is_outage(&error) => {
                let rest = Some(started.elapsed()).filter(|took| *took > SLOW_FAILURE);
                entry.outage = Some(Arc::new((
                    error,
                    Instant::now() + 3 * rest.unwrap_or_default(),
                )));
                self.store(key, Some(&entry));
                Ok(entry)
            }
            // What was withdrawn or is now refused must not come back in a later outage.
            (Err(error), Some(_)) if is_withdrawn(&error) => {
                self.store(key, None);
                self.on_disk(key, |disk, key| disk.remove(key)).await;
                Err(error)
            }
            (Err(error), _) => Err(error),
        }
    }

    /// Keeps an entry in memory and on disk.
    pub(super) async fn put(&self, key: &str, mut entry: Entry) -> Entry {
        entry.written = entry.checked;
        self.store(key, Some(&entry));
        let copy = entry.clone();
        let written = self.on_disk(key, move |disk, key| disk.write(key, &copy));
        if let Some(Err(error)) = written.await {
            static WARNED: std::sync::Once = std::sync::Once::new();
            WARNED.call_once(|| tracing::warn!(%error, "cannot write to the cache on disk"));
        }
        entry
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(&Disk, &str) -> T + Send + 'static,
    ) -> Option<T> {
        let disk = Arc::clone(self.disk.as_ref()?);
        let key = key.to_owned();
        Some(off_reactor(move || work(&disk, &key)).await)
    }

    /// Replaces or removes an entry in memory.
    fn store(&self, key: &str, entry: Option<&Entry>) {
        let mut state = self.state.lock();
        if let Some(old) = state.entries.pop(key) {
            state.bytes -= size(key, &old);
        }
        if let Some(entry) = entry.filter(|entry| size(key, entry) <= self.max_bytes) {
            state.bytes += size(key, entry);
            state.entries.put(key.to_owned(), entry.clone());
        }
        while (state.bytes > self.max_bytes || state.entries.len() as u64 > self.max_entries)
            && let Some((key, oldest)) = state.entries.pop_lru()
        {
            state.bytes -= size(&key, &oldest);
        }
        let count = state.entries.len() as u64;
        self.stats.entries.store(count, Ordering::Relaxed);
        self.stats.bytes.store(state.bytes, Ordering::Relaxed);
    }
}

/// Whether the upstream gave no verdict on what was asked.
pub(super) fn is_outage(error: &HelmError) -> bool {
    use HelmError::{BadReply, RateLimited, Unreachable, UpstreamTimeout};
    matches!(
        error,
        Unreachable(_) | UpstreamTimeout(_) | RateLimited(_) | BadReply(_)
    )
}

fn is_withdrawn(error: &HelmError) -> bool {
    use HelmError::{NotARepository, NotFound, Unauthorized};
    matches!(error, NotFound(_) | NotARepository(_) | Unauthorized(_))
}

/// Removes a load whose callers have all cancelled.
struct ForgetIfAbandoned<'a> {
    cache: &'a Cache,
    key: &'a str,
}

impl Drop for ForgetIfAbandoned<'_> {
    fn drop(&mut self) {
        let loading = &mut self.cache.state.lock().loading;
        if loading
            .get(self.key)
            .is_some_and(|load| Arc::strong_count(load) == 1)
        {
            loading.remove(self.key);
        }
    }
}

#[cfg(test)]
mod tests;
