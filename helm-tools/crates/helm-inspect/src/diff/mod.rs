//! Reviews an upgrade: whether it fails, what it hurts, and what it changes.

mod blockers;
mod chart;
mod defaults;
mod fields;
mod hunks;
mod lost;
mod moved;
mod notes;
mod release;
mod resource;
mod risks;
mod view;

use std::sync::Arc;

use go_template::Data;
use helm_render::chart::Chart;
use helm_render::render::{Problem, ProblemKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::notes::Note;
use self::release::Upgrade;
pub use self::view::{Review, View};
use crate::{Finding, FindingKind, Given, images};

/// A chart, and the values that it has on one side of the upgrade.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// The chart.
    pub chart: &'a Arc<Chart>,
    /// Its values and settings.
    pub given: &'a Given,
}

/// All that is known of an upgrade. [`Comparison::review`] chooses what to show.
#[derive(Default)]
pub struct Comparison {
    blockers: Vec<Concern>,
    risks: Vec<Concern>,
    restarts: Vec<String>,
    unknown_keys: Vec<Finding>,
    warnings: Vec<String>,
    changes: Vec<Change<Data>>,
    notes: Vec<Note>,
}

// Doc comments would become part of every tool list.
#[allow(missing_docs)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Concern {
    // `Kind/name`, or `Chart/name` for the chart's own refusal.
    pub resource: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub field: String,
    pub why: String,
    pub fix: String,
    // The user's value that it is about.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
    // The key that has taken over that value's job.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub new_path: String,
}

#[allow(missing_docs)]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Change<V = serde_json::Value> {
    #[schemars(with = "String")]
    pub area: Area,
    pub change: ChangeKind,
    // A value's path, an image's repository, a resource as `Kind/name`, and so on.
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    // The part of a dependency or resource that differs.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub field: String,
    // Where a hunk of a long text starts in the old one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "usize")]
    pub line: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<V>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<V>,
}

#[allow(missing_docs)]
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    Chart,
    Dependencies,
    Images,
    Values,
    Crds,
    Resources,
    Notes,
}

#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Removed,
    Changed,
}

/// Records the changes of one thing.
struct Changes<'a> {
    list: &'a mut Vec<Change<Data>>,
    area: Area,
    name: &'a str,
    namespace: &'a str,
}

impl<'a> Changes<'a> {
    fn of(list: &'a mut Vec<Change<Data>>, area: Area, name: &'a str) -> Self {
        Self {
            list,
            area,
            name,
            namespace: "",
        }
    }

    fn push(&mut self, field: &str, line: Option<usize>, from: Option<Data>, to: Option<Data>) {
        let change = match (&from, &to) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Removed,
            _ => ChangeKind::Changed,
        };
        self.list.push(Change {
            area: self.area,
            change,
            name: self.name.to_owned(),
            namespace: self.namespace.to_owned(),
            field: field.to_owned(),
            line,
            from,
            to,
        });
    }

    /// Records a difference, if there is one: for two long texts, each of its hunks.
    fn add(&mut self, field: &str, from: Option<&Data>, to: Option<&Data>) {
        match (from, to) {
            _ if from == to => {}
            (Some(Data::String(from)), Some(Data::String(to)))
                if hunks::is_long(from) || hunks::is_long(to) =>
            {
                for hunk in hunks::between(&from.text(), &to.text()) {
                    self.push(
                        field,
                        Some(hunk.line),
                        Some(hunk.from.into()),
                        Some(hunk.to.into()),
                    );
                }
            }
            _ => self.push(field, None, from.cloned(), to.cloned()),
        }
    }

    /// The same for texts, of which the empty one is absent.
    fn text(&mut self, field: &str, from: &str, to: &str) {
        let [from, to] = [from, to].map(|text| (!text.is_empty()).then(|| Data::from(text)));
        if from != to {
            self.push(field, None, from, to);
        }
    }
}

/// Reviews an upgrade from `old` to `new`. Only a limit or a bad option is an error.
pub fn compare(old: Side<'_>, new: Side<'_>) -> Result<Comparison, Problem> {
    let mut found = Comparison {
        notes: notes::between(old.chart, new.chart),
        ..Comparison::default()
    };
    chart::metadata(&mut found.changes, old.chart, new.chart);
    chart::dependencies(&mut found.changes, "", old.chart, new.chart);
    defaults::compare(&mut found.changes, old.chart, new.chart);
    match Upgrade::render(old, new) {
        Ok(upgrade) => found.add_rendered(&upgrade)?,
        // Without both renders nothing says that the upgrade goes through.
        Err((side, problem)) if problem.kind == ProblemKind::Values => {
            let version = &side.chart.metadata().version;
            found.warnings.push(format!(
                "{version}: {problem}; images, CRDs and resources were not compared"
            ));
            found
                .blockers
                .push(blockers::of_chart(side.chart, &problem));
        }
        Err((_, problem)) => return Err(problem),
    }
    found.changes.sort_by_key(|change| change.area);
    Ok(found)
}

impl Comparison {
    fn add_rendered(&mut self, upgrade: &Upgrade<'_>) -> Result<(), Problem> {
        let [old_images, new_images] = [&upgrade.old, &upgrade.new].map(|release| {
            let found = images::discover(&release.traced.rendered, true);
            let version = &release.side.chart.metadata().version;
            self.warnings.extend(
                found
                    .warnings
                    .iter()
                    .map(|warning| format!("{version}: {warning}")),
            );
            found.images
        });
        chart::images(&mut self.changes, &old_images, &new_images);
        fields::compare(&mut self.changes, upgrade);
        self.restarts = risks::restarts(upgrade);

        let lost = lost::values(upgrade);
        self.blockers = blockers::find(upgrade, &lost, &mut self.warnings);
        self.risks = risks::find(upgrade, &lost);
        self.add_unknown_keys(upgrade, &lost)
    }

    fn add_unknown_keys(
        &mut self,
        upgrade: &Upgrade<'_>,
        lost: &[lost::Lost],
    ) -> Result<(), Problem> {
        let before = upgrade.old.warnings()?;
        let mut after = upgrade.new.warnings()?;
        let is_new_key = |finding: &mut Finding| {
            matches!(
                finding.kind,
                FindingKind::UnknownKey | FindingKind::MisspeltKey
            ) && before.iter().all(|old| old.path != finding.path)
        };
        self.unknown_keys = after.extract_if(.., is_new_key).collect();
        // Where a value had an effect, only evidence may name its new key.
        for finding in &mut self.unknown_keys {
            if let Some(lost) = lost.iter().find(|lost| lost.overlaps(&finding.path)) {
                finding.message = format!("the chart no longer uses this key; {}", lost.fix());
            }
        }
        let only_before = before.iter().filter(|old| {
            after
                .iter()
                .all(|new| new.path != old.path || new.kind != old.kind)
        });
        let version = &upgrade.old.side.chart.metadata().version;
        let only_before = only_before.map(|finding| format!("{version}: {finding}"));
        self.warnings.splice(
            ..0,
            after.iter().map(ToString::to_string).chain(only_before),
        );
        Ok(())
    }
}
