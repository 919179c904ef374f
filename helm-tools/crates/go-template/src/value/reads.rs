//! Records which parts of a data tree a render looked at.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::Str;

/// What was read of one value. The maps in a list share the list's record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    /// The map was consumed with all its keys, as by `range`, printing or marshalling.
    pub whole: bool,
    /// The keys that were asked for, whether or not the map had them, or that lead to a read.
    pub keys: BTreeMap<Str, Reads>,
}

/// Collects [`Reads`]; see [`Map::over`](crate::Map::over).
#[derive(Clone, Default)]
pub struct ReadLog(Rc<Node>);

#[derive(Default)]
struct Node {
    asked: Cell<bool>,
    whole: Cell<bool>,
    children: RefCell<BTreeMap<Str, ReadLog>>,
}

impl ReadLog {
    /// What has been read so far.
    pub fn reads(&self) -> Reads {
        let children = self.0.children.borrow();
        let keys = children.iter().filter_map(|(key, child)| {
            let reads = crate::meter::with_stack(|| child.reads());
            (child.0.asked.get() || reads != Reads::default()).then(|| (key.clone(), reads))
        });
        Reads {
            whole: self.0.whole.get(),
            keys: keys.collect(),
        }
    }

    pub(super) fn child(&self, key: &Str) -> Self {
        let mut children = self.0.children.borrow_mut();
        children.entry(key.clone()).or_default().clone()
    }

    pub(super) fn note_key(&self, key: &Str) {
        self.child(key).0.asked.set(true);
    }

    pub(super) fn note_whole(&self) {
        self.0.whole.set(true);
    }
}
