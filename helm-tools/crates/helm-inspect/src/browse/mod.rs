//! Shows a part of a chart's values.yaml: a subtree, the matches of a search, or an outline.

mod schema;
mod search;
mod section;

use std::fmt::Write as _;

use go_template::Str;

use super::declaration::{Declaration, Layer, has_no_values, without_values_prefix};
use super::outline::{Outline, Shape};
use super::{excerpt, nearest};
use helm_render::chart::Chart;
use helm_render::values::{Step, ValuePath};
use helm_render::yaml;

const PREVIEW_CHARS: usize = 60;
const SUGGESTED_KEYS: usize = 12;

/// What to show. The parts combine: `path` is where `search` and `depth` start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// A dotted path such as `controller.ingress` or `hosts[0].paths`; empty for the top.
    pub path: String,
    /// Words that must all be in a key's path, value or comment; empty for no search.
    pub search: String,
    /// How many levels of keys to outline.
    pub depth: Option<usize>,
}

/// Why a [`Query`] has no answer.
#[derive(Debug, thiserror::Error)]
pub enum BrowseError {
    /// Nothing declares the path. The message names the nearest keys.
    #[error("{0}")]
    NoSuchPath(String),
    /// A values.yaml is faulty.
    #[error("cannot read the values.yaml of {chart}: {source}")]
    Unreadable {
        /// The chart's name.
        chart: String,
        /// What is wrong with the file.
        source: yaml::Error,
    },
}

/// Answers `query` as commented YAML, reaching into subcharts.
pub fn browse(chart: &Chart, query: &Query) -> Result<String, BrowseError> {
    let (declared, missing) = locate(chart, &query.path);
    let mut text = String::new();
    if let Some(rest) = missing {
        // A key that is only commented out is still worth showing.
        section::write_examples(&mut text, &declared, &rest)?;
        return if text.is_empty() {
            Err(no_such_path(&declared, &rest))
        } else {
            Ok(text)
        };
    }
    match query.depth {
        _ if !query.search.trim().is_empty() => {
            search::write(&mut text, &declared, &query.search, query.depth)?
        }
        Some(depth) => write_outline(&mut text, &declared, depth)?,
        None => section::write(&mut text, &declared)?,
    }
    Ok(text)
}

/// Follows `path` as far as it is declared, and gives the keys that are left. A key may hold dots.
fn locate<'a>(chart: &'a Chart, path: &str) -> (Declaration<'a>, Option<Vec<Step>>) {
    let path = without_values_prefix(path)
        .replace(r"\.", ".")
        .replace('[', ".");
    let parts = path.split('.').take(yaml::MAX_DEPTH);
    let parts = Vec::from_iter(parts.map(|part| part.trim_matches([']', '"', '\''])));
    let mut declared = Declaration::with_libraries(chart);
    let mut rest = parts.as_slice();
    while let Some(first) = rest.first() {
        let keys = declared.keys();
        let count = (2..=rest.len())
            .rfind(|count| keys.contains(rest[..*count].join(".").as_bytes()))
            .unwrap_or(1);
        if count == 1 && first.is_empty() {
            rest = &rest[1..];
            continue;
        }
        let inner = declared.enter(match first.parse() {
            Ok(index) if count == 1 && !keys.contains(first.as_bytes()) => Step::Index(index),
            _ => Step::Key(rest[..count].join(".").into()),
        });
        if !inner.is_declared() {
            return (
                declared,
                Some(rest.iter().map(|key| Step::Key((*key).into())).collect()),
            );
        }
        declared = inner;
        rest = &rest[count..];
    }
    (declared, None)
}

fn no_such_path(declared: &Declaration<'_>, rest: &[Step]) -> BrowseError {
    let missing = ValuePath(rest[..1].to_vec()).to_string();
    let keys = nearest::ranked(&missing, declared.keys().iter().map(Str::to_string));
    let under = if declared.path.0.is_empty() {
        "at the top".to_owned()
    } else {
        format!("under {}", declared.path)
    };
    let advice = match keys.len() {
        0 => "nothing is declared there".to_owned(),
        count => format!(
            "the nearest keys are {}",
            keys[..count.min(SUGGESTED_KEYS)].join(", ")
        ),
    };
    BrowseError::NoSuchPath(format!(
        "the values have no key {:?} {under}; {advice}. Try search",
        excerpt(&missing, 100)
    ))
}

fn outline_of(chart: &Chart) -> Result<Outline, BrowseError> {
    let text = chart.file("values.yaml").map_or(&[][..], |file| &file.data);
    Outline::parse(text).map_err(|source| BrowseError::Unreadable {
        chart: chart.metadata().name.clone(),
        source,
    })
}

/// The entry for `declared` in the file of `layer`: `Some(None)` is the whole file.
fn entry_at(
    outline: &Outline,
    declared: &Declaration<'_>,
    layer: &Layer<'_>,
) -> Option<Option<usize>> {
    match &declared.path.0[layer.start..] {
        [] => Some(None),
        steps => outline.find(steps).map(Some),
    }
}

/// A line that says whose `file` follows, and how its keys are reached.
fn heading(declared: &Declaration<'_>, layer: &Layer<'_>, file: &str) -> String {
    let name = excerpt(&layer.chart.metadata().name, 100);
    let top = ValuePath(declared.path.0[..layer.start].to_vec());
    let at = if declared.path.0.is_empty() {
        String::new()
    } else {
        format!(" at {}", excerpt(&declared.path.to_string(), 300))
    };
    match layer.start {
        0 => format!("# {name}/{file}{at}\n"),
        _ => format!(
            "# {name}/{file}{at}: a subchart, whose keys go under {}\n",
            excerpt(&top.to_string(), 300)
        ),
    }
}

/// A value in a few words.
fn preview(outline: &Outline, index: usize) -> String {
    let keys = || {
        outline
            .children(Some(index))
            .map(|child| label(&outline.entries[child].step))
    };
    match &outline.entries[index].shape {
        Shape::Scalar { text, plain: true } => excerpt(&text.text(), PREVIEW_CHARS),
        Shape::Scalar { text, .. } => format!("{:?}", excerpt(&text.text(), PREVIEW_CHARS)),
        Shape::Alias(name) => format!("*{name}"),
        Shape::Map => {
            let mut length = 0;
            let shown = keys().map_while(|key| {
                let before = length;
                length += key.len() + ", ".len();
                (before <= PREVIEW_CHARS).then(|| {
                    if length <= PREVIEW_CHARS {
                        key
                    } else {
                        "...".to_owned()
                    }
                })
            });
            format!("{{{}}}", shown.collect::<Vec<_>>().join(", "))
        }
        Shape::List => match keys().count() {
            0 => "[]".to_owned(),
            1 => "[1 item]".to_owned(),
            count => format!("[{count} items]"),
        },
    }
}

fn label(step: &Step) -> String {
    match step {
        Step::Key(key) => excerpt(&key.text(), 200),
        Step::Index(index) => format!("[{index}]"),
    }
}

fn write_outline(
    text: &mut String,
    declared: &Declaration<'_>,
    depth: usize,
) -> Result<(), BrowseError> {
    fn write_level(
        text: &mut String,
        outline: &Outline,
        parent: Option<usize>,
        level: usize,
        depth: usize,
    ) {
        for index in outline.children(parent) {
            let entry = &outline.entries[index];
            let _ = write!(text, "{}{}:", "  ".repeat(level), label(&entry.step));
            if entry.shape == Shape::Map && entry.next > index + 1 && level + 1 < depth {
                text.push('\n');
                write_level(text, outline, Some(index), level + 1, depth);
            } else {
                let _ = writeln!(text, " {}", preview(outline, index));
            }
        }
    }
    for layer in declared
        .layers
        .iter()
        .filter(|layer| layer.default.is_some())
    {
        let outline = outline_of(layer.chart)?;
        let entry =
            entry_at(&outline, declared, layer).filter(|entry| !outline.inside(*entry).is_empty());
        if let Some(entry) = entry {
            text.push_str(&heading(declared, layer, "values.yaml"));
            write_level(text, &outline, entry, 0, depth);
        }
    }
    if text.is_empty() && has_no_values(declared.layers[0].chart) {
        let mut keys = schema::keys(declared, depth);
        keys.sort_by(|a, b| a.path.cmp(&b.path));
        keys.dedup_by(|a, b| a.path == b.path);
        text.extend((!keys.is_empty()).then_some("# The keys that values.schema.json declares\n"));
        text.extend(keys.iter().map(|key| search::schema_line(key) + "\n"));
    }
    if text.is_empty() {
        return section::write(text, declared);
    }
    write_subcharts(text, declared);
    Ok(())
}

fn write_subcharts(text: &mut String, declared: &Declaration<'_>) {
    let keys = declared.root_of.into_iter().flat_map(Chart::subchart_keys);
    let paths: Vec<_> = keys
        .map(|key| excerpt(&declared.path.key(key).to_string(), 300))
        .collect();
    if !paths.is_empty() {
        let paths = paths.join(", ");
        let _ = writeln!(text, "# Subcharts have more keys; ask for the path {paths}");
    }
}
