//! A render that leaves out unchanged files, against a whole one, on the sample charts.

#![cfg(test)]

use std::path::Path;
use std::sync::Arc;

use go_template::{Data, Table};
use helm_inspect::trace::with_value;
use helm_render::chart::Chart;
use helm_render::render::{Manifest, Options, render};
use helm_render::values::ValuePath;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::images::for_samples;

const CHANGES_PER_CHART: usize = 20;

/// A change for each place in `data`: another scalar, a new key or a new item.
fn add_changes(path: ValuePath, data: &Data, all: &mut Vec<(ValuePath, Data)>) {
    match data {
        Data::Map(table) => {
            for (key, inner) in table.iter() {
                add_changes(path.key(key.clone()), inner, all);
            }
            all.push((path.key("added"), "new".into()));
        }
        Data::List(items) => {
            let item = items.first().cloned();
            let item = item.unwrap_or_else(|| Table::from([("name".into(), "new".into())]).into());
            all.push((path, [&items[..], &[item]].concat().into()));
        }
        Data::Bool(truth) => all.push((path, (!truth).into())),
        Data::Float(number) => all.push((path, (number + 1.0).into())),
        _ => all.push((path, "new".into())),
    }
}

/// For each change, a manifest that the partial render has wrong, if there is one.
fn faults(_: &Path, chart: &Arc<Chart>) -> Vec<Option<String>> {
    let options = Options {
        lenient: true,
        trace: true,
        skip_schema: true,
        ..Options::default()
    };
    let base = render(chart, &Table::new(), &options).unwrap();
    let partly = Options {
        changed_since: Some(base.trace.clone()),
        ..options.clone()
    };
    let mut changes = Vec::new();
    add_changes(
        ValuePath::default(),
        &Data::Map(base.trace.values.clone()),
        &mut changes,
    );
    let chosen = changes.sample(&mut StdRng::seed_from_u64(1), CHANGES_PER_CHART);
    Vec::from_iter(chosen.map(|(path, value)| {
        let values = with_value(&Table::new(), path, value.clone());
        let [whole, partial] =
            [&options, &partly].map(|options| render(chart, &values, options).unwrap().manifests);
        let is_missed = |manifest: &&Manifest| {
            !partial.contains(manifest) && !base.manifests.contains(manifest)
        };
        let invented = partial.iter().find(|manifest| !whole.contains(manifest));
        let fault = whole.iter().find(is_missed).or(invented)?;
        Some(format!("{path}: {}", fault.source))
    }))
}

#[test]
#[ignore = "needs ../shared"]
fn a_partial_render_has_each_manifest_that_a_change_brings() {
    let checked = for_samples(faults).concat();
    assert!(
        checked.len() > 20 * CHANGES_PER_CHART,
        "is ../shared there?"
    );
    assert_eq!(
        Vec::from_iter(checked.iter().flatten()),
        [""; 0],
        "of {}",
        checked.len()
    );
}
