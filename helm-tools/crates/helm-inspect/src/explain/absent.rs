//! Finds the values that would add a resource or a field.

use bstr::ByteSlice;
use go_template::Data;
use helm_render::chart::Chart;
use helm_render::render::Manifest;
use helm_render::values::{Step, ValuePath};

use super::field::{counterpart, fillings, is_named_after};
use super::resource::{Resource, Wanted};
use super::{Explanation, TRIALS, conditions, setting};
use crate::trace::{Change, FieldPath, Traced, is_empty, is_scalar};

pub(super) fn resource(traced: &Traced, wanted: &Wanted<'_>) -> Explanation {
    let mut explanation = Explanation::of(traced);
    if let Some(file) = wanted.crd_file(traced) {
        explanation.notes.push(format!(
            "this resource lies in {file}, which is no template: no value has a part in it"
        ));
        return explanation;
    }
    let kind = wanted.kind.to_lowercase();
    let declares = |text: &[u8]| {
        let kinds = text
            .split_str("kind:")
            .skip(1)
            .filter_map(|rest| rest.lines().next());
        kinds
            .map(|line| line.trim_with(|c| !c.is_alphanumeric()))
            .any(|found| found.eq_ignore_ascii_case(kind.as_bytes()))
    };
    let has_kind = |chart: &Chart| {
        let charts = chart.with_descendants();
        charts
            .iter()
            .flat_map(|chart| chart.templates())
            .any(|file| declares(&file.data))
    };
    let words = Vec::from_iter(
        wanted
            .name
            .unwrap_or_default()
            .split('-')
            .filter(|word| word.len() > 2),
    );
    let candidates = |render: &Traced| {
        let mentions = |text: &[u8]| text.to_ascii_lowercase().contains_str(&kind);
        let switches = render.find_switches(|file, text| mentions(file) || mentions(text));
        let scored = switches.into_iter().map(|switch| {
            let place = format!("{} {}", switch.file, switch.change.path).to_lowercase();
            let base = match switch.subchart {
                Some(chart) if !has_kind(chart) => 0,
                Some(_) => 8,
                None => {
                    1 + 10 * usize::from(declares(switch.text))
                        + 2 * usize::from(place.contains(&kind))
                }
            };
            let likeness = 3 * words.iter().filter(|word| place.contains(**word)).count()
                + usize::from(switch.change.value == Data::Bool(true));
            (
                if base == 0 { 0 } else { base + likeness },
                switch.text.as_ptr().addr(),
                switch.change,
            )
        });
        scored.collect()
    };
    let names =
        |render: &Traced| Vec::from_iter(wanted.of_its_kind(render).iter().map(Resource::label));
    let present = names(traced);
    let mut others = Vec::new();
    let found = traced.search(&mut { TRIALS }, candidates, |render, changes| {
        let new = names(render)
            .into_iter()
            .filter(|name| !present.contains(name));
        for name in new {
            if others.iter().all(|(other, _)| *other != name) {
                others.push((name, Vec::from_iter(changes.iter().map(setting)).join(", ")));
            }
        }
        !wanted.all(render).is_empty()
    });

    let mut notes = Vec::new();
    if let Some((changes, render)) = found
        && let Some(added) = wanted.all(&render).first()
    {
        explanation.needs = changes.iter().map(setting).collect();
        let source = &render.rendered.manifests[added.manifest].source;
        notes.push(format!(
            "{} is absent; with what `needs` lists, {source} renders it",
            added.label()
        ));
        explanation.conditions = blocking(traced, |file, text| {
            *file == *source.as_bytes() && declares(text)
        });
    } else {
        explanation.conditions = blocking(traced, |_, text| declares(text));
        notes.push(if has_kind(&traced.chart) || !present.is_empty() {
            "this resource is absent, and no switch that was tried adds it; a condition may depend on api_versions or kube_version".to_owned()
        } else {
            format!("the chart has no template for the kind {}, and no switch that adds one", wanted.kind)
        });
        if !present.is_empty() {
            notes.push(format!(
                "rendered are: {}",
                present[..present.len().min(20)].join(", ")
            ));
        }
        notes.extend(
            others
                .iter()
                .take(4)
                .map(|(name, changes)| format!("{changes} would add {name}")),
        );
    }
    explanation.notes.extend(notes);
    explanation
}

pub(super) fn field(traced: &Traced, manifest: usize, text: &str, path: &FieldPath) -> Explanation {
    let Manifest { source, .. } = &traced.rendered.manifests[manifest];
    let missing = &path.path.0[path.found..];
    let writes = |text: &[u8]| {
        let written =
            |step: &&Step| matches!(step, Step::Key(key) if text.contains_str(format!("{key}:")));
        missing.iter().filter(written).count()
            + usize::from(
                path.missing_item
                    .as_ref()
                    .is_some_and(|name| text.contains_str(name)),
            )
    };
    let resolve = |render: &Traced| {
        let index = counterpart(traced, manifest, render)?;
        Some((index, FieldPath::resolve(&render.data(index), text)))
    };
    let candidates = |render: &Traced| {
        let Some((index, path)) = resolve(render) else {
            return Vec::new();
        };
        let mut all = Vec::new();
        // The nearest field around it may be a map or list that is printed whole, or could be.
        let around = render.follow(index, &ValuePath(path.existing().to_vec()));
        let likeness = |value: &ValuePath| {
            let is_like = |step: &Step| is_named_after(value, step);
            let last_key = path
                .existing()
                .iter()
                .rfind(|step| matches!(step, Step::Key(_)));
            4 * usize::from(path.path.0[path.found..].iter().any(is_like))
                + 3 * usize::from(last_key.is_some_and(is_like))
        };
        let parents = around
            .printed
            .iter()
            .map(|value| ValuePath(value.0[..value.0.len().saturating_sub(1)].to_vec()));
        let direct = around.printed.iter().chain(&around.deciding).cloned();
        for value in direct.chain(parents).filter(|value| likeness(value) > 0) {
            let current = value.find(&render.values).unwrap_or(&Data::Null);
            if is_empty(current) || !is_scalar(current) {
                let changes = fillings(&render.canonical(&value), current, &path)
                    .into_iter()
                    .enumerate();
                all.extend(changes.map(|(rank, change)| {
                    (6 + likeness(&value) + path.found - rank, path.found, change)
                }));
            }
        }
        for switch in render
            .find_switches(|file, _| file == source)
            .into_iter()
            .filter(|switch| switch.subchart.is_none())
        {
            let value = &switch.change.path;
            let is_near = around
                .deciding
                .iter()
                .any(|near| render.canonical(near) == *value);
            let score = 5 * writes(switch.text) + likeness(value) + usize::from(is_near);
            // Of two branches that write the key, the shorter is more likely to be about it.
            let score = score
                + usize::from(score > 0 && switch.text.len() < 400)
                + usize::from(score > 0) * path.found;
            let current = value.find(&render.values).unwrap_or(&Data::Null);
            let is_filling = is_empty(current)
                && switch.change == Change::away_from(value, current)
                && switch.change.value != Data::Bool(true);
            let changes = if is_filling {
                fillings(value, current, &path)
            } else {
                vec![switch.change]
            };
            all.extend(changes.into_iter().enumerate().map(|(rank, change)| {
                (
                    score.saturating_sub(rank),
                    switch.text.as_ptr().addr(),
                    change,
                )
            }));
        }
        all
    };
    let found = traced.search(&mut { TRIALS }, candidates, |render, _| {
        resolve(render).is_some_and(|(_, path)| path.exists())
    });

    let mut explanation = Explanation::of(traced);
    explanation.conditions = blocking(traced, |file, text| {
        *file == *source.as_bytes() && writes(text) > 0
    });
    let around = ValuePath(path.existing().to_vec());
    let keys = around
        .find(&traced.data(manifest))
        .and_then(Data::as_map)
        .map(|table| {
            format!(
                ". At that level are: {}",
                Vec::from_iter(table.keys().take(20).map(ToString::to_string)).join(", ")
            )
        });
    explanation.notes.push(match found {
        Some((changes, _)) => {
            explanation.needs = changes.iter().map(setting).collect();
            "this field is absent; with what `needs` lists, it is rendered".to_owned()
        }
        None if explanation.conditions.is_empty() => {
            format!("this field is absent, and the chart has no key for it that could be found{}", keys.unwrap_or_default())
        }
        None => "this field is absent, and no value that was tried adds it; `conditions` has the branches that write it".to_owned(),
    });
    explanation
}

/// The conditions of the skipped branches whose file and text are `wanted`.
fn blocking(traced: &Traced, wanted: impl Fn(&[u8], &[u8]) -> bool) -> Vec<String> {
    let branches = traced
        .skipped_branches()
        .filter(|(.., file, text)| wanted(file, text));
    conditions(traced, branches.map(|(tag, ..)| tag))
}
