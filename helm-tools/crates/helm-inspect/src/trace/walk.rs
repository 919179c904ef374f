//! Follows a part of the output back through a trace, to the values and lines that made it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use go_template::{Data, Str};
use helm_render::trace::{CallKind, NOTHING, Node, Output, Piece, Tag, Trace};
use helm_render::values::{Step, ValuePath};

use super::layout::{Layout, offset_at, squeeze, width};

/// A loop can chain any number of nodes. Beyond this many, the rest is not followed.
const MAX_DEPTH: usize = 400;

/// The part of a node's value that is being followed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Part {
    All,
    Text(Range<usize>),
    Path(Vec<Step>),
}

/// A position in the source of one run of a template.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Site {
    pub(crate) output: Tag,
    pub(crate) offset: usize,
}

/// What a walk met.
#[derive(Default)]
pub(crate) struct Found {
    /// The values that the text is made of.
    pub(crate) printed: Vec<ValuePath>,
    /// The values that only picked it, the most direct first.
    pub(crate) deciding: Vec<ValuePath>,
    /// The constants that values were compared with.
    pub(crate) constants: Vec<Data>,
    /// The line in the file, then the line in each template that it included.
    pub(crate) sites: Vec<Site>,
    /// The branches in which the text was written or assigned.
    pub(crate) branches: Vec<Tag>,
    pub(crate) is_random: bool,
}

/// What several walks of one trace would each work out.
#[derive(Default)]
pub(super) struct Cache {
    layouts: Memo<Layout>,
    squeezed: Memo<Vec<u8>>,
    /// The position at which each piece of an output ends.
    ends: Memo<Vec<usize>>,
}

pub(super) struct Memo<T>(RefCell<HashMap<Tag, Rc<T>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T> Memo<T> {
    pub(super) fn get(&self, key: Tag, make: impl FnOnce() -> T) -> Rc<T> {
        let mut all = self.0.borrow_mut();
        all.entry(key).or_insert_with(|| Rc::new(make())).clone()
    }
}

impl Cache {
    pub(super) fn ends(&self, tag: Tag, output: &Output) -> Rc<Vec<usize>> {
        self.ends.get(tag, || {
            let mut rest = output.text.as_bytes();
            let mut end = 0;
            let ends = output.pieces.iter().map(|piece| {
                end += width(rest.split_off(..piece.length as usize).unwrap_or_default());
                end
            });
            ends.collect()
        })
    }
}

pub(super) struct Walk<'a> {
    trace: &'a Trace,
    cache: &'a Cache,
    found: Found,
    seen: HashSet<(Tag, Part)>,
    /// The nodes that decided something, which wait until the printed ones are done.
    reasons: VecDeque<Tag>,
    is_deciding: bool,
    /// The sites that lead here. `None` once the text has been changed beyond recognition.
    sites: Option<Vec<Site>>,
    /// For a map or list, the line is that of its start. For a scalar it is that of an action.
    is_scalar: bool,
    depth: usize,
    max_nodes: usize,
}

impl<'a> Walk<'a> {
    pub(super) fn new(trace: &'a Trace, cache: &'a Cache) -> Self {
        Self {
            trace,
            cache,
            found: Found::default(),
            seen: HashSet::default(),
            reasons: VecDeque::new(),
            is_deciding: false,
            sites: Some(Vec::new()),
            is_scalar: true,
            depth: 0,
            max_nodes: usize::MAX,
        }
    }

    /// Stops after the nearest `max_nodes` nodes.
    pub(super) fn at_most(self, max_nodes: usize) -> Self {
        Self { max_nodes, ..self }
    }

    /// What `part` of `tag` is made of, without the values that only decided it.
    pub(super) fn printed(mut self, tag: Tag, part: Part) -> Found {
        self.sites = None;
        self.node(tag, part);
        self.found
    }

    /// All that `part` of `tag` comes from.
    pub(super) fn all(mut self, tag: Tag, part: Part, is_scalar: bool) -> Found {
        self.is_scalar = is_scalar;
        self.node(tag, part);
        self.is_deciding = true;
        self.sites = None;
        while let Some(reason) = self.reasons.pop_front() {
            self.node(reason, Part::All);
        }
        self.found
    }

    fn node(&mut self, tag: Tag, part: Part) {
        if tag == NOTHING || self.is_spent() || !self.seen.insert((tag, part.clone())) {
            return;
        }
        self.depth += 1;
        let path = match &part {
            Part::Path(path) => path.as_slice(),
            _ => &[],
        };
        let inside = || Part::Path(path[1..].to_vec());
        match (&self.trace[tag], path.first()) {
            (Node::Nothing, _) => {}
            (Node::Random, _) => self.found.is_random |= !self.is_deciding,
            (Node::Constant(data), _) => self.found.constants.push(data.clone()),
            (Node::Value { .. }, _) => {
                let mut full = self.trace.path(tag).unwrap_or_default();
                full.0.extend_from_slice(path);
                if self.is_deciding {
                    &mut self.found.deciding
                } else {
                    &mut self.found.printed
                }
                .push(full);
            }
            (Node::Part { whole, step }, _) => {
                self.node(
                    *whole,
                    Part::Path([std::slice::from_ref(step), path].concat()),
                );
            }
            (Node::Map(entries), Some(Step::Key(wanted))) => {
                let entry = entries.iter().find(|(key, _)| key == wanted);
                self.node(entry.map_or(NOTHING, |(_, tag)| *tag), inside());
            }
            (Node::List(items), Some(Step::Index(index))) => {
                self.node(items.get(*index).copied().unwrap_or(NOTHING), inside());
            }
            (Node::Map(entries), _) => self.whole(entries.iter().map(|(_, tag)| *tag)),
            (Node::List(items), _) => self.whole(items.iter().copied()),
            (Node::Chosen { value, reason }, _) => {
                self.node(*value, part);
                self.reason(*reason);
            }
            (Node::Branch(branch), _) => {
                // Only the length of a list decides a branch.
                if !matches!(self.trace[branch.condition], Node::List(_)) {
                    self.node(branch.condition, Part::All);
                }
                self.reasons.push_back(branch.outer);
            }
            (
                Node::Call {
                    kind,
                    arguments,
                    text,
                },
                _,
            ) => self.call(tag, *kind, arguments, text, part),
            (Node::Output(output), _) => self.output(tag, output, part),
        }
        self.depth -= 1;
    }

    fn is_spent(&self) -> bool {
        self.depth == MAX_DEPTH || self.seen.len() >= self.max_nodes
    }

    fn whole(&mut self, tags: impl IntoIterator<Item = Tag>) {
        let sites = self.sites.take();
        tags.into_iter().for_each(|tag| self.node(tag, Part::All));
        self.sites = sites;
    }

    fn reason(&mut self, mut tag: Tag) {
        self.reasons.push_back(tag);
        while let Node::Branch(branch) = &self.trace[tag]
            && self.sites.is_some()
            && !self.found.branches.contains(&tag)
        {
            self.found.branches.push(tag);
            tag = branch.outer;
        }
    }

    fn call(&mut self, tag: Tag, kind: CallKind, arguments: &[Tag], text: &Str, part: Part) {
        let cache = self.cache;
        match (kind, part) {
            (CallKind::Encode, Part::Text(range)) => {
                let path = cache.layouts.get(tag, || Layout::of(text)).around(&range);
                self.node(arguments[0], Part::Path(path.0));
            }
            (CallKind::Decode, Part::Path(path))
                if let Some((source, text)) = self.text(arguments[0]) =>
            {
                if let Some(field) = cache.layouts.get(source, || Layout::of(&text)).find(&path) {
                    self.node(arguments[0], Part::Text(field.range.clone()));
                }
            }
            (CallKind::Other, Part::Text(range)) => {
                let result = cache.squeezed.get(tag, || squeeze(text));
                let wanted = result
                    .get(range.clone())
                    .unwrap_or_default()
                    .trim_with(|c| "\"'".contains(c));
                let earlier = result
                    .get(..range.start)
                    .map_or(0, |before| before.find_iter(wanted).count());
                let find = |argument: &Tag| {
                    let (source, text) = self.text(*argument).filter(|_| !wanted.is_empty())?;
                    let text = cache.squeezed.get(source, || squeeze(&text));
                    let start = text.find_iter(wanted).take(earlier + 1).last()?;
                    Some(Part::Text(start..start + wanted.len()))
                };
                let parts: Vec<_> = arguments.iter().map(find).collect();
                if parts.iter().all(Option::is_none) {
                    return self.whole(arguments.iter().copied());
                }
                for (argument, part) in arguments.iter().zip(parts) {
                    match part {
                        Some(part) => self.node(*argument, part),
                        None => self.reasons.push_back(*argument),
                    }
                }
            }
            _ => self.whole(arguments.iter().copied()),
        }
    }

    /// The string that `tag` stands for, where that is known, and the node that holds it.
    fn text(&self, mut tag: Tag) -> Option<(Tag, Str)> {
        loop {
            let text = match &self.trace[tag] {
                Node::Chosen { value, .. } => {
                    tag = *value;
                    continue;
                }
                Node::Call { text, .. } => text.clone(),
                Node::Output(output) => output.text.clone(),
                _ => super::scalar_text(
                    self.trace
                        .path(tag)?
                        .find(&Data::Map(self.trace.values.clone()))?,
                ),
            };
            return (!text.is_empty()).then_some((tag, text));
        }
    }

    fn output(&mut self, tag: Tag, output: &Output, part: Part) {
        let range = match part {
            Part::Text(range) => range,
            _ => 0..usize::MAX,
        };
        let ends = self.cache.ends(tag, output);
        let start_of = |index: usize| index.checked_sub(1).map_or(0, |before| ends[before]);
        let first = ends.partition_point(|end| *end < range.start);
        let mut touching: Vec<_> = (first..ends.len())
            .take_while(|index| start_of(*index) <= range.end)
            .collect();
        if self.is_scalar {
            let is_empty = |index: usize| start_of(index) == ends[index];
            touching.sort_by_key(|index| (is_empty(*index), output.pieces[*index].value.is_none()));
        }
        for index in touching {
            let piece = &output.pieces[index];
            let start = start_of(index);
            let overlap = range.start.max(start) - start..range.end.min(ends[index]) - start;
            match (&self.trace[piece.branch], piece.value) {
                _ if !overlap.is_empty() => self.piece(tag, output, piece, overlap),
                _ if start < ends[index] => {}
                (_, Some(_)) if range.is_empty() => self.piece(tag, output, piece, overlap),
                (_, Some(value)) => self.reasons.push_back(value),
                // A branch that was skipped here could add to the text, unless it starts a new line.
                (Node::Branch(branch), None) if piece.length == 0 => {
                    let skipped = &output.source[branch.skipped.start as usize..];
                    if start < range.end
                        || !skipped
                            .trim_start_with(|c| " \t\r".contains(c))
                            .starts_with(b"\n")
                    {
                        self.reasons.push_back(branch.condition);
                    }
                }
                _ => {}
            }
        }
    }

    fn piece(&mut self, tag: Tag, output: &Output, piece: &Piece, range: Range<usize>) {
        let mut offset = piece.offset as usize;
        if piece.value.is_none() && self.sites.is_some() {
            offset += offset_at(&output.source[offset..], range.start);
        }
        if let Some(sites) = &mut self.sites {
            // The first way down is the one that is reported.
            let is_first = *sites == self.found.sites;
            sites.push(Site {
                output: tag,
                offset,
            });
            if is_first {
                self.found.sites.clone_from(sites);
            }
        }
        let length = match piece.value {
            Some(value) => {
                self.node(value, Part::Text(range));
                0..1
            }
            None => range,
        };
        if output.source_tag != NOTHING {
            let start = width(&output.source[..piece.offset as usize]);
            self.node(
                output.source_tag,
                Part::Text(start + length.start..start + length.end),
            );
        }
        self.reason(piece.branch);
        self.sites.as_mut().map(Vec::pop);
    }
}
