//! Builds a [`Trace`] while templates run.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use go_template::{Map, Str, Table, Tag, Tracer, Value};

use super::{Branch, CallKind, NOTHING, Node, Output, Piece, Trace, VALUES};
use crate::values::{Step, ValuePath};

/// Past this many nodes, the render goes on untraced.
const MAX_NODES: usize = 2_000_000;
/// A loop that grows a string would otherwise keep each version of it.
const MAX_TEXT_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Recorder(RefCell<Recording>);

#[derive(Default)]
pub(super) struct Recording {
    pub(super) trace: Trace,
    running: Vec<Running>,
    /// The tags of the entries that templates put into a map, by its id. Any other entry is a part
    /// of whatever the map's own tag stands for. The handle keeps the id from being used again.
    pub(super) written: HashMap<usize, (Map, HashMap<Str, Tag>)>,
    /// The ids of the charts' dots.
    dots: HashSet<usize>,
    /// The top chart's `.Values`, as the templates have them.
    values: Value,
    /// Each source's name, by its address.
    names: HashMap<usize, Str>,
    text_bytes: usize,
    /// The output of the template that ended last.
    pub(super) last_output: Tag,
    /// The place in the values that was read last.
    last_read: Tag,
}

struct Running {
    tag: Tag,
    output: Output,
    branches: Vec<Tag>,
}

impl Recorder {
    /// `shared` is the map that the templates get for `values`.
    pub(crate) fn start(&self, values: Arc<Table>, shared: Map) {
        let mut this = self.0.borrow_mut();
        this.values = shared.into();
        let trace = &mut this.trace;
        trace.values = values;
        let top = Node::Value {
            parent: NOTHING,
            step: Step::Index(0),
            is_named: true,
            last_file: NOTHING,
        };
        trace.nodes = vec![Node::Nothing, top];
    }

    pub(crate) fn finish(&self) -> Trace {
        self.0.take().trace
    }

    /// Marks the `Values` of a chart's `dot` as those under `keys` in the top chart's.
    pub(crate) fn add_chart(&self, dot: &Map, keys: &[&str]) {
        let mut this = self.0.borrow_mut();
        let values = keys
            .iter()
            .fold(VALUES, |tag, key| this.part(tag, Step::Key((*key).into())));
        this.set(dot, "Values".into(), values);
        this.dots.insert(dot.id());
    }

    /// Notes that a merge has put the entry `key` of `source` into `target`.
    pub(crate) fn merged(&self, target: &Map, source: &Map, source_tag: Tag, key: &Str) {
        let mut this = self.0.borrow_mut();
        let tag = this.entry(source, source_tag, key);
        let tag = this.assigned(tag);
        this.set(target, key.clone(), tag);
    }

    /// Notes that the file which ran last ended in an error.
    pub(crate) fn failed(&self) {
        let trace = &mut self.0.borrow_mut().trace;
        trace.failed.extend(trace.files.last());
    }

    /// Whether the file which ran last changed the values or a dot.
    pub(crate) fn has_written(&self) -> bool {
        let trace = &self.0.borrow().trace;
        (trace.files.last()).is_some_and(|file| trace.writers.contains(file))
    }

    /// The path of the value that the running file read last.
    pub(crate) fn last_read(&self) -> Option<ValuePath> {
        let this = self.0.borrow();
        this.trace.path(this.last_read)
    }
}

impl Recording {
    pub(super) fn add(&mut self, node: Node) -> Tag {
        if self.trace.nodes.len() == MAX_NODES {
            self.trace.is_cut_short = true;
            return NOTHING;
        }
        self.trace.nodes.push(node);
        self.trace.nodes.len() as Tag - 1
    }

    pub(super) fn keeps_text(&mut self, length: usize) -> bool {
        self.text_bytes += length;
        self.text_bytes < MAX_TEXT_BYTES
    }

    pub(super) fn chosen(&mut self, value: Tag, reason: Tag) -> Tag {
        if reason == NOTHING || reason == value {
            return value;
        }
        self.add(Node::Chosen { value, reason })
    }

    pub(super) fn assigned(&mut self, value: Tag) -> Tag {
        self.chosen(value, self.open_branch())
    }

    pub(super) fn set(&mut self, map: &Map, key: Str, tag: Tag) {
        let written = self.written.entry(map.id());
        let (_, tags) = written.or_insert_with(|| (map.clone(), HashMap::default()));
        tags.insert(key, tag);
    }

    /// Notes that a function changes `map`, which has this `tag`.
    pub(super) fn changes(&mut self, map: &Map, tag: Tag) {
        let inside = |holder: Value, step: &Step| match step {
            Step::Key(key) => holder.as_map()?.get(key),
            Step::Index(index) => holder.as_list()?.get(*index).cloned(),
        };
        // A copy has the tag of its original.
        let original = self
            .trace
            .path(tag)
            .and_then(|path| path.0.iter().try_fold(self.values.clone(), inside));
        let is_original = matches!(original, Some(Value::Map(original)) if original.is(map));
        if is_original || self.dots.contains(&map.id()) {
            let file = self.running.first().map(|running| running.tag);
            self.trace.writers.extend(file);
        }
    }

    pub(super) fn entry(&mut self, map: &Map, tag: Tag, key: &Str) -> Tag {
        let written = self.written.get(&map.id());
        match written.and_then(|(_, tags)| tags.get(key)) {
            Some(&entry) => {
                self.reach(self.unchosen(entry));
                self.with_reasons(entry, tag)
            }
            None => self.part(tag, Step::Key(key.clone())),
        }
    }

    /// Like [`Recording::entry`], for an entry that a template asks for, by a literal or a computed key.
    pub(super) fn read(&mut self, holder: &Value, tag: Tag, key: &Str, is_literal: bool) -> Tag {
        let found = match holder {
            Value::Map(map) => self.entry(map, tag, key),
            _ => self.part(tag, Step::Key(key.clone())),
        };
        let place = self.unchosen(found);
        if let Node::Value { is_named, .. } = &mut self.trace.nodes[place as usize] {
            *is_named |= is_literal;
            self.last_read = place;
        }
        found
    }

    fn unchosen(&self, mut tag: Tag) -> Tag {
        while let Node::Chosen { value, .. } = self.trace[tag] {
            tag = value;
        }
        tag
    }

    pub(super) fn part(&mut self, whole: Tag, step: Step) -> Tag {
        let inner = self.unchosen(whole);
        let part = match (&self.trace[inner], step) {
            (Node::Nothing, _) => NOTHING,
            (Node::List(items), Step::Index(index)) => items.get(index).copied().unwrap_or(NOTHING),
            (Node::Value { .. }, step) => self.trace.child(inner, &step).unwrap_or_else(|| {
                let child = self.add(Node::Value {
                    parent: inner,
                    step: step.clone(),
                    is_named: false,
                    last_file: NOTHING,
                });
                self.trace.children.insert((inner, step), child);
                child
            }),
            (_, step) => self.add(Node::Part { whole: inner, step }),
        };
        self.reach(part);
        self.with_reasons(part, whole)
    }

    /// Notes that the running file has reached `tag`, if that is a place in the values.
    fn reach(&mut self, tag: Tag) {
        if let Node::Value { last_file, .. } = &mut self.trace.nodes[tag as usize]
            && let Some(file) = self.running.first().filter(|file| file.tag != *last_file)
        {
            *last_file = file.tag;
            self.trace.reads.push((file.tag, tag));
        }
    }

    /// A part of a map or list is chosen for the same reasons as the `whole`. The latest are
    /// enough, and a loop can pile up any number.
    fn with_reasons(&mut self, mut part: Tag, mut whole: Tag) -> Tag {
        for _ in 0..2 {
            if let Node::Chosen { value, reason } = self.trace[whole] {
                part = self.chosen(part, reason);
                whole = value;
            }
        }
        part
    }

    fn open_branch(&self) -> Tag {
        let innermost = self
            .running
            .last()
            .and_then(|running| running.branches.last());
        innermost.copied().unwrap_or(NOTHING)
    }

    fn add_piece(&mut self, offset: usize, length: usize, value: Option<Tag>) {
        let branch = self.open_branch();
        if let Some(running) = self.running.last_mut() {
            running.output.pieces.push(Piece {
                offset: offset as u32,
                length: length as u32,
                value,
                branch,
            });
        }
    }
}

impl Tracer for Recorder {
    fn enter(&self, source_name: &str, source: &Str) {
        let mut this = self.0.borrow_mut();
        if this.running.is_empty() {
            this.last_read = NOTHING;
        }
        let name = this.names.entry(source_name.as_ptr().addr());
        let output = Output {
            source_name: name.or_insert_with(|| source_name.into()).clone(),
            source: source.clone(),
            ..Output::default()
        };
        let tag = this.add(Node::Nothing);
        this.running.push(Running {
            tag,
            output,
            branches: Vec::new(),
        });
    }

    fn leave(&self, text: &[u8]) -> Tag {
        let mut this = self.0.borrow_mut();
        let Some(Running {
            tag, mut output, ..
        }) = this.running.pop()
        else {
            return NOTHING;
        };
        if this.running.is_empty() {
            this.trace.files.push(tag);
        }
        if tag != NOTHING && this.keeps_text(text.len() + size_of_val(&*output.pieces)) {
            output.text = text.into();
            this.trace.nodes[tag as usize] = Node::Output(Box::new(output));
        } else {
            this.trace.is_cut_short = true;
        }
        this.last_output = tag;
        tag
    }

    fn write(&self, offset: usize, length: usize, value: Option<(&Value, Tag)>) {
        let mut this = self.0.borrow_mut();
        let tag = value.map(|(value, tag)| match value {
            Value::Map(_) | Value::List(_) => this.computed(
                CallKind::Other,
                std::slice::from_ref(value),
                &[tag],
                &Value::Nil,
            ),
            _ => tag,
        });
        this.add_piece(offset, length, tag);
    }

    fn branch(&self, offset: usize, condition: Tag, holds: bool, skipped: Range<usize>) -> Tag {
        let mut this = self.0.borrow_mut();
        let branch = Branch {
            output: this.running.last().map_or(NOTHING, |running| running.tag),
            offset: offset as u32,
            condition,
            holds,
            skipped: skipped.start as u32..skipped.end as u32,
            outer: this.open_branch(),
            file: this.trace.files.len() as u32,
        };
        let tag = this.add(Node::Branch(branch));
        if let Some(running) = this.running.last_mut() {
            running.branches.push(tag);
        }
        if !holds && tag != NOTHING {
            this.add_piece(offset, 0, None);
        }
        tag
    }

    fn end_branch(&self) {
        if let Some(running) = self.0.borrow_mut().running.last_mut() {
            running.branches.pop();
        }
    }

    fn field(&self, holder: &Value, tag: Tag, key: &Str) -> Tag {
        self.0.borrow_mut().read(holder, tag, key, true)
    }

    fn entry(&self, map: &Map, tag: Tag, key: &Str) -> Tag {
        self.0.borrow_mut().entry(map, tag, key)
    }

    fn item(&self, list: Tag, index: usize) -> Tag {
        self.0.borrow_mut().part(list, Step::Index(index))
    }

    fn key(&self, entry: Tag) -> Tag {
        self.0
            .borrow_mut()
            .computed(CallKind::Test, &[Value::Nil], &[entry], &Value::Nil)
    }

    fn call(&self, name: &str, arguments: &[Value], tags: &[Tag], result: &Value) -> Tag {
        self.0.borrow_mut().call(name, arguments, tags, result)
    }

    fn chosen(&self, value: Tag, reason: Tag) -> Tag {
        self.0.borrow_mut().chosen(value, reason)
    }

    fn assigned(&self, value: Tag) -> Tag {
        self.0.borrow_mut().assigned(value)
    }
}
