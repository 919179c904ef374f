//! From a value to the fields that it sets.

use go_template::Data;
use helm_render::values::{Step, ValuePath};

use super::field::counterpart;
use super::{Explanation, TRIALS, VALUE_CHARS, resource_name, setting, shown};
use crate::declaration::{Declaration, without_values_prefix};
use crate::nearest;
use crate::trace::{Change, FieldPath, MARKER, Origin, Traced, is_empty, is_scalar};

/// The listed fields take at most this many bytes.
const FIELD_BYTES: usize = 2500;

/// Explains the value at `path`, such as `image.tag`.
pub fn explain_value(traced: &Traced, path: &str) -> Explanation {
    let field = FieldPath::resolve(&traced.values, without_values_prefix(path));
    let around = ValuePath(field.existing().to_vec());
    if let Some(Data::List(items)) = around.find(&traced.values).filter(|_| !field.exists()) {
        let mut explanation = Explanation::of(traced);
        explanation.notes.push(format!(
            "the list {around} has no such item, as its length is {}; give values that add it, or ask about the list",
            items.len()
        ));
        return explanation;
    }
    let path = field.path;
    let declared = path
        .0
        .iter()
        .fold(Declaration::top(&traced.chart), |declared, step| {
            declared.enter(step.clone())
        });
    let mut source = traced.source(&path, true);
    // The defaults of a disabled subchart are not among the values.
    if let (Origin::Unset, Some(default)) = (source.origin, declared.default()) {
        source.value = default.clone();
        source.origin = Origin::Default;
    }
    let value = source.value.clone();
    let mut explanation = Explanation::of(traced);
    explanation.value = Some(shown(&value, VALUE_CHARS));
    explanation.values.push(source.into());

    let mut other = Change::away_from(&path, &value);
    if matches!(value, Data::String(_)) {
        other.value = MARKER.into();
    }
    let is_off = is_empty(&value) || value == Data::Bool(false);
    let mut note = None;
    let mut fields = if is_empty(&value) {
        Vec::new()
    } else {
        printed(traced, &path)
    };
    if fields.is_empty() || matches!(value, Data::Bool(_)) {
        let trial = traced.trial(std::slice::from_ref(&other), true);
        let changed = trial
            .as_ref()
            .map(|trial| fields_set(traced, trial, &path))
            .unwrap_or_default();
        if !changed.is_empty() {
            note = Some(format!(
                "`fields` has what changes with {}",
                setting(&other)
            ));
            fields = changed;
        } else if fields.is_empty() {
            let start = trial.as_ref().filter(|_| is_off).unwrap_or(traced);
            note = Some(match start.switch_for(&path, &mut { TRIALS }) {
                Some((changes, render)) => {
                    explanation.needs = changes.iter().map(setting).collect();
                    let without = if is_off { Change { path: path.clone(), value } } else { other };
                    let without = render.trial(&[without], false);
                    fields = without.map(|without| fields_set(&without, &render, &path)).unwrap_or_default();
                    "it has no effect now; `fields` has what it sets with what `needs` lists".to_owned()
                }
                None if declared.is_declared() || traced.is_read(&path) => {
                    "another value here changes no manifest, and no switch that was tried gives it an effect".to_owned()
                }
                None => format!("the chart does not declare or read this key{}", suggestion(traced, &path)),
            });
        }
    }
    explanation.notes.extend(note);
    let count = fields.len();
    let mut bytes = 0;
    fields.retain(|field| {
        bytes += field.len() + 3;
        bytes <= FIELD_BYTES
    });
    if fields.len() < count {
        explanation
            .notes
            .push(format!("{} more fields are left out", count - fields.len()));
    }
    explanation.fields = fields;
    explanation
}

fn suggestion(traced: &Traced, path: &ValuePath) -> String {
    let mut declared = Declaration::top(&traced.chart);
    for step in &path.0 {
        let inner = declared.enter(step.clone());
        if let (Step::Key(key), false) = (step, inner.is_declared()) {
            let known =
                nearest::ranked(&key.text(), declared.keys().iter().map(ToString::to_string));
            let near = known
                .iter()
                .find(|real| nearest::resembles(&key.text(), real));
            return near
                .map(|real| format!("; did you mean {}?", declared.path.key(real)))
                .unwrap_or_default();
        }
        declared = inner;
    }
    String::new()
}

/// The fields that are made of the value at `path`, or of values inside it.
fn printed(traced: &Traced, path: &ValuePath) -> Vec<String> {
    let mut fields = Vec::new();
    if traced.reaches_output(path) {
        for (manifest, field, value) in traced.printed_values() {
            if value.0.starts_with(&path.0) || !value.0.is_empty() && path.0.starts_with(&value.0) {
                fields.push(format!(
                    "{} {field}",
                    resource_name(&traced.rendered.manifests[manifest])
                ));
            }
        }
    }
    fields.dedup();
    fields
}

/// The fields that the value at `path` sets in `after`, or else all that differs from `before`.
fn fields_set(before: &Traced, after: &Traced, path: &ValuePath) -> Vec<String> {
    let is_switch = matches!(path.find(&after.values), Some(Data::Bool(_)));
    let mut fields = if is_switch {
        Vec::new()
    } else {
        printed(after, path)
    };
    if !fields.is_empty() {
        return fields;
    }
    let mut is_new = vec![true; after.rendered.manifests.len()];
    for (index, manifest) in before.rendered.manifests.iter().enumerate() {
        let name = resource_name(manifest);
        let Some(other) = counterpart(before, index, after) else {
            fields.push(name);
            continue;
        };
        is_new[other] = false;
        if manifest.content != after.rendered.manifests[other].content {
            let paths = differences(
                ValuePath::default(),
                &before.data(index),
                &after.data(other),
            );
            fields.extend(paths.iter().map(|field| format!("{name} {field}")));
        }
    }
    let added = after
        .rendered
        .manifests
        .iter()
        .zip(is_new)
        .filter(|(_, is_new)| *is_new);
    added
        .map(|(manifest, _)| resource_name(manifest))
        .chain(fields)
        .collect()
}

/// The outermost fields that differ. A list that changes its length differs as a whole.
fn differences(path: ValuePath, old: &Data, new: &Data) -> Vec<ValuePath> {
    let inside = |step: Step| {
        let at = |data| {
            ValuePath(vec![step.clone()])
                .find(data)
                .unwrap_or(&Data::Null)
        };
        differences(path.then(step.clone()), at(old), at(new))
    };
    match (old, new) {
        _ if old == new => Vec::new(),
        (Data::Map(old), Data::Map(new)) => {
            let keys = old
                .keys()
                .chain(new.keys().filter(|key| !old.contains_key(*key)));
            keys.cloned().map(Step::Key).flat_map(inside).collect()
        }
        (Data::List(old), Data::List(new))
            if old.len() == new.len() && !old.iter().all(is_scalar) =>
        {
            (0..old.len()).map(Step::Index).flat_map(inside).collect()
        }
        _ => vec![path],
    }
}
