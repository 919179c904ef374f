//! Explains a field of a manifest, or a value, in a few lines.

mod absent;
mod field;
mod resource;
mod value;

use bstr::ByteSlice;
use go_template::{Data, Table, clip};
use helm_render::render::Manifest;
use helm_render::trace::{Node, Tag};
use helm_render::values::data_json;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

pub use self::field::explain_field;
pub use self::value::explain_value;
use crate::excerpt;
use crate::trace::{Change, MARKER, Origin, Site, Source, Traced};

/// These keep an answer under 4 KB.
const LISTED: usize = 6;
const VALUE_CHARS: usize = 400;
const SOURCE_VALUE_CHARS: usize = 100;
const LINE_CHARS: usize = 110;
/// How many renders a search for a switch may take.
const TRIALS: usize = 24;

/// Why a field or a value is what it is. What does not apply is left out.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[schemars(description = "")]
#[allow(missing_docs)]
pub struct Explanation {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub value: Option<Json>,
    /// The line that printed the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// The lines that led there, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub includes: Vec<String>,
    /// The most direct first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Setting>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<String>,
    /// Empty keys that would replace the field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<String>,
    /// What to set so that it appears or has effect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// A value, and who set it.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(description = "")]
#[allow(missing_docs)]
pub struct Setting {
    pub path: String,
    #[schemars(skip)]
    pub value: Json,
    pub origin: Origin,
}

/// A question that has no one answer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ExplainError(String);

impl From<Source> for Setting {
    fn from(source: Source) -> Self {
        Self {
            path: source.path.to_string(),
            value: shown(&source.value, SOURCE_VALUE_CHARS),
            origin: source.origin,
        }
    }
}

impl Explanation {
    /// One that says first what is wrong with the render, since that can be why a thing is absent.
    fn of(traced: &Traced) -> Self {
        let refusals = traced
            .rendered
            .warnings
            .iter()
            .filter(|problem| problem.is_refusal());
        let notes = refusals.map(|problem| {
            format!(
                "Helm refuses these values: {}",
                excerpt(&problem.to_string(), 250)
            )
        });
        let mut notes: Vec<_> = notes.take(2).collect();
        if traced.rendered.trace.is_cut_short {
            notes.push(
                "the chart computes too much to follow in full, so values may be missing here"
                    .to_owned(),
            );
        }
        Self {
            notes,
            ..Self::default()
        }
    }
}

/// `data` as JSON, or the start of that as text if it is long.
fn shown(data: &Data, limit: usize) -> Json {
    match data_json(data) {
        Json::String(text) => clip(&text, limit).into(),
        json if json.to_string().len() > limit => clip(&json.to_string(), limit).into(),
        json => json,
    }
}

/// Such as `ingress.enabled: true`.
fn setting(change: &Change) -> String {
    let is_sample = |empty: Data| *change == Change::away_from(&change.path, &empty);
    let value = if is_sample(Vec::new().into()) {
        "[<your items>]".to_owned()
    } else if is_sample(Table::new().into()) {
        "{<your keys>}".to_owned()
    } else {
        data_json(&change.value).to_string()
    };
    format!(
        "{}: {}",
        change.path,
        value.replace(&format!("\"{MARKER}\""), "<your value>")
    )
}

fn resource_name(manifest: &Manifest) -> String {
    format!("{}/{}", manifest.kind, manifest.name)
}

/// Such as `app/templates/a.yaml:3`, with the source before and after `site`.
fn locate(traced: &Traced, site: Site) -> Option<(String, &[u8], &[u8])> {
    let output = traced.rendered.trace.output(site.output)?;
    let (before, after) = output.source.split_at_checked(site.offset)?;
    let line = 1 + before.find_iter("\n").count();
    Some((format!("{}:{line}", output.source_name), before, after))
}

/// The file and number of a line, and its text.
fn line(traced: &Traced, site: Site) -> Option<String> {
    let (place, before, after) = locate(traced, site)?;
    let text = [
        before.rsplit_str("\n").next()?,
        after.split_str("\n").next()?,
    ]
    .concat();
    Some(format!(
        "{place}: {}",
        excerpt(&text.to_str_lossy(), LINE_CHARS)
    ))
}

/// Such as `app/templates/a.yaml:3: if .Values.a is false`.
fn condition(traced: &Traced, branch: Tag) -> Option<String> {
    let Node::Branch(branch) = &traced.rendered.trace[branch] else {
        return None;
    };
    let (place, before, after) = locate(
        traced,
        Site {
            output: branch.output,
            offset: branch.offset as usize,
        },
    )?;
    let action = [
        before.rsplit_str("{{").next()?,
        after.split_str("}}").next()?,
    ]
    .concat();
    let action = excerpt(action.to_str_lossy().trim_matches('-'), LINE_CHARS);
    Some(format!("{place}: `{action}` is {}", branch.holds))
}

/// The first few distinct conditions of `branches`.
fn conditions(traced: &Traced, branches: impl IntoIterator<Item = Tag>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let all = branches
        .into_iter()
        .filter_map(|branch| condition(traced, branch));
    all.filter(|text| seen.insert(text.clone()))
        .take(LISTED)
        .collect()
}
