//! From a field to the lines and values that made it.

use go_template::{Data, Table};

use helm_render::trace::Node;
use helm_render::values::{Step, ValuePath};

use super::resource::Wanted;
use super::{ExplainError, Explanation, LISTED, VALUE_CHARS, absent, conditions, line, shown};
use crate::trace::{Change, FieldPath, MARKER, Source, Traced, is_empty, is_scalar};

/// How many of the values that only picked a field are listed. The further ones say little.
const DECIDING: usize = 3;
/// How many renders may go into checking overrides.
const OVERRIDE_TRIALS: usize = 6;

/// Explains `field` of `resource`. With no field, it explains why the resource is there, or is not.
pub fn explain_field(
    traced: &Traced,
    resource: &str,
    field: &str,
) -> Result<Explanation, ExplainError> {
    let wanted = Wanted::parse(resource)?;
    let Some(resource) = wanted.one(traced)? else {
        return Ok(absent::resource(traced, &wanted));
    };
    let index = resource.manifest;
    let field = field.trim().trim_start_matches('.');
    let is_whole = field.is_empty();
    let field = &(resource.prefix + if is_whole { "kind" } else { field });
    let data = traced.data(index);
    let path = FieldPath::resolve(&data, field);
    let Some(value) = path.path.find(&data) else {
        return Ok(absent::field(traced, index, field, &path));
    };

    let found = traced.follow(index, &path.path);
    let sources = traced.ranked(&found, value);
    let mut explanation = Explanation::of(traced);
    explanation.value = (!is_whole).then(|| shown(value, VALUE_CHARS));
    explanation.includes = found
        .sites
        .iter()
        .filter_map(|site| line(traced, *site))
        .collect();
    explanation.template = explanation.includes.pop();
    if explanation.includes.len() > LISTED {
        explanation.includes.splice(
            LISTED / 2..explanation.includes.len() - LISTED / 2,
            ["...".to_owned()],
        );
    }
    // A condition on the values says more than one on a type or the cluster.
    let mut branches = found.branches.clone();
    branches.sort_by_key(|tag| !matches!(&traced.rendered.trace[*tag], Node::Branch(branch) if branch.condition != 0));
    explanation.conditions = conditions(traced, branches);
    if !is_whole {
        explanation.overrides = overrides(traced, index, &path, value, &sources);
    }
    if found.is_random {
        explanation.notes.push("the chart generates this at random or from the clock, so the value shown is a placeholder".to_owned());
    }
    let (printed, deciding): (Vec<_>, Vec<_>) =
        sources.into_iter().partition(|source| source.is_printed);
    // A map or list decides only by being there, and most of the chart's are around some field.
    let deciding = deciding
        .into_iter()
        .filter(|source| is_scalar(&source.value) && !is_empty(&source.value));
    let listed = printed.into_iter().chain(deciding.take(DECIDING));
    explanation.values = listed.take(LISTED).map(Into::into).collect();
    if explanation.values.is_empty() && explanation.overrides.is_empty() && !is_whole {
        explanation
            .notes
            .push("no value has a part in this field".to_owned());
    }
    Ok(explanation)
}

/// The empty keys with which a render really gives the field another value.
fn overrides(
    traced: &Traced,
    manifest: usize,
    field: &FieldPath,
    value: &Data,
    sources: &[Source],
) -> Vec<String> {
    let empty = sources
        .iter()
        .filter(|source| !source.is_printed && is_empty(&source.value));
    let changes = empty.filter_map(|source| {
        fillings(&source.path, &source.value, field)
            .into_iter()
            .next()
    });
    let works = |change: &Change| {
        let trial = traced.trial(std::slice::from_ref(change), false)?;
        let data = trial.rendered.manifests[counterpart(traced, manifest, &trial)?].data();
        Some(field.path.find(&data)? != value)
    };
    let working = changes
        .take(OVERRIDE_TRIALS)
        .filter(|change| works(change) == Some(true));
    working.map(|change| change.path.to_string()).collect()
}

/// The same resource in another render, where it may have another name.
pub(super) fn counterpart(traced: &Traced, manifest: usize, other: &Traced) -> Option<usize> {
    let own = &traced.rendered.manifests[manifest];
    let alike = |render: &Traced| {
        let manifests = render.rendered.manifests.iter().enumerate();
        let alike =
            manifests.filter(|(_, other)| other.source == own.source && other.kind == own.kind);
        Vec::from_iter(alike.map(|(index, _)| index))
    };
    let (ours, theirs) = (alike(traced), alike(other));
    let by_name = theirs
        .iter()
        .find(|index| other.rendered.manifests[**index].name == own.name);
    let by_position = || {
        theirs
            .get(ours.iter().position(|index| *index == manifest)?)
            .filter(|_| ours.len() == theirs.len())
    };
    by_name.or_else(by_position).copied()
}

/// The likely ways to fill the value at `path`, which holds `current`, so that it sets `field`.
pub(super) fn fillings(path: &ValuePath, current: &Data, field: &FieldPath) -> Vec<Change> {
    let steps = &field.path.0;
    let last_index = steps
        .iter()
        .rposition(|step| matches!(step, Step::Index(_)));
    let by_name = steps
        .iter()
        .rposition(|step| is_named_after(path, step))
        .map(|at| at + 1);
    let starts = match current {
        Data::Map(_) => vec![by_name, Some(field.found), steps.len().checked_sub(1)],
        Data::List(_) => vec![by_name, last_index, Some(steps.len())],
        Data::Null => vec![by_name, Some(steps.len()), Some(field.found)],
        _ => vec![Some(steps.len())],
    };
    let mut changes = Vec::new();
    for start in starts.into_iter().flatten() {
        let mut inner = steps[start..].to_vec();
        match (current, inner.first_mut()) {
            (Data::List(items), Some(Step::Index(index))) => *index = items.len(),
            (Data::Map(_), Some(Step::Index(_))) | (Data::List(_), Some(Step::Key(_))) => continue,
            (Data::Map(_) | Data::List(_), None) if !is_empty(current) => continue,
            _ => {}
        }
        let mut change = Change::away_from(path, current);
        if !inner.is_empty() {
            change.value = MARKER.into();
            if let (Some(name), Some(at)) = (
                &field.missing_item,
                last_index.and_then(|at| at.checked_sub(start)),
            ) {
                let key = match inner.split_off(at + 1).pop() {
                    Some(Step::Key(key)) => key,
                    _ => "value".into(),
                };
                change.value =
                    Table::from([(key, MARKER.into()), ("name".into(), name.clone().into())])
                        .into();
            }
            change.path.0.extend(inner);
        }
        if !changes.contains(&change) {
            changes.push(change);
        }
    }
    changes
}

/// Whether the last key of `path` is like `step`, as `podAnnotations` is like `annotations`.
pub(super) fn is_named_after(path: &ValuePath, step: &Step) -> bool {
    let (Some(Step::Key(own)), Step::Key(key)) = (path.0.last(), step) else {
        return false;
    };
    let (own, key) = (own.text().to_lowercase(), key.text().to_lowercase());
    own.contains(&key) || own.len() > 4 && key.contains(&own)
}
