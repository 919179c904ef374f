//! Finds the user's values that change nothing, though the chart knows their keys.
//!
//! The trace names the values that reach no output, a render without them confirms it, and a
//! search finds the switch that they wait for.

use go_template::{Data, Table};
use helm_render::render::ProblemKind;
use helm_render::values::{Step, ValuePath};

use super::advice::UnknownKey;
use super::declared::Switches;
use super::survey::Survey;
use super::uses::Uses;
use crate::declaration::Declaration;
use crate::trace::{Change, Traced, is_empty, without_value};
use crate::{Finding, FindingKind};

/// How many renders may go into confirming, into the search for one switch, and into all searches.
const CONFIRMATIONS: usize = 8;
const TRIALS: usize = 6;
const ALL_TRIALS: usize = 20;
/// More values than this behind one switch get one warning together.
const SEPARATE: usize = 3;

/// The warnings for values without effect, but for those that are `reported` already.
pub(super) fn values(traced: &Traced, reported: &[Finding]) -> Vec<Finding> {
    // A template that failed has not read all that it would.
    let stops = |kind| {
        matches!(
            kind,
            ProblemKind::Template | ProblemKind::Manifest | ProblemKind::Chart
        )
    };
    let Some(given) = traced.given.as_map().filter(|_| {
        !traced
            .rendered
            .warnings
            .iter()
            .any(|problem| stops(problem.kind))
    }) else {
        return Vec::new();
    };
    let mut suspects = Vec::new();
    let mut switches = Switches::default();
    add_suspects(
        traced,
        &Declaration::top(&traced.chart),
        given,
        &mut switches,
        &mut suspects,
    );
    suspects.retain(|path| {
        let around = |length| ValuePath(path.0[..length].to_vec()).to_string();
        !(1..=path.0.len())
            .map(around)
            .any(|path| reported.iter().any(|finding| finding.path == path))
    });
    // Those that were read are the likelier to have an effect after all, so they are tried together.
    suspects.sort_by_key(|path| traced.is_read(path));
    let mut idle = confirmed(traced, given, &suspects, &mut { CONFIRMATIONS });
    if idle.is_empty() {
        return Vec::new();
    }
    idle.sort();

    let uses = Survey::of(&traced.chart).uses(&traced.chart, given);
    let mut findings = Vec::new();
    let mut renders = ALL_TRIALS;
    let mut known: Vec<(Vec<Change>, Traced)> = Vec::new();
    while let Some(path) = idle.first().cloned() {
        if let Some((key, finding)) = uses
            .as_ref()
            .as_ref()
            .ok()
            .and_then(|uses| never_read(traced, uses, &path))
        {
            idle.retain(|other| !other.0.starts_with(&key.0));
            findings.push(finding);
            continue;
        }
        let reaches = |(_, render): &&(Vec<Change>, Traced)| render.reaches_output(&path);
        if !known.iter().any(|found| reaches(&found)) {
            let allowed = renders.min(TRIALS);
            let mut left = allowed;
            known.extend(traced.switch_for(&path, &mut left));
            renders -= allowed - left;
        }
        let found = known.iter().find(reaches);
        let group;
        (group, idle) = idle
            .into_iter()
            .partition::<Vec<_>, _>(|other| match &found {
                Some((_, render)) => render.reaches_output(other) && other.0[0] == path.0[0],
                None => {
                    *other == path
                        || path.0.len() > 1 && other.0.starts_with(&path.0[..path.0.len() - 1])
                }
            });
        let reason = match found {
            Some((changes, _)) => {
                let states = changes.iter().map(|change| state(traced, change));
                format!(
                    "has no effect while {}",
                    Vec::from_iter(states).join(" and ")
                )
            }
            None => {
                "changes nothing that is rendered, with these values and this cluster".to_owned()
            }
        };
        findings.extend(report(&group, &reason));
    }
    findings
}

/// Adds the paths of the values in `given` that differ from their defaults and reach no output.
fn add_suspects(
    traced: &Traced,
    declared: &Declaration<'_>,
    given: &Table,
    switches: &mut Switches,
    suspects: &mut Vec<ValuePath>,
) {
    switches.note(declared);
    for (key, value) in given {
        if value.as_map().is_none() && traced.reaches_output(&declared.path.key(key.clone())) {
            continue;
        }
        let inner = declared.enter(Step::Key(key.clone()));
        // To turn something off is an effect, and so is to leave it off.
        let is_off = is_empty(value) || *value == Data::Bool(false);
        match value {
            Data::Map(table) => add_suspects(traced, &inner, table, switches, suspects),
            _ if is_off || inner.default() == Some(value) || switches.contains(&inner.path) => {}
            _ => suspects.push(inner.path),
        }
    }
}

/// The `suspects` without which the render is the same.
fn confirmed(
    traced: &Traced,
    given: &Table,
    suspects: &[ValuePath],
    renders: &mut usize,
) -> Vec<ValuePath> {
    if suspects.is_empty() || *renders == 0 {
        return Vec::new();
    }
    *renders -= 1;
    let without = |rest, path: &ValuePath| without_value(rest, &path.0);
    let rest = suspects.iter().fold(given.clone(), without);
    let refusals = |render: &Traced| {
        let problems = render.rendered.warnings.iter();
        Vec::from_iter(
            problems
                .filter(|problem| problem.kind != ProblemKind::Schema)
                .cloned(),
        )
    };
    let is_same = traced.with_values(&rest, false).is_some_and(|other| {
        other.rendered.manifests == traced.rendered.manifests
            && other.rendered.notes == traced.rendered.notes
            && refusals(&other) == refusals(traced)
    });
    match suspects {
        _ if is_same => suspects.to_vec(),
        [_] => Vec::new(),
        _ => {
            let unread = suspects.partition_point(|path| !traced.is_read(path));
            let middle = if (1..suspects.len()).contains(&unread) {
                unread
            } else {
                suspects.len() / 2
            };
            let (first, second) = suspects.split_at(middle);
            [first, second]
                .map(|half| confirmed(traced, given, half, renders))
                .concat()
        }
    }
}

/// The first key on the way to `path` that no branch of any template reads, and its warning.
fn never_read(traced: &Traced, uses: &Uses, path: &ValuePath) -> Option<(ValuePath, Finding)> {
    (0..path.0.len()).find_map(|length| {
        let near = ValuePath(path.0[..length].to_vec());
        let Step::Key(key) = &path.0[length] else {
            return None;
        };
        let usage = uses.at(&near);
        let own = near.key(key.clone());
        if usage.takes_any_key || usage.keys.contains(key) || traced.is_named(&own) {
            return None;
        }
        let unknown = UnknownKey {
            near: &near,
            key: &key.text(),
            value: own.find(&traced.given)?,
            slip: None,
        };
        let elsewhere = unknown.elsewhere(&traced.chart).join(" or ");
        let advice = if elsewhere.is_empty() {
            elsewhere
        } else {
            format!("; did you mean {elsewhere}?")
        };
        let message = format!("this key has no effect: no template reads it{advice}");
        Some((
            own.clone(),
            Finding::new(FindingKind::NoEffect, own, message),
        ))
    })
}

/// Such as `metrics.enabled is false`.
fn state(traced: &Traced, Change { path, value }: &Change) -> String {
    match (
        path.find(&traced.values).filter(|now| !is_empty(now)),
        value,
    ) {
        (_, Data::Bool(wanted)) => format!("{path} is {}", !wanted),
        (Some(_), wanted) if is_empty(wanted) => format!("{path} is set"),
        (_, Data::String(wanted)) if wanted != crate::trace::MARKER => {
            format!("{path} is not {wanted:?}")
        }
        (Some(now), _) => format!("{path} is {}", crate::trace::scalar_text(now)),
        (None, _) => format!("{path} is empty"),
    }
}

fn report(group: &[ValuePath], reason: &str) -> Vec<Finding> {
    let (Some(first), Some(last)) = (group.first(), group.last()) else {
        return Vec::new();
    };
    if group.len() <= SEPARATE {
        let finding =
            |path| Finding::new(FindingKind::NoEffect, path, format!("this key {reason}"));
        return group.iter().map(finding).collect();
    }
    let shared = first
        .0
        .iter()
        .zip(&last.0)
        .take_while(|(one, other)| one == other)
        .count();
    let inner = group
        .iter()
        .map(|path| ValuePath(path.0[shared..].to_vec()).to_string());
    let inner = go_template::clip(&Vec::from_iter(inner).join(", "), 300).into_owned();
    let message = format!("each of {} keys here {reason}: {inner}", group.len());
    vec![Finding::new(
        FindingKind::NoEffect,
        ValuePath(first.0[..shared].to_vec()),
        message,
    )]
}
