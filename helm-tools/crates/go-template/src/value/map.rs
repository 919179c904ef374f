//! Go's maps: shared, mutable through every alias, and read in key order.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use crate::limits::with_stack;
use crate::{CollectionType, Result, Str, Table, Value};

/// A map's entries, in key order.
pub type Entries = BTreeMap<Str, Value>;

/// A handle to a map with string keys. A clone is the same map.
#[derive(Clone)]
pub struct Map {
    go_type: &'static CollectionType,
    shared: Rc<Shared>,
}

#[derive(Default)]
struct Shared {
    entries: RefCell<Entries>,
    /// Data that stands in for `entries` until they are first needed.
    frozen: RefCell<Option<Arc<Table>>>,
    nil: bool,
    watched: Cell<bool>,
}

impl Map {
    /// `map[string]interface {}`.
    pub const ANY: CollectionType =
        CollectionType::new("map[string]interface {}", CollectionType::ANY_ELEMENT);
    /// `map[string]string`.
    pub const STRINGS: CollectionType = CollectionType::new("map[string]string", "string");

    /// A map of the given type. Collecting an iterator makes a `map[string]interface {}`.
    pub fn new(go_type: &'static CollectionType, entries: Entries) -> Self {
        let mut shared = Shared::default();
        shared.entries = RefCell::new(entries);
        Self {
            go_type,
            shared: Rc::new(shared),
        }
    }

    /// The nil map of the given type, which is empty, marshals as `null` and cannot be written.
    pub fn nil(go_type: &'static CollectionType) -> Self {
        let mut shared = Shared::default();
        shared.nil = true;
        Self {
            go_type,
            shared: Rc::new(shared),
        }
    }

    /// A private copy of `table`, made one level at a time as it is used.
    pub fn over(table: Arc<Table>) -> Self {
        let mut shared = Shared::default();
        shared.frozen = RefCell::new(Some(table));
        Self {
            go_type: &Self::ANY,
            shared: Rc::new(shared),
        }
    }

    /// The same map under another type, as a Go conversion gives.
    #[must_use]
    pub fn with_type(mut self, go_type: &'static CollectionType) -> Self {
        self.go_type = go_type;
        self
    }

    /// The handle's Go type.
    pub fn go_type(&self) -> &'static CollectionType {
        self.go_type
    }

    /// Whether this is a nil map.
    pub fn is_nil(&self) -> bool {
        self.shared.nil
    }

    /// Whether both handles lead to one map.
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.shared, &other.shared)
    }

    /// A number that only the handles of this map have, for as long as one of them lives.
    pub fn id(&self) -> usize {
        Rc::as_ptr(&self.shared).addr()
    }

    /// Whether it was made by [`Map::over`], and nothing has looked inside it since.
    pub fn is_untouched(&self) -> bool {
        self.shared.frozen.borrow().is_some()
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        match &*self.shared.frozen.borrow() {
            Some(table) => table.len(),
            None => self.shared.entries.borrow().len(),
        }
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value under `key`.
    #[inline]
    pub fn get(&self, key: &Str) -> Option<Value> {
        self.thawed().borrow().get(key).cloned()
    }

    /// Borrows the entries. No map may be written meanwhile, since it could be this one:
    /// a function that writes takes [`Map::to_vec`].
    pub fn entries(&self) -> Ref<'_, Entries> {
        self.thawed().borrow()
    }

    /// The entries as they are now.
    pub fn to_vec(&self) -> Vec<(Str, Value)> {
        self.entries()
            .iter()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    /// Sets `key`, for every holder of the map. Fails on a nil map.
    pub fn insert(&self, key: Str, value: Value) -> Result<()> {
        if self.shared.nil {
            return Err("assignment to entry in nil map".into());
        }
        if matches!(value, Value::Map(_) | Value::List(_)) && !self.shared.watched.replace(true) {
            watch(&self.shared);
        }
        self.thawed().borrow_mut().insert(key, value);
        Ok(())
    }

    /// Removes `key`, for every holder of the map.
    pub fn remove(&self, key: &Str) -> Option<Value> {
        self.thawed().borrow_mut().remove(key)
    }

    /// The data that the map still equals, if nothing has looked inside it.
    pub fn frozen(&self) -> Option<Arc<Table>> {
        self.shared.frozen.borrow().clone()
    }

    #[inline]
    pub(super) fn thawed(&self) -> &RefCell<Entries> {
        if let Some(table) = self.shared.frozen.take() {
            self.thaw(&table);
        }
        &self.shared.entries
    }

    fn thaw(&self, table: &Table) {
        let entries = table.iter().map(|(key, data)| (key.clone(), data.into()));
        self.shared.entries.replace(entries.collect());
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::new(&Self::ANY, Entries::new())
    }
}

impl<K: Into<Str>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut entries = Entries::new();
        entries.extend(
            pairs
                .into_iter()
                .map(|(key, value)| (key.into(), value.into())),
        );
        Self::new(&Self::ANY, entries)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !self.entries.get_mut().is_empty() {
            with_stack(|| self.entries.get_mut().clear());
        }
    }
}

thread_local! {
    /// The maps that were given a map or a list after they were made; every cycle has one.
    static WATCHED: RefCell<Option<Vec<Weak<Shared>>>> = const { RefCell::new(None) };
}

fn watch(map: &Rc<Shared>) {
    WATCHED.with_borrow_mut(|watched| {
        if let Some(watched) = watched {
            if watched.len() == watched.capacity() {
                watched.retain(|map| map.strong_count() > 0);
                watched.reserve(watched.len());
            }
            watched.push(Rc::downgrade(map));
        }
    });
}

/// Frees maps that contain themselves: when dropped, it empties every map that this thread gave
/// a map or a list while it lived. Hold one for as long as a render's values are in use.
pub struct CycleGuard {
    outer: Option<Vec<Weak<Shared>>>,
}

impl Default for CycleGuard {
    fn default() -> Self {
        Self {
            outer: WATCHED.replace(Some(Vec::new())),
        }
    }
}

impl Drop for CycleGuard {
    fn drop(&mut self) {
        let watched = WATCHED.replace(self.outer.take());
        for map in watched.iter().flatten().filter_map(Weak::upgrade) {
            drop(map.entries.take());
        }
    }
}
