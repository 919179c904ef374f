//! Finds the key that has taken over a lost value.
//!
//! A key counts only if a render with the value there sets the same field again.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use bstr::ByteSlice;
use go_template::{Data, Table};
use helm_render::values::{Step, ValuePath};

use super::release::Upgrade;
use super::resource::{Resource, Resources, resources};
use crate::declaration::{Declaration, GLOBAL};
use crate::trace::{Origin, is_scalar, scalar_text, with_value};

/// How many renders may look for one value's new key, and for all of them.
const MAX_TRIES_EACH: usize = 6;
const MAX_TRIES: usize = 60;
/// How many of the fields that a value set are looked at.
const MAX_FIELDS: usize = 3;

/// A scalar of the user's, and a field of the old side that was made of it.
pub(super) struct Use<'a> {
    pub(super) value: ValuePath,
    pub(super) resource: &'a Resource,
    pub(super) field: ValuePath,
}

/// A guess: the value at `from` belongs at `to`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Move {
    from: ValuePath,
    to: ValuePath,
}

pub(super) struct Search<'a> {
    upgrade: &'a Upgrade<'a>,
    given: &'a Data,
    /// The values to try. One whose field looks right without it is altered, so that its effect shows.
    probe: Data,
    /// Every key that has a default in the new version.
    declared: Vec<ValuePath>,
    /// Each manifest, field and value of the new side.
    printed: Vec<(usize, ValuePath, ValuePath)>,
    tried: HashSet<Move>,
}

impl<'a> Search<'a> {
    pub(super) fn new(upgrade: &'a Upgrade<'a>, given: &'a Data) -> Self {
        let mut declared = Vec::new();
        declared_paths(&Declaration::top(upgrade.new.side.chart), &mut declared);
        Self {
            upgrade,
            given,
            probe: given.clone(),
            declared,
            printed: upgrade.new.traced.printed_values(),
            tried: HashSet::new(),
        }
    }

    /// Each part of the `lost` key that is found again, with its new key.
    pub(super) fn moves(
        &mut self,
        lost: &ValuePath,
        uses: &[&Use<'_>],
    ) -> Vec<(ValuePath, ValuePath)> {
        for used in uses {
            if self.holds(used, &self.upgrade.new.resources)
                && let Some(altered) = used.value.find(self.given).and_then(altered)
            {
                self.probe = with_value(
                    self.probe.as_map().unwrap_or(&Table::new()),
                    &used.value,
                    altered,
                )
                .into();
            }
        }
        let mut moves: Vec<Move> = Vec::new();
        // The values that a found move gives their effect back.
        let mut restored = HashSet::new();
        for value in uses.iter().map(|used| &used.value).collect::<BTreeSet<_>>() {
            let own: Vec<_> = uses
                .iter()
                .filter(|used| used.value == *value)
                .take(MAX_FIELDS)
                .copied()
                .collect();
            let guesses = if restored.contains(value) {
                Vec::new()
            } else {
                self.guesses(lost, &own)
            };
            for guess in guesses.into_iter().take(MAX_TRIES_EACH) {
                let Some(resources) = self.render(&guess) else {
                    continue;
                };
                let is_restored = |used: &Use<'_>| {
                    used.value.0.starts_with(&guess.from.0) && self.is_restored(used, &resources)
                };
                if own.iter().any(|used| is_restored(used)) {
                    restored.extend(
                        uses.iter()
                            .filter(|used| is_restored(used))
                            .map(|used| &used.value),
                    );
                    moves.push(guess);
                    break;
                }
            }
        }
        moves
            .into_iter()
            .map(|found| (found.from, found.to))
            .collect()
    }

    fn render(&mut self, guess: &Move) -> Option<Resources> {
        if self.tried.len() >= MAX_TRIES || !self.tried.insert(guess.clone()) {
            return None;
        }
        let new = &self.upgrade.new;
        let values = with_value(
            &new.side.given.values,
            &guess.to,
            guess.from.find(&self.probe)?.clone(),
        );
        let rendered = new.render_with(&values).ok()?;
        Some(resources(
            &rendered,
            &mut self.upgrade.intended.clone(),
            &new.options.namespace,
        ))
    }

    /// The field of `resources` that corresponds to the one in `used`.
    fn field<'r>(&self, used: &Use<'_>, resources: &'r Resources) -> Option<&'r Data> {
        let new = self.upgrade.counterpart(used.resource, resources)?;
        translate(&used.field, &used.resource.data, &new.data).find(&new.data)
    }

    /// Whether the value sets its field again in `resources`, which were rendered with the probe.
    fn is_restored(&self, used: &Use<'_>, resources: &Resources) -> bool {
        let tried = used.value.find(&self.probe);
        let field = self.field(used, resources);
        let shows = || {
            field
                .zip(tried)
                .is_some_and(|(field, tried)| scalar_text(field).contains_str(scalar_text(tried)))
        };
        field != self.field(used, &self.upgrade.new.resources)
            && if tried == used.value.find(self.given) {
                self.holds(used, resources)
            } else {
                shows()
            }
    }

    /// Whether the field is in `resources` as the value had made it. Of a long text, only the value's lines count.
    fn holds(&self, used: &Use<'_>, resources: &Resources) -> bool {
        let Some((before, after)) = used
            .field
            .find(&used.resource.data)
            .zip(self.field(used, resources))
        else {
            return false;
        };
        let value = used
            .value
            .find(self.given)
            .map(scalar_text)
            .unwrap_or_default();
        let (old_text, new_text) = (scalar_text(before), scalar_text(after));
        let mut lines = old_text
            .lines()
            .filter(|line| line.contains_str(&value))
            .peekable();
        before == after
            || old_text.contains(&b'\n')
                && lines.peek().is_some()
                && lines.all(|line| new_text.contains_str(line.trim_ascii()))
    }

    /// Where the value of `uses` may have gone, the likeliest first.
    fn guesses(&self, lost: &ValuePath, uses: &[&Use<'_>]) -> Vec<Move> {
        let new = &self.upgrade.new;
        let mut sources = Vec::new();
        // A map that is printed whole shows only through the keys that it has, in the fields beside this one.
        let mut maps = BTreeMap::<_, BTreeSet<_>>::new();
        for used in uses {
            if let Some(resource) = self.upgrade.counterpart(used.resource, &new.resources)
                && let Some(manifest) = resource.manifest
            {
                let field = translate(&used.field, &used.resource.data, &resource.data);
                let beside = self
                    .printed
                    .iter()
                    .filter(|(at, other, _)| *at == manifest && parent(other) == parent(&field));
                let is_map = |value: &ValuePath| {
                    value
                        .find(&new.traced.values)
                        .is_some_and(|data| data.as_map().is_some())
                };
                for (_, other, value) in
                    beside.filter(|(.., value)| is_map(value) || value.0.len() > 1)
                {
                    let map = if is_map(value) {
                        &value.0
                    } else {
                        parent(value)
                    };
                    maps.entry(map).or_default().insert(other);
                }
                let found = new.traced.sources(manifest, &field.to_string());
                sources.extend(
                    found
                        .into_iter()
                        .filter(|source| source.origin != Origin::User),
                );
            }
        }
        let value = &uses[0].value.0;
        let mut guesses = Vec::new();
        for length in lost.0.len()..=value.len() {
            let (from, rest) = value.split_at(length);
            let from = ValuePath(from.to_vec());
            let moved = from.find(self.given).unwrap_or(&Data::Null);
            let mut guess = |to: &[Step], weight: f64| {
                guesses.push((
                    weight + resemblance(&from.0, to),
                    Move {
                        from: from.clone(),
                        to: ValuePath(to.to_vec()),
                    },
                ))
            };
            for source in &sources {
                let is_alike = source.value == Data::Null
                    || is_scalar(moved) && is_scalar(&source.value)
                    || std::mem::discriminant(moved) == std::mem::discriminant(&source.value);
                match source.path.0.strip_suffix(rest) {
                    Some(to) if !rest.is_empty() && !to.is_empty() => {
                        guess(to, 2.0 + rest.len() as f64 * 2.0)
                    }
                    _ if is_alike => {
                        guess(&source.path.0, if source.is_printed { 1.5 } else { 1.0 })
                    }
                    _ => {}
                }
            }
            for (map, fields) in maps.iter().filter(|_| moved.as_map().is_some()) {
                guess(map, 3.0 - 1.5 / fields.len() as f64);
            }
            // A prefix often becomes a map: `databaseUser` is then `auth.user`.
            let old_name = name(&from.0);
            for path in self
                .declared
                .iter()
                .filter(|path| old_name.ends_with(&name(&path.0)))
            {
                guess(
                    &path.0,
                    if path.0.last() == from.0.last() {
                        0.0
                    } else {
                        1.2
                    },
                );
            }
        }
        guesses.retain(|(_, guess)| guess.from != guess.to);
        guesses.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut seen = HashSet::new();
        guesses
            .into_iter()
            .map(|(_, guess)| guess)
            .filter(|guess| seen.insert(guess.clone()))
            .collect()
    }
}

fn altered(value: &Data) -> Option<Data> {
    match value {
        Data::Bool(truth) => Some((!truth).into()),
        Data::Int(number) => Some(number.wrapping_add(1).into()),
        Data::Float(number) => Some((number + 1.0).into()),
        Data::String(text) => Some(format!("{text}0").into()),
        _ => None,
    }
}

fn parent(path: &ValuePath) -> &[Step] {
    path.0.split_last().map_or(&[], |(_, rest)| rest)
}

/// The last key in lower case.
fn name(path: &[Step]) -> String {
    ValuePath(path[path.len().saturating_sub(1)..].to_vec())
        .to_string()
        .to_lowercase()
}

/// Higher where the keys end alike. A global sets more than the one field, so it is a last resort.
fn resemblance(from: &[Step], to: &[Step]) -> f64 {
    let shared = from
        .iter()
        .rev()
        .zip(to.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let is_global =
        to.contains(&Step::Key(GLOBAL.into())) && !from.contains(&Step::Key(GLOBAL.into()));
    shared as f64 + strsim::sorensen_dice(&name(from), &name(to))
        - f64::from(u8::from(is_global))
        - to.len() as f64 / 100.0
}

/// The field of `new` that corresponds to a field of `old`: a list's item is found by its name or its content.
fn translate<'a>(field: &ValuePath, mut old: &'a Data, mut new: &'a Data) -> ValuePath {
    let mut path = ValuePath::default();
    for step in &field.0 {
        let inside = |data, step: &Step| {
            ValuePath(vec![step.clone()])
                .find(data)
                .unwrap_or(&Data::Null)
        };
        old = inside(old, step);
        let is_container = matches!(path.0.last(), Some(Step::Key(key)) if key == "containers");
        let step = match (step, new.as_list()) {
            (Step::Index(index), Some(items)) => {
                let same = items.iter().position(|item| {
                    item == old || old.get("name").is_some() && item.get("name") == old.get("name")
                });
                // A container is often renamed. Any other named item that is not found is absent.
                Step::Index(
                    same.unwrap_or(if old.get("name").is_some() && !is_container {
                        items.len()
                    } else {
                        *index
                    }),
                )
            }
            _ => step.clone(),
        };
        new = inside(new, &step);
        path.0.push(step);
    }
    path
}

fn declared_paths(declared: &Declaration<'_>, all: &mut Vec<ValuePath>) {
    for key in declared.default_keys() {
        let child = declared.child(Step::Key(key));
        all.push(child.path.clone());
        declared_paths(&child, all);
    }
}
