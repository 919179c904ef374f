//! Which files of a traced render other values leave as they were.

use foldhash::{HashMap, HashSet};
use go_template::{Data, Table, Tag};

use super::{CallKind, Node, Trace, VALUES};
use crate::values::Step;

/// How a node's value differs with the other values.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Difference {
    #[default]
    None,
    /// It is a map with the same keys, so a file may pass through it to what is the same.
    Inside,
    Whole,
}

impl Difference {
    fn between(old: Option<&Data>, new: Option<&Data>) -> Self {
        match (old, new) {
            _ if old == new => Self::None,
            (Some(Data::Map(old)), Some(Data::Map(new))) if old.keys().eq(new.keys()) => {
                Self::Inside
            }
            _ => Self::Whole,
        }
    }
}

impl Trace {
    /// The files that use nothing which differs with `values` in place of [`Trace::values`], each
    /// with whether it must run all the same. This holds until another file changes a shared map.
    ///
    /// A trace misses a few influences, such as a subchart's definition that replaces another, so
    /// what matters needs a whole render to confirm it.
    pub(crate) fn unchanged_files(&self, values: &Table) -> HashMap<&[u8], bool> {
        let mut unchanged = HashMap::default();
        if self.is_cut_short {
            return unchanged;
        }
        let differences = self.differences(values);
        let differs = |tag: &Tag| differences[*tag as usize] != Difference::None;
        let uses_a_difference = |node: &Node| match node {
            Node::Call {
                kind, arguments, ..
            } => *kind != CallKind::Test && arguments.iter().any(differs),
            Node::Output(output) => (output.pieces.iter())
                .filter_map(|piece| piece.value)
                .any(|tag| differs(&tag)),
            _ => false,
        };
        let reads = self.reads.iter();
        let changed = reads.filter(|(_, place)| differences[*place as usize] == Difference::Whole);
        let changed = HashSet::from_iter(changed.map(|(file, _)| file));
        // A file's nodes follow its own.
        let ends = self.files.iter().skip(1).map(|tag| *tag as usize);
        for (file, end) in self.files.iter().zip(ends.chain([self.nodes.len()])) {
            let is_changed = changed.contains(file)
                || self.nodes[*file as usize..end]
                    .iter()
                    .any(uses_a_difference);
            let writes = self.writers.contains(file);
            match self.output(*file) {
                _ if is_changed && writes => break,
                Some(output) if !is_changed && !self.failed.contains(file) => {
                    unchanged.insert(&*output.source_name, writes);
                }
                _ => {}
            }
        }
        unchanged
    }

    /// For each node that only passes values on. Each of those refers to earlier nodes only.
    fn differences(&self, values: &Table) -> Vec<Difference> {
        let tops = [Data::Map(self.values.clone()), values.clone().into()];
        let mut places = HashMap::<Tag, [Option<&Data>; 2]>::default();
        let mut all = Vec::with_capacity(self.nodes.len());
        for (tag, node) in self.nodes() {
            let of = |tag: &Tag| all[*tag as usize];
            let mut compare = |parent: Option<(&Tag, &Step)>| {
                let [old, new] = parent.map_or(tops.each_ref().map(Some), |(parent, step)| {
                    places[parent].map(|data| step.find(data?))
                });
                places.insert(tag, [old, new]);
                Difference::between(old, new)
            };
            let difference = match node {
                _ if tag == VALUES => compare(None),
                Node::Value { parent, step, .. } if of(parent) != Difference::None => {
                    compare(Some((parent, step)))
                }
                Node::Chosen { value, .. } => of(value),
                Node::Map(entries) => entries
                    .iter()
                    .map(|(_, tag)| of(tag))
                    .max()
                    .unwrap_or_default(),
                Node::List(items) => items.iter().map(of).max().unwrap_or_default(),
                _ => Difference::None,
            };
            all.push(difference);
        }
        all
    }
}
