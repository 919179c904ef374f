//! Records which parts of a data tree a render looked at.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::Str;
use crate::meter::{self, Held};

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
    path: Rc<[Str]>,
    /// The path that was last asked for, anywhere in the tree.
    latest: Rc<RefCell<Rc<[Str]>>>,
    asked: Cell<bool>,
    whole: Cell<bool>,
    children: RefCell<BTreeMap<Str, ReadLog>>,
    _held: Held,
}

impl ReadLog {
    /// What has been read so far.
    pub fn reads(&self) -> Reads {
        let children = self.0.children.borrow();
        let keys = children.iter().filter_map(|(key, child)| {
            let reads = meter::with_stack(|| child.reads());
            (child.0.asked.get() || reads != Reads::default()).then(|| (key.clone(), reads))
        });
        Reads {
            whole: self.0.whole.get(),
            keys: keys.collect(),
        }
    }

    /// The keys that lead to the value that was last asked for.
    pub fn latest(&self) -> Vec<Str> {
        self.0.latest.borrow().to_vec()
    }

    pub(super) fn child(&self, key: &Str) -> Self {
        let mut children = self.0.children.borrow_mut();
        let child = children.entry(key.clone()).or_insert_with(|| {
            let path: Rc<[Str]> = self.0.path.iter().chain([key]).cloned().collect();
            Self(Rc::new(Node {
                _held: Held::new(2 * size_of::<Node>() + size_of_val(&*path)),
                path,
                latest: self.0.latest.clone(),
                asked: Cell::default(),
                whole: Cell::default(),
                children: RefCell::default(),
            }))
        });
        child.clone()
    }

    pub(super) fn note_key(&self, key: &Str) {
        let child = self.child(key);
        child.0.asked.set(true);
        self.0.latest.replace(child.0.path.clone());
    }

    pub(super) fn note_whole(&self) {
        self.0.whole.set(true);
    }
}
