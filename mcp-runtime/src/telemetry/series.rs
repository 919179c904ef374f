//! Instruments bound to their attributes once, so that recording builds none.

use std::hash::Hash;

use foldhash::HashMap;
use parking_lot::RwLock;

/// Bound instruments by a small key. Keys must come from a set that no client can grow.
pub(crate) struct Series<K, B>(RwLock<HashMap<K, B>>);

impl<K, B> Default for Series<K, B> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Hash + Eq, B> Series<K, B> {
    /// Calls `record` on the instrument for `key`, which `bind` makes on first use.
    pub(crate) fn record(&self, key: K, bind: impl FnOnce(&K) -> B, record: impl FnOnce(&B)) {
        if let Some(bound) = self.0.read().get(&key) {
            return record(bound);
        }
        record(self.0.write().entry(key).or_insert_with_key(bind));
    }
}
