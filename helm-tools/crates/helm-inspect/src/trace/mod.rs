//! Which value sets a field, and which fields a value sets.
//!
//! One render records how its text came about. Answers about that text are read from the record;
//! answers about what other values would give are checked by rendering them.

mod effect;
mod field;
mod layout;
mod switches;
mod walk;

use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use bstr::ByteSlice;
use go_template::{Data, Str, Table};
use helm_render::chart::Chart;
use helm_render::render::{Options, Problem, Rendered, render};
use helm_render::trace::Tag;
use helm_render::values::{Step, ValuePath};
use helm_render::yaml;
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use self::field::FieldPath;
use self::layout::{Layout, width};
pub(crate) use self::switches::{Change, MARKER, is_empty};
use self::walk::{Cache, Memo, Part, Walk};
pub(crate) use self::walk::{Found, Site};
use crate::declaration::GLOBAL;

/// A lenient render, with the record of how it came about.
pub struct Traced {
    pub(crate) chart: Arc<Chart>,
    /// The user's values.
    pub(crate) given: Data,
    /// The values after all merging.
    pub(crate) values: Data,
    pub(crate) options: Options,
    /// The render. A manifest is named by its index in `rendered.manifests`.
    pub rendered: Rendered,
    cache: Cache,
    documents: Memo<Document>,
    effects: OnceCell<effect::Effects>,
}

/// A value that has a part in a field.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// The key to change. A subchart's copy of a global has the top chart's key.
    pub path: ValuePath,
    /// What it holds; null if it is not set.
    pub value: Data,
    /// Who set it.
    pub origin: Origin,
    /// The field is made of it. If not, it only decided what the field is made of, or is empty.
    pub is_printed: bool,
}

/// Who set a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(description = "")]
#[allow(missing_docs)]
pub enum Origin {
    User,
    // A chart's values.yaml, for a key of its subchart.
    Parent,
    Default,
    Unset,
}

/// A manifest, and where it lies in the output of its file.
struct Document {
    data: Data,
    layout: Layout,
    file: Tag,
    start: usize,
}

impl Traced {
    /// Renders `chart` leniently, with the user's `values`.
    pub fn render(chart: &Arc<Chart>, values: &Table, options: &Options) -> Result<Self, Problem> {
        let options = Options {
            lenient: true,
            trace: true,
            ..options.clone()
        };
        Self::new(chart, values, options)
    }

    fn new(chart: &Arc<Chart>, values: &Table, options: Options) -> Result<Self, Problem> {
        let rendered = render(chart, values, &options)?;
        Ok(Self {
            chart: chart.clone(),
            given: values.clone().into(),
            values: Data::Map(rendered.trace.values.clone()),
            options,
            rendered,
            cache: Cache::default(),
            documents: Memo::default(),
            effects: OnceCell::new(),
        })
    }

    /// The values that have a part in a field, the most direct first. The field is written like
    /// `spec.containers[0].image`, with items by index or name. For one that is absent, the answer
    /// is that of the nearest field around it.
    pub fn sources(&self, manifest: usize, field: &str) -> Vec<Source> {
        let data = self.data(manifest);
        let path = ValuePath(FieldPath::resolve(&data, field).existing().to_vec());
        self.ranked(
            &self.follow(manifest, &path),
            path.find(&data).unwrap_or(&data),
        )
    }

    /// The user's value that has the most direct part in a field.
    pub fn user_cause(&self, manifest: usize, field: &str) -> Option<ValuePath> {
        let mut sources = self.sources(manifest, field).into_iter();
        Some(sources.find(|source| source.origin == Origin::User)?.path)
    }

    /// Each manifest, scalar field and value of which the field is made.
    pub fn printed_values(&self) -> Vec<(usize, ValuePath, ValuePath)> {
        let trace = &self.rendered.trace;
        let mut all = Vec::new();
        for manifest in 0..self.rendered.manifests.len() {
            let document = self.document(manifest);
            let Some(output) = trace.output(document.file) else {
                continue;
            };
            let ends = self.cache.ends(document.file, output);
            let mut index = 0;
            while let Some(field) = document.layout.0.get(index) {
                let range = document.start + field.range.start..document.start + field.range.end;
                let piece = ends.partition_point(|end| *end <= range.start);
                let is_literal = ends
                    .get(piece)
                    .is_some_and(|end| range.end <= *end && output.pieces[piece].value.is_none());
                if !is_literal && field.next == index + 1 {
                    let found =
                        Walk::new(trace, &self.cache).printed(document.file, Part::Text(range));
                    let paths = found.printed.iter().map(|path| self.canonical(path));
                    all.extend(paths.map(|path| (manifest, document.layout.path(index), path)));
                }
                index = if is_literal { field.next } else { index + 1 };
            }
        }
        all.dedup();
        all
    }

    /// A manifest's fields.
    pub(crate) fn data(&self, manifest: usize) -> Data {
        self.document(manifest).data.clone()
    }

    fn document(&self, manifest: usize) -> Rc<Document> {
        self.documents.get(manifest as Tag, || {
            let manifest = &self.rendered.manifests[manifest];
            let trace = &self.rendered.trace;
            let place = trace.files.iter().find_map(|file| {
                let output = trace
                    .output(*file)
                    .filter(|output| output.source_name == manifest.source)?;
                let text = output.text.replace("<no value>", "");
                Some((*file, width(&text[..text.find(&manifest.content)?])))
            });
            let (file, start) = place.unwrap_or_default();
            Document {
                data: manifest.data(),
                layout: Layout::of(&manifest.content),
                file,
                start,
            }
        })
    }

    /// All that the field at `path` comes from.
    pub(crate) fn follow(&self, manifest: usize, path: &ValuePath) -> Found {
        let document = self.document(manifest);
        // A field that a YAML merge key brought has no text of its own.
        let mut around = (0..=path.0.len()).rev();
        let Some(field) = around.find_map(|length| document.layout.find(&path.0[..length])) else {
            return Found::default();
        };
        let range = document.start + field.range.start..document.start + field.range.end;
        let is_scalar = path.find(&document.data).is_some_and(is_scalar);
        Walk::new(&self.rendered.trace, &self.cache).all(
            document.file,
            Part::Text(range),
            is_scalar,
        )
    }

    /// The values in `found`, by how plainly they show in `field`.
    pub(crate) fn ranked(&self, found: &Found, field: &Data) -> Vec<Source> {
        let text = scalar_text(field);
        let shows = |value: &Data| {
            !is_empty(value)
                && is_scalar(value)
                && text.contains_str(scalar_text(value).trim_ascii())
        };
        let mut sources = Vec::new();
        for path in &found.printed {
            let whole = self.source(path, true);
            if !is_scalar(&whole.value) && is_scalar(field) {
                let shown = leaves(path, &whole.value)
                    .into_iter()
                    .filter(|(_, leaf)| shows(leaf));
                sources.extend(shown.map(|(path, _)| self.source(&path, true)));
            }
            sources.push(Source {
                is_printed: !is_empty(&whole.value) || whole.value == *field,
                ..whole
            });
        }
        // `with` and `range` test the maps and lists around what they print, which says nothing new.
        let is_around = |path: &ValuePath| {
            found
                .printed
                .iter()
                .any(|inner| inner.0.starts_with(&path.0))
        };
        let deciding = found.deciding.iter().filter(|path| !is_around(path));
        sources.extend(deciding.map(|path| self.source(path, false)));
        sources.sort_by_cached_key(|source| {
            let is_shown = source.is_printed && shows(&source.value);
            (
                !source.is_printed,
                !is_shown,
                source.is_printed && source.origin != Origin::User,
            )
        });
        let mut seen = HashSet::new();
        sources.retain(|source| !source.path.0.is_empty() && seen.insert(source.path.clone()));
        sources
    }

    pub(crate) fn source(&self, path: &ValuePath, is_printed: bool) -> Source {
        let value = path.find(&self.values);
        let path = self.canonical(path);
        let origin = match value {
            _ if path.find(&self.given).is_some() => Origin::User,
            None => Origin::Unset,
            Some(_) if is_set_by_parent(&self.chart, &path.0) => Origin::Parent,
            Some(_) => Origin::Default,
        };
        Source {
            path,
            value: value.cloned().unwrap_or_default(),
            origin,
            is_printed,
        }
    }

    /// A subchart's copy of a global is set by the top chart's key, unless the user set the copy.
    pub(crate) fn canonical(&self, path: &ValuePath) -> ValuePath {
        let Some(start) = path
            .0
            .iter()
            .position(|step| matches!(step, Step::Key(key) if key == GLOBAL))
        else {
            return path.clone();
        };
        let owner = path.0[..start]
            .iter()
            .try_fold(&self.chart, |chart, step| match step {
                Step::Key(key) => chart.subchart(&key.text()),
                Step::Index(_) => None,
            });
        let top = ValuePath(path.0[start..].to_vec());
        let is_own = path.find(&self.given).is_some() && top.find(&self.values).is_none();
        if owner.is_none() || is_own {
            path.clone()
        } else {
            top
        }
    }
}

/// Whether `chart`, or a chart between it and the one that `path` belongs to, has a default there.
fn is_set_by_parent(chart: &Chart, path: &[Step]) -> bool {
    let [Step::Key(key), rest @ ..] = path else {
        return false;
    };
    let Some(subchart) = chart.subchart(&key.text()) else {
        return false;
    };
    let defaults = chart.values().ok().and_then(|values| values.get(key));
    defaults.is_some_and(|data| ValuePath(rest.to_vec()).find(data).is_some())
        || is_set_by_parent(subchart, rest)
}

pub(crate) fn is_scalar(data: &Data) -> bool {
    !matches!(data, Data::Map(_) | Data::List(_))
}

/// A scalar as it is usually printed; nothing for any other value.
pub(crate) fn scalar_text(data: &Data) -> Str {
    match data {
        Data::Float(number) => number.to_string().into(),
        other => yaml::scalar_text(other).unwrap_or_default(),
    }
}

/// The scalars and the empty collections in `data`, which lies at `path`.
pub(crate) fn leaves<'a>(path: &ValuePath, data: &'a Data) -> Vec<(ValuePath, &'a Data)> {
    match data {
        Data::Map(table) if !table.is_empty() => table
            .iter()
            .flat_map(|(key, inner)| leaves(&path.key(key.clone()), inner))
            .collect(),
        Data::List(items) if !items.is_empty() => {
            let items = items.iter().enumerate();
            items
                .flat_map(|(index, inner)| leaves(&path.then(Step::Index(index)), inner))
                .collect()
        }
        _ => vec![(path.clone(), data)],
    }
}

/// `values` with `value` at `path`, and the maps and lists that lead there.
pub fn with_value(values: &Table, path: &ValuePath, value: Data) -> Table {
    let mut root = Data::from(values.clone());
    let mut slot = &mut root;
    for step in &path.0 {
        match (step, &*slot) {
            (Step::Key(_), Data::Map(_)) | (Step::Index(_), Data::List(_)) => {}
            (Step::Key(_), _) => *slot = Table::new().into(),
            (Step::Index(_), _) => *slot = Vec::new().into(),
        }
        slot = match (step, slot) {
            (Step::Key(key), Data::Map(table)) => {
                Arc::make_mut(table).entry(key.clone()).or_default()
            }
            (Step::Index(index), Data::List(items)) => {
                let items = Arc::make_mut(items);
                let index = items.len().min(*index);
                items.resize(items.len().max(index + 1), Data::Null);
                &mut items[index]
            }
            (_, slot) => slot,
        };
    }
    *slot = value;
    root.as_map_mut().map(std::mem::take).unwrap_or_default()
}

/// `values` without what is at `path`, and without the maps that this leaves empty.
pub(crate) fn without_value(mut values: Table, path: &[Step]) -> Table {
    if let [Step::Key(key), rest @ ..] = path
        && let Some(Data::Map(inner)) = values.remove(key)
        && !rest.is_empty()
    {
        let inner = without_value(Arc::unwrap_or_clone(inner), rest);
        values.extend((!inner.is_empty()).then(|| (key.clone(), inner.into())));
    }
    values
}
