//! The nodes that a template's operands may stand for, and what was taken from each.

use foldhash::{HashMap, HashSet};
use go_template::{Result, Str};

/// Templates that call one another with ever new maps can make any number of nodes.
const MAX_NODES: usize = 200_000;
/// An operand that may be more nodes than this is given up, or their number would keep growing.
const MAX_FOLLOWED: usize = 64;

pub(super) type Id = usize;

/// All the nodes that one operand may be, in order and each once.
pub(super) type Flow = Vec<Id>;

/// Whatever a function computed. Its children are the keys that were taken from any such result.
pub(super) const UNTRACKED: Id = 0;

#[derive(Clone, Default, PartialEq)]
pub(super) enum Kind {
    /// A place in the values.
    Value,
    /// The top of a chart's values, which has a fixed set of keys even if it is printed.
    Top,
    /// What a computed key takes from a top. Helpers look up arbitrary paths this way, so it is not free-form.
    LookedUp,
    /// The dot that a template file starts with.
    Context,
    /// A map or list that a template made.
    #[default]
    Built,
    Text(Str),
    Untracked,
}

#[derive(Default)]
pub(super) struct Node {
    pub(super) kind: Kind,
    /// The keys that were asked for by name.
    pub(super) children: HashMap<Str, Id>,
    /// What `range` or a computed key takes.
    pub(super) each: Option<Id>,
    /// It was printed, or given to a function that could do anything with it.
    pub(super) whole: bool,
    /// What templates put into it; under `None`, what they put under a computed key.
    stored: HashMap<Option<Str>, Flow>,
    /// The maps and lists whose content it has too.
    merged: Flow,
}

pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    texts: HashMap<Str, Id>,
}

impl Graph {
    pub(super) fn new() -> Self {
        Self {
            nodes: vec![Node {
                kind: Kind::Untracked,
                ..Node::default()
            }],
            texts: HashMap::default(),
        }
    }

    pub(super) fn add(&mut self, kind: Kind) -> Result<Id> {
        self.nodes.push(Node {
            kind,
            ..Node::default()
        });
        if self.nodes.len() > MAX_NODES {
            return Err("the templates are too tangled to follow".into());
        }
        Ok(self.nodes.len() - 1)
    }

    pub(super) fn text(&mut self, text: &Str) -> Result<Id> {
        if let Some(known) = self.texts.get(text) {
            return Ok(*known);
        }
        let id = self.add(Kind::Text(text.clone()))?;
        self.texts.insert(text.clone(), id);
        Ok(id)
    }

    /// The texts that `flow` may be, with `None` for a computed one.
    pub(super) fn names(&self, flow: &Flow) -> Vec<Option<Str>> {
        let name = |id: &Id| match &self.nodes[*id].kind {
            Kind::Text(text) => Some(text.clone()),
            _ => None,
        };
        let mut names: Vec<_> = flow.iter().map(name).collect();
        names.dedup();
        if names.is_empty() { vec![None] } else { names }
    }

    pub(super) fn union(&self, flows: &[Flow]) -> Flow {
        let mut all = flows.concat();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// A new map or list with the content of all `sources`.
    pub(super) fn copy(&mut self, sources: &[Flow]) -> Result<Flow> {
        let copy = self.add(Kind::Built)?;
        self.nodes[copy].merged = self.union(sources);
        Ok(vec![copy])
    }

    /// What `flow` holds under `key`, or with `None` under any key.
    pub(super) fn take(&mut self, flow: &Flow, key: Option<&Str>) -> Result<Flow> {
        let holders = self.reach(flow, |node| node.merged.clone());
        if holders.len() > MAX_FOLLOWED {
            self.use_whole(flow);
            return Ok(vec![UNTRACKED]);
        }
        let mut found = Vec::new();
        for id in holders {
            let stored = &self.nodes[id].stored;
            let matching = stored
                .iter()
                .filter(|(name, _)| key.zip(name.as_ref()).is_none_or(|(a, b)| a == b));
            found.extend(matching.map(|(_, flow)| flow.clone()));
            let is_stored = stored.contains_key(&key.cloned());
            found.push(match self.nodes[id].kind {
                Kind::Value | Kind::Top | Kind::LookedUp => vec![self.child(id, key)?],
                Kind::Untracked if key.is_some() => vec![self.child(UNTRACKED, key)?],
                Kind::Untracked => vec![UNTRACKED],
                Kind::Context if !is_stored => vec![UNTRACKED],
                Kind::Context | Kind::Built | Kind::Text(_) => continue,
            });
        }
        Ok(self.union(&found))
    }

    fn child(&mut self, parent: Id, key: Option<&Str>) -> Result<Id> {
        let node = &self.nodes[parent];
        if let Some(known) = key.map_or(node.each, |key| node.children.get(key).copied()) {
            return Ok(known);
        }
        let child = self.add(match (&node.kind, key) {
            (Kind::Top | Kind::LookedUp, Some(_)) => Kind::Value,
            (Kind::Top, None) => Kind::LookedUp,
            (kind, _) => kind.clone(),
        })?;
        match key {
            Some(key) => drop(self.nodes[parent].children.insert(key.clone(), child)),
            None => self.nodes[parent].each = Some(child),
        }
        Ok(child)
    }

    /// Puts `value` into each of `targets`.
    pub(super) fn store(&mut self, targets: &Flow, key: Option<Str>, value: &Flow) -> Result<()> {
        for target in self.writable(targets, value) {
            let old = self.nodes[target].stored.remove(&key).unwrap_or_default();
            let new = self.union(&[old, value.clone()]);
            self.nodes[target].stored.insert(key.clone(), new);
        }
        Ok(())
    }

    /// Gives each of `targets` the content of `source`.
    pub(super) fn merge(&mut self, targets: &Flow, source: &Flow) -> Result<()> {
        for target in self.writable(targets, source) {
            let old = std::mem::take(&mut self.nodes[target].merged);
            self.nodes[target].merged = self.union(&[old, source.clone()]);
        }
        Ok(())
    }

    /// The `targets` that can keep `value`. Stored in any other, it counts as used whole.
    fn writable(&mut self, targets: &Flow, value: &Flow) -> Flow {
        let kind = |id: &Id| &self.nodes[*id].kind;
        let is_lost = targets.iter().any(|id| *kind(id) == Kind::Untracked);
        let mut kept = targets.clone();
        kept.retain(|id| !matches!(kind(id), Kind::Untracked | Kind::Text(_)));
        if is_lost {
            self.use_whole(value);
        }
        kept
    }

    /// Marks `flow` and all that was put into it. Of a context, only named keys are ever used.
    pub(super) fn use_whole(&mut self, flow: &Flow) {
        let content = |node: &Node| match node.kind {
            Kind::Context => Vec::new(),
            _ => {
                let stored = node.stored.values().flatten();
                stored.chain(&node.merged).copied().collect()
            }
        };
        for id in self.reach(flow, content) {
            self.nodes[id].whole = true;
        }
    }

    /// `flow`, and all that `next` leads to from there.
    fn reach(&self, flow: &Flow, next: impl Fn(&Node) -> Flow) -> Flow {
        let mut pending = flow.clone();
        let mut seen = HashSet::default();
        let mut reached = Vec::new();
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                reached.push(id);
                pending.extend(next(&self.nodes[id]));
            }
        }
        reached
    }
}
