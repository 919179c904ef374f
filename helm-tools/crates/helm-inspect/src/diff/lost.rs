//! The user's values that lose their effect.

use std::collections::HashMap;

use bstr::ByteSlice;
use go_template::Data;
use helm_render::values::{Step, ValuePath};
use kube_check::Identity;

use super::Concern;
use super::moved::{Search, Use};
use super::release::Upgrade;
use crate::declaration::{Declaration, is_under};
use crate::trace::{Traced, is_empty, is_scalar, leaves, scalar_text, without_value};

/// A key of the user's that had an effect, and under which nothing has one any more.
pub(super) struct Lost {
    pub(super) path: ValuePath,
    /// The fields that it set.
    fields: Vec<(Identity, String)>,
    /// Each part of it that was found again, with its new key.
    moves: Vec<(ValuePath, ValuePath)>,
}

impl Lost {
    pub(super) fn new_path(&self) -> String {
        let whole = self.moves.iter().find(|(from, _)| *from == self.path);
        whole.map(|(_, to)| to.to_string()).unwrap_or_default()
    }

    pub(super) fn fix(&self) -> String {
        let moves: Vec<_> = self
            .moves
            .iter()
            .map(|(from, to)| format!("{from} is now {to}"))
            .collect();
        if moves.is_empty() {
            "no new key was found to set the same fields; see the authors' notes".to_owned()
        } else {
            moves.join(", ")
        }
    }

    /// Whether it set `field` of `resource`, or something inside that.
    pub(super) fn had_set(&self, resource: &Identity, field: &str) -> bool {
        self.fields
            .iter()
            .any(|(id, own)| id == resource && is_under(own, field))
    }

    /// Whether `path` is this key, or lies under or above it.
    pub(super) fn overlaps(&self, path: &str) -> bool {
        let own = self.path.to_string();
        is_under(&own, path) || is_under(path, &own)
    }

    pub(super) fn concern(&self, upgrade: &Upgrade<'_>) -> Concern {
        let chart = format!("Chart/{}", upgrade.new.side.chart.metadata().name);
        let (resource, namespace) = self
            .fields
            .first()
            .map_or((chart, String::new()), |(id, _)| upgrade.label(id));
        Concern {
            resource,
            namespace,
            field: self
                .fields
                .first()
                .map(|(_, field)| field.clone())
                .unwrap_or_default(),
            why: format!("your value {} has no effect any more", self.path),
            fix: self.fix(),
            path: self.path.to_string(),
            new_path: self.new_path(),
        }
    }
}

pub(super) fn values(upgrade: &Upgrade<'_>) -> Vec<Lost> {
    let (old, new) = (&upgrade.old, &upgrade.new);
    let given = Data::from(new.side.given.values.clone());
    let mut paths = Vec::new();
    collect(
        upgrade,
        &Declaration::top(new.side.chart),
        &given,
        &mut paths,
    );
    if paths.is_empty() {
        return Vec::new();
    }
    // A trace does not see all that a value decides, such as whether a subchart is on. A render does.
    let are_idle = |paths: &[ValuePath]| {
        let values = paths
            .iter()
            .fold(new.side.given.values.clone(), |values, path| {
                without_value(values, &path.0)
            });
        new.render_with(&values)
            .is_ok_and(|rendered| rendered.manifests == new.traced.rendered.manifests)
    };
    if !are_idle(&paths) {
        paths.retain(|path| are_idle(std::slice::from_ref(path)));
    }

    let by_manifest: HashMap<_, _> = old
        .resources
        .values()
        .filter_map(|resource| Some((resource.manifest?, resource)))
        .collect();
    let mut uses = Vec::new();
    for (manifest, field, value) in old.traced.printed_values() {
        let Some((resource, content)) = by_manifest
            .get(&manifest)
            .and_then(|resource| Some((*resource, field.find(&resource.data)?)))
        else {
            continue;
        };
        let inner = value
            .find(&given)
            .map(|data| leaves(&value, data))
            .unwrap_or_default();
        let is_alone = inner.len() == 1;
        let shown = inner
            .into_iter()
            .filter(|(_, leaf)| is_alone || scalar_text(content).contains_str(scalar_text(leaf)));
        uses.extend(shown.map(|(value, _)| Use {
            value,
            resource,
            field: field.clone(),
        }));
    }
    let mut search = Search::new(upgrade, &given);
    let lost = paths.into_iter().map(|path| {
        let uses: Vec<_> = uses
            .iter()
            .filter(|used| used.value.0.starts_with(&path.0))
            .collect();
        Lost {
            fields: uses
                .iter()
                .map(|used| (used.resource.id.clone(), used.field.to_string()))
                .collect(),
            moves: search.moves(&path, &uses),
            path,
        }
    });
    lost.collect()
}

/// Adds the lost keys under `declared`. A map that the new version lacks altogether is one key.
/// Says whether anything there still has an effect.
fn collect(
    upgrade: &Upgrade<'_>,
    declared: &Declaration<'_>,
    given: &Data,
    lost: &mut Vec<ValuePath>,
) -> bool {
    let path = &declared.path;
    let Some(table) = given.as_map().filter(|table| !table.is_empty()) else {
        let has_effect = |traced: &Traced| {
            traced.reaches_output(path) || is_empty(given) && traced.is_read(path)
        };
        let says_something = is_scalar(given) || !is_empty(given);
        let was_given = path.find(&upgrade.old.traced.given).is_some();
        if says_something
            && was_given
            && has_effect(&upgrade.old.traced)
            && !has_effect(&upgrade.new.traced)
        {
            lost.push(path.clone());
        }
        return has_effect(&upgrade.new.traced);
    };
    let before = lost.len();
    let mut has_effect = false;
    for (key, inner) in table {
        has_effect |= collect(
            upgrade,
            &declared.child(Step::Key(key.clone())),
            inner,
            lost,
        );
    }
    if lost.len() > before && !has_effect && declared.default().is_none() && !path.0.is_empty() {
        lost.splice(before.., [path.clone()]);
    }
    has_effect
}
