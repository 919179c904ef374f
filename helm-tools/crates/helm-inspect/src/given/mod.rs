//! What a user gives for a render: layers of values, in any of the forms that people keep them in.

mod gitops;
mod mistakes;

use std::collections::{HashMap, HashSet};

use std::sync::Arc;

use go_template::{Data, Table};
use helm_render::chart::Chart;
use helm_render::render::{Options, Problem, Rendered};
use helm_render::values::{Step, UserValues, ValuePath, expand_dotted_keys, from_json};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::declaration::is_under;
use crate::outline::Outline;
use crate::trace::leaves;
use crate::validate::unknown_keys;
use crate::{Finding, FindingKind};

/// One layer of values, or several.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Layer {
    /// A values file, or a Flux HelmRelease or an Argo CD Application.
    Text(String),
    /// The same, already parsed.
    Object(Map<String, Json>),
    /// Later ones win.
    List(Vec<Layer>),
}

/// Values that cannot be read. The message may quote them.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct GivenError(String);

/// Reads layers of values for one chart.
pub struct Reader<'a> {
    chart: &'a Chart,
    values: UserValues,
    options: Options,
    notices: Vec<Finding>,
    texts: Vec<Text>,
    set_by_flags: HashSet<String>,
}

/// The values and settings for a render.
#[derive(Clone, Default)]
pub struct Given {
    /// All layers, merged.
    pub values: Table,
    /// With what a GitOps resource sets.
    pub options: Options,
    /// What was not applied, or would not be by Helm.
    pub notices: Vec<Finding>,
    pub(crate) texts: Vec<Text>,
    set_by_flags: HashSet<String>,
}

/// Values as they were written.
#[derive(Clone)]
pub(crate) struct Text {
    /// The file's name; empty for an argument.
    name: String,
    yaml: String,
    /// How many lines of the file come before `yaml`.
    lines_before: usize,
    /// Where in `yaml` the values begin.
    root: Vec<Step>,
}

impl<'a> Reader<'a> {
    /// Starts with no values and the default options.
    pub fn new(chart: &'a Chart) -> Self {
        Self {
            chart,
            values: UserValues::default(),
            options: Options::default(),
            notices: Vec::new(),
            texts: Vec::new(),
            set_by_flags: HashSet::new(),
        }
    }

    /// Lays `layer` over the earlier ones. `name` is that of its file, if it has one.
    pub fn add(&mut self, name: &str, layer: &Layer) -> Result<(), GivenError> {
        match layer {
            Layer::List(layers) => layers.iter().try_for_each(|layer| self.add(name, layer)),
            Layer::Object(object) => self.add_object(object),
            Layer::Text(text) => self.add_text(name, text),
        }
    }

    /// The same, but a top-level key such as `image.tag` is a path unless the chart has that very key.
    pub fn add_with_paths(&mut self, layer: &Layer) -> Result<(), GivenError> {
        let earlier = std::mem::take(&mut self.values);
        let notices = self.notices.len();
        self.add("", layer)?;
        let added = std::mem::replace(&mut self.values, earlier).into_table();
        // Helm never reads such a layer as a file, so it may be JSON that is not YAML.
        let is_about_json = |notice: &mut Finding| notice.kind == FindingKind::Unreadable;
        self.notices
            .extract_if(notices.., is_about_json)
            .for_each(drop);
        self.values.add(expand_dotted_keys(self.chart, added));
        Ok(())
    }

    /// Applies `--set` and its kin.
    pub fn set<E>(&mut self, set: impl FnOnce(&mut UserValues) -> Result<(), E>) -> Result<(), E> {
        let before = Data::from(self.values.clone().into_table());
        set(&mut self.values)?;
        let after = Data::from(self.values.clone().into_table());
        let leaves = leaves(&ValuePath::default(), &after).into_iter();
        let changed = leaves.filter(|(path, value)| path.find(&before) != Some(*value));
        self.set_by_flags
            .extend(changed.map(|(path, _)| path.to_string()));
        Ok(())
    }

    fn add_object(&mut self, object: &Map<String, Json>) -> Result<(), GivenError> {
        match gitops::Release::in_object(object) {
            Some(release) => release.apply(self)?,
            None => self.values.add(from_json(object)),
        }
        Ok(())
    }

    fn add_text(&mut self, name: &str, yaml: &str) -> Result<(), GivenError> {
        let text = Text {
            name: name.to_owned(),
            yaml: yaml.to_owned(),
            lines_before: 0,
            root: Vec::new(),
        };
        if let Some(release) = gitops::Release::in_text(&text, self.chart)? {
            return release.apply(self);
        }
        let Err(error) = self.add_values(text) else {
            return Ok(());
        };
        // A client that takes the parameter for a string sends a list of layers as JSON text.
        match serde_json::from_str(yaml) {
            Ok(Layer::List(layers)) if !layers.is_empty() && name.is_empty() => {
                return self.add(name, &Layer::List(layers));
            }
            Ok(Layer::Object(object)) => {
                let message = format!(
                    "this is JSON, but Helm reads a values file as YAML and refuses it ({error}); \
                     write \\/ as /, and other characters without \\u escapes"
                );
                self.notices
                    .push(Finding::new(FindingKind::Unreadable, "", message));
                return self.add_object(&object);
            }
            _ => {}
        }
        match mistakes::unfenced(yaml).filter(|_| name.is_empty()) {
            Some(inner) => self.add_text(name, &inner),
            None => Err(error),
        }
    }

    /// Reads `text` as `helm -f` does.
    fn add_values(&mut self, text: Text) -> Result<(), GivenError> {
        let added = self.values.add_file(text.yaml.as_bytes());
        added.map_err(|error| mistakes::explain(&text, &error))?;
        self.texts.push(text);
        Ok(())
    }

    /// Ends the reading.
    pub fn finish(self) -> Given {
        Given {
            options: self.options,
            values: self.values.into_table(),
            notices: self.notices,
            texts: self.texts,
            set_by_flags: self.set_by_flags,
        }
    }
}

impl Given {
    /// Values that have no text.
    pub fn new(values: Table, options: Options) -> Self {
        Self {
            values,
            options,
            ..Self::default()
        }
    }

    /// What a tool must say beside its answer about `rendered`: the notices, and the keys that the chart does not know.
    pub fn warnings(
        &self,
        chart: &Arc<Chart>,
        rendered: &Rendered,
    ) -> Result<Vec<Finding>, Problem> {
        let mut unknown = unknown_keys(chart, &self.values, rendered, &self.options)?;
        self.forgive_anchors(&mut unknown);
        Ok([self.notices.clone(), unknown].concat())
    }

    /// Drops the warnings for keys that may be there only to hold an anchor for other keys.
    pub(crate) fn forgive_anchors(&self, warnings: &mut Vec<Finding>) {
        let texts = self
            .texts
            .iter()
            .filter(|text| !warnings.is_empty() && text.yaml.contains('&'));
        let mut holders = HashSet::new();
        for (text, outline) in texts.filter_map(|text| Some((text, text.outline()?))) {
            let anchored = (0..outline.entries.len()).filter(|at| outline.entries[*at].anchored);
            let around = anchored.flat_map(|at| outline.lineage(Some(at)).take(2));
            holders.extend(around.filter_map(|at| Some(text.path(&outline, at)?.to_string())));
        }
        warnings.retain(|warning| {
            !matches!(
                warning.kind,
                FindingKind::UnknownKey | FindingKind::NoEffect
            ) || !holders.contains(&warning.path)
        });
    }

    /// For each finding, the file and the line that last set its value, or the nearest key above it.
    pub fn locate(&self, findings: &[&Finding]) -> Vec<Option<(&str, usize)>> {
        let mut lines = HashMap::new();
        for (text, outline) in self.texts.iter().filter_map(|t| Some((t, t.outline()?))) {
            let mut line = text.lines_before + 1;
            let mut offset = 0;
            for (index, entry) in outline.entries.iter().enumerate() {
                let passed = outline.text.get(offset..entry.start).unwrap_or_default();
                line += passed.matches('\n').count();
                offset = entry.start;
                let path = text.path(&outline, index);
                lines.extend(path.map(|path| (path.to_string(), (text.name.as_str(), line))));
            }
        }
        let locate = |path: &str| {
            let outer = path.rmatch_indices(['.', '[']).map(|(at, _)| &path[..at]);
            let mut nearest_first = [path].into_iter().chain(outer);
            let line = nearest_first.find_map(|path| lines.get(path).copied());
            // A key that no file has came from the flag that set something inside it.
            let is_new = !lines.contains_key(path);
            let mut flags = self.set_by_flags.iter();
            line.filter(|_| !flags.any(|flag| flag == path || is_new && is_under(flag, path)))
        };
        findings
            .iter()
            .map(|finding| locate(&finding.path))
            .collect()
    }
}

impl Text {
    pub(crate) fn outline(&self) -> Option<Outline> {
        Outline::parse(self.yaml.as_bytes()).ok()
    }

    /// The path of an entry of [`Self::outline`] in the values, if it lies in them.
    pub(crate) fn path(&self, outline: &Outline, entry: usize) -> Option<ValuePath> {
        let path = outline.path(Some(entry)).0;
        let inner = path.strip_prefix(self.root.as_slice())?;
        (!inner.is_empty()).then(|| ValuePath(inner.to_vec()))
    }
}
