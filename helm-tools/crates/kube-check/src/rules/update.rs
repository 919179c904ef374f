//! The rules of `tables/update.txt`: defaults, and fields that are fixed.

use std::sync::Arc;

use go_template::{Data, Table};

use super::{Check, Path, Rule, Rules};
use crate::node::{Node, Report};
use crate::{FieldPath, Step};

impl Rules {
    /// Fills in the struct's defaults, in the table's order.
    pub(crate) fn fill(&self, data: &mut Data, release: u32) {
        for rule in &self.rules {
            let [Check::Default(value)] = &rule.checks[..] else {
                continue;
            };
            for path in &rule.paths {
                let is_due = {
                    let report = Report::new(data, release);
                    rule.scope.any(report.root(), |node| {
                        rule.holds(node) && !path.any(node, |value| path.is_given(value))
                    })
                };
                if is_due {
                    *slot(data, rule.scope.steps.iter().chain(&path.steps).copied()) =
                        value.clone();
                }
            }
        }
    }

    /// The fields of `installed` that are fixed, each with those of `changed` that break the rule.
    pub(crate) fn broken<'c>(
        &self,
        installed: Node<'_>,
        changed: &'c [FieldPath],
    ) -> Vec<(&'static str, Vec<&'c FieldPath>)> {
        let paths = |wanted: fn(&Check) -> bool| {
            let rules = self.rules.iter().filter(move |rule: &&Rule| {
                rule.checks.iter().any(wanted) && rule.holds(installed)
            });
            rules.flat_map(|rule| &rule.paths)
        };
        let mutable: Vec<_> = paths(|check| matches!(check, Check::Mutable)).collect();
        let fixed = paths(|check| matches!(check, Check::Immutable)).map(|path| {
            let inside = changed.iter().filter(|field| {
                path.contains(field) && !mutable.iter().any(|free| free.contains(field))
            });
            (path.text, inside.collect::<Vec<_>>())
        });
        fixed.filter(|(_, inside)| !inside.is_empty()).collect()
    }
}

impl Path {
    /// Whether `field` is this path, or lies under it.
    fn contains(&self, field: &FieldPath) -> bool {
        let matches = |(step, found): (&&str, &Step)| {
            *step == "*" || matches!(found, Step::Key(key) if key == step)
        };
        self.steps.len() <= field.0.len() && self.steps.iter().zip(&field.0).all(matches)
    }
}

/// The place under `keys`, with the maps that lead there.
pub(crate) fn slot<'a, 'k>(
    data: &'a mut Data,
    keys: impl IntoIterator<Item = &'k str>,
) -> &'a mut Data {
    keys.into_iter().fold(data, |data, key| {
        if matches!(data, Data::Null) {
            *data = Table::new().into();
        }
        match data {
            Data::Map(table) => Arc::make_mut(table).entry(key.into()).or_default(),
            other => other,
        }
    })
}
