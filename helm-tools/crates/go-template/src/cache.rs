//! Results that are kept for as long as what they were worked out from.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};

use foldhash::HashMap;

/// A value for each shared `K`, by its identity. It keeps no `K` alive.
///
/// ```
/// use std::sync::Arc;
/// use go_template::WeakCache;
///
/// static LENGTHS: WeakCache<String, usize> = WeakCache::new();
/// let text = Arc::new("four".to_owned());
/// assert_eq!(LENGTHS.get_or(&text, || text.len()), 4);
/// assert_eq!(LENGTHS.get_or(&text, || unreachable!()), 4);
///
/// let mut text = text;
/// Arc::make_mut(&mut text).push('!');
/// assert_eq!(LENGTHS.get_or(&text, || text.len()), 5);
/// ```
pub struct WeakCache<K, V>(LazyLock<Mutex<Entries<K, V>>>);

struct Entries<K, V> {
    /// The weak handle keeps the address from being used again, and the `K` from changing in place.
    by_address: HashMap<usize, (Weak<K>, V)>,
    /// The size at which dead entries are next dropped.
    limit: usize,
}

impl<K, V: Clone> WeakCache<K, V> {
    /// An empty cache, for a `static`.
    #[expect(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(LazyLock::new(|| {
            Mutex::new(Entries {
                by_address: HashMap::default(),
                limit: 0,
            })
        }))
    }

    /// The value for `key`, which `make` gives the first time.
    pub fn get_or(&self, key: &Arc<K>, make: impl FnOnce() -> V) -> V {
        self.get(key).unwrap_or_else(|| self.insert(key, make()))
    }

    /// The value for `key`, if it has one.
    pub fn get(&self, key: &Arc<K>) -> Option<V> {
        let entries = self.lock();
        let (_, value) = entries.by_address.get(&Arc::as_ptr(key).addr())?;
        Some(value.clone())
    }

    /// Sets the value for `key`, and returns it.
    pub fn insert(&self, key: &Arc<K>, value: V) -> V {
        let Entries { by_address, limit } = &mut *self.lock();
        if by_address.len() >= *limit {
            by_address.retain(|_, (key, _)| key.strong_count() > 0);
            *limit = by_address.len() + by_address.len() / 2;
        }
        let entry = (Arc::downgrade(key), value.clone());
        by_address.insert(Arc::as_ptr(key).addr(), entry);
        value
    }

    fn lock(&self) -> MutexGuard<'_, Entries<K, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_of_dead_keys_do_not_pile_up() {
        let cache = WeakCache::new();
        let value = Arc::new(());
        let live = Vec::from_iter((0..10).map(Arc::new));
        for key in live.iter().cloned().chain((0..1000).map(Arc::new)) {
            cache.insert(&key, value.clone());
        }
        assert!(live.iter().all(|key| cache.get(key).is_some()));
        assert!(Arc::strong_count(&value) <= 2 * live.len());
    }
}
