//! How the result of each function comes from its arguments.
//!
//! Only functions that move, pick or test values are listed. Any other is taken to use all of its
//! arguments, which can name too many values, and never too few.

use bstr::ByteSlice;
use go_template::{Data, Map, Str, Tag, Value};

use super::recorder::Recording;
use super::{CallKind, NOTHING, Node};
use crate::values::Step;

/// The items of a longer list are not told apart: a loop that appends would take quadratic memory.
const MAX_ITEMS: usize = 256;
/// How deep a map is followed, which also ends a map that contains itself.
const MAX_DEPTH: usize = 32;

impl Recording {
    pub(super) fn call(
        &mut self,
        name: &str,
        arguments: &[Value],
        tags: &[Tag],
        result: &Value,
    ) -> Tag {
        let last = tags.last().copied().unwrap_or(NOTHING);
        if let (
            "set" | "unset" | "merge" | "mustMerge" | "mergeOverwrite" | "mustMergeOverwrite",
            [Value::Map(map), ..],
        ) = (name, arguments)
        {
            self.changes(map, tags[0]);
        }
        match (name, arguments) {
            ("include", _) => self.chosen(self.last_output, tags[0]),
            ("tpl", [Value::String(text), _]) if text.contains_str("{{") => {
                if let Node::Output(output) = &mut self.trace.nodes[self.last_output as usize] {
                    output.source_tag = tags[0];
                }
                self.last_output
            }
            ("tpl" | "unset" | "AsMap", _) => tags[0],
            // Positions in a text are counted without its white space, so these change none.
            ("indent" | "nindent" | "trim" | "toString", [.., Value::String(_)])
            | ("required", _) => last,
            ("default", [_, given, ..]) if given.is_true() => tags[1],
            ("default", [_, _, ..]) => self.chosen(tags[0], tags[1]),
            ("ternary", [_, _, condition]) => {
                self.chosen(tags[usize::from(!condition.is_true())], last)
            }
            ("coalesce", _) => {
                let taken = arguments
                    .iter()
                    .position(Value::is_true)
                    .unwrap_or(tags.len());
                let value = tags.get(taken).copied().unwrap_or(NOTHING);
                tags[..taken]
                    .iter()
                    .fold(value, |value, empty| self.chosen(value, *empty))
            }
            ("index" | "get", [holder, keys @ ..]) => self.index(holder, tags[0], keys, &tags[1..]),
            ("hasKey", [holder, keys @ ..]) => {
                let entry = self.index(holder, tags[0], keys, &tags[1..]);
                self.computed(CallKind::Test, &[Value::Nil], &[entry], result)
            }
            ("dig", [keys @ .., fallback, holder]) => {
                let found = self.index(holder, last, keys, tags);
                if is_same(result, fallback) && !has_path(holder, keys) {
                    self.chosen(tags[keys.len()], found)
                } else {
                    found
                }
            }
            ("first" | "mustFirst", _) => self.part(last, Step::Index(0)),
            ("last" | "mustLast", [Value::List(list)]) => {
                self.part(last, Step::Index(list.len().saturating_sub(1)))
            }
            ("dict", _) => {
                for (pair, tags) in arguments.chunks_exact(2).zip(tags.chunks_exact(2)) {
                    if let (Value::Map(map), Value::String(key)) = (result, &pair[0]) {
                        let tag = self.chosen(tags[1], tags[0]);
                        self.set(map, key.clone(), tag);
                    }
                }
                NOTHING
            }
            ("set", [Value::Map(map), Value::String(key), _]) => {
                let tag = self.chosen(last, tags[1]);
                let tag = self.assigned(tag);
                self.set(map, key.clone(), tag);
                tags[0]
            }
            // The merge itself has noted each entry that it took.
            ("merge" | "mustMerge" | "mergeOverwrite" | "mustMergeOverwrite", _) => tags[0],
            ("deepCopy" | "mustDeepCopy" | "pick" | "omit", [original, ..]) => {
                self.copied(original, result, 0);
                tags[0]
            }
            ("list" | "tuple", _) => self.list(tags.to_vec()),
            ("pluck", [key, maps @ ..]) => {
                let mut items = Vec::new();
                for (map, tag) in maps.iter().zip(&tags[1..]) {
                    let item = self.index(map, *tag, std::slice::from_ref(key), tags);
                    items.extend(has_path(map, std::slice::from_ref(key)).then_some(item));
                }
                self.list(items)
            }
            ("values", [Value::Map(map)]) => {
                let entries = map.to_vec();
                let items = entries
                    .iter()
                    .map(|(key, _)| self.entry(map, last, key))
                    .collect();
                self.list(items)
            }
            (
                "append" | "mustAppend" | "push" | "mustPush" | "prepend" | "mustPrepend"
                | "concat" | "compact" | "mustCompact" | "uniq" | "mustUniq" | "without"
                | "mustWithout" | "rest" | "initial" | "reverse" | "slice" | "sortAlpha",
                [Value::List(_), ..],
            ) => self.rearranged(arguments, tags, result),
            (
                "toYaml" | "mustToYaml" | "toYamlPretty" | "toJson" | "mustToJson" | "toRawJson"
                | "toPrettyJson",
                _,
            ) => self.computed(CallKind::Encode, arguments, tags, result),
            ("fromYaml" | "fromYamlArray" | "fromJson" | "mustFromJson" | "fromJsonArray", _) => {
                self.computed(CallKind::Decode, arguments, tags, result)
            }
            ("eq" | "ne" | "has" | "mustHas", _) => self.compared(arguments, tags),
            (
                "not" | "empty" | "len" | "all" | "any" | "keys" | "kindIs" | "kindOf" | "typeIs"
                | "typeOf" | "typeIsLike",
                _,
            ) => self.computed(CallKind::Test, arguments, tags, result),
            ("now" | "uuidv4" | "shuffle" | "bcrypt" | "htpasswd" | "encryptAES", _) => {
                self.random(arguments, tags)
            }
            _ if name.starts_with("rand") || name.starts_with("gen") => {
                self.random(arguments, tags)
            }
            _ => self.computed(CallKind::Other, arguments, tags, result),
        }
    }

    pub(super) fn computed(
        &mut self,
        kind: CallKind,
        arguments: &[Value],
        tags: &[Tag],
        result: &Value,
    ) -> Tag {
        let mut used = Vec::new();
        for (value, tag) in arguments.iter().zip(tags) {
            let tag = if kind == CallKind::Test {
                *tag
            } else {
                self.content(value, *tag, 0)
            };
            used.extend((tag != NOTHING).then_some(tag));
        }
        if used.is_empty() {
            return NOTHING;
        }
        let text = result
            .as_string()
            .filter(|text| self.keeps_text(text.len()));
        let text = text.cloned().unwrap_or_default();
        self.add(Node::Call {
            kind,
            arguments: used.into(),
            text,
        })
    }

    fn random(&mut self, arguments: &[Value], tags: &[Tag]) -> Tag {
        let inputs = self.computed(CallKind::Other, arguments, tags, &Value::Nil);
        let arguments = [self.add(Node::Random), inputs].into();
        self.add(Node::Call {
            kind: CallKind::Other,
            arguments,
            text: Str::new(),
        })
    }

    /// Keeps the constants too, which are the values that would change the outcome.
    fn compared(&mut self, arguments: &[Value], tags: &[Tag]) -> Tag {
        if tags.iter().all(|tag| *tag == NOTHING) {
            return NOTHING;
        }
        let mut used = Vec::new();
        for (value, tag) in arguments.iter().zip(tags) {
            let items = match value {
                _ if *tag != NOTHING => {
                    used.push(self.content(value, *tag, 0));
                    continue;
                }
                Value::List(list) => &list[..list.len().min(MAX_ITEMS)],
                value => std::slice::from_ref(value),
            };
            for text in items.iter().filter_map(Value::as_string) {
                used.push(self.add(Node::Constant(Data::String(text.clone()))));
            }
        }
        self.add(Node::Call {
            kind: CallKind::Test,
            arguments: used.into(),
            text: Str::new(),
        })
    }

    /// A tag for all that `value` holds at this moment. Its own tag is not enough: a template may
    /// have changed a map inside it, and may change it again.
    fn content(&mut self, value: &Value, tag: Tag, depth: usize) -> Tag {
        match value {
            _ if depth == MAX_DEPTH => tag,
            Value::Map(map) if !map.is_untouched() && !map.is_empty() => {
                let mut entries = Vec::new();
                for (key, value) in map.entries().iter() {
                    let entry = self.entry(map, tag, key);
                    let entry = self.content(value, entry, depth + 1);
                    entries.extend((entry != NOTHING).then(|| (key.clone(), entry)));
                }
                if entries.is_empty() {
                    NOTHING
                } else {
                    self.add(Node::Map(entries.into()))
                }
            }
            Value::List(list) if list.len() <= MAX_ITEMS && list.iter().any(may_have_changed) => {
                let items = list.iter().enumerate().map(|(index, value)| {
                    let item = self.part(tag, Step::Index(index));
                    self.content(value, item, depth + 1)
                });
                let items = items.collect();
                self.list(items)
            }
            _ => tag,
        }
    }

    fn list(&mut self, items: Vec<Tag>) -> Tag {
        if items.iter().all(|item| *item == NOTHING) {
            return NOTHING;
        }
        self.add(Node::List(items.into()))
    }

    fn index(&mut self, holder: &Value, mut tag: Tag, keys: &[Value], key_tags: &[Tag]) -> Tag {
        let mut holder = holder.clone();
        for (key, key_tag) in keys.iter().zip(key_tags) {
            tag = match key {
                Value::String(key) => self.read(&holder, tag, key, *key_tag == NOTHING),
                other => self.part(tag, Step::Index(other.as_integer().unwrap_or(0) as usize)),
            };
            tag = self.chosen(tag, *key_tag);
            holder = inside(&holder, key).unwrap_or_default();
        }
        tag
    }

    /// The list that a function made of the items of its arguments, or of the arguments themselves.
    fn rearranged(&mut self, arguments: &[Value], tags: &[Tag], result: &Value) -> Tag {
        let Some(result) = result.as_list().filter(|list| list.len() <= MAX_ITEMS) else {
            return self.computed(CallKind::Other, &vec![Value::Nil; tags.len()], tags, result);
        };
        let mut pool = Vec::new();
        for (argument, tag) in arguments.iter().zip(tags) {
            pool.push((argument, *tag));
            if let Value::List(list) = argument {
                let items = list.iter().enumerate();
                pool.extend(items.map(|(index, item)| (item, self.part(*tag, Step::Index(index)))));
            }
        }
        let items = result.iter().map(|item| {
            let found = pool
                .iter()
                .position(|(candidate, _)| is_same(candidate, item));
            found.map_or(NOTHING, |position| pool.remove(position).1)
        });
        let items = items.collect();
        self.list(items)
    }

    /// Gives each map in `copy` the written entries of its `original`.
    fn copied(&mut self, original: &Value, copy: &Value, depth: usize) {
        match (original, copy) {
            _ if depth == MAX_DEPTH => {}
            (Value::Map(original), Value::Map(copy))
                if !copy.is_untouched() && !copy.is(original) =>
            {
                if let Some((_, tags)) = self.written.get(&original.id()) {
                    self.written
                        .insert(copy.id(), (Map::clone(copy), tags.clone()));
                }
                for (key, inner) in copy
                    .entries()
                    .iter()
                    .filter(|(_, inner)| may_have_changed(inner))
                {
                    self.copied(&original.get(key).unwrap_or_default(), inner, depth + 1);
                }
            }
            (Value::List(original), Value::List(copy)) => {
                for (original, copy) in original.iter().zip(copy.iter()) {
                    self.copied(original, copy, depth + 1);
                }
            }
            _ => {}
        }
    }
}

fn may_have_changed(value: &Value) -> bool {
    match value {
        Value::Map(map) => !map.is_untouched(),
        other => matches!(other, Value::List(_)),
    }
}

fn inside(holder: &Value, key: &Value) -> Option<Value> {
    match holder {
        Value::Map(map) => map.get(key.as_string()?),
        Value::List(list) => list.get(usize::try_from(key.as_integer()?).ok()?).cloned(),
        _ => None,
    }
}

fn has_path(holder: &Value, keys: &[Value]) -> bool {
    keys.iter()
        .try_fold(holder.clone(), |holder, key| inside(&holder, key))
        .is_some()
}

/// Whether one could be a clone of the other.
fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::String(left), Value::String(right)) => left == right,
        (Value::Map(left), Value::Map(right)) => left.is(right),
        (Value::List(left), Value::List(right)) => left.as_ptr() == right.as_ptr(),
        (Value::Float(left), Value::Float(right)) => left == right,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        _ => left.kind() == right.kind() && left.as_integer() == right.as_integer(),
    }
}
