//! What a chart and its subcharts declare about one path in the values.

use std::collections::BTreeSet;

use go_template::{Data, Str};

use super::schema::Subschemas;
use helm_render::chart::Chart;
use helm_render::values::{Step, ValuePath};

pub(super) const GLOBAL: &str = "global";

/// Whether values.yaml is absent or sets nothing, so that only a schema or a library has the keys.
pub fn has_no_values(chart: &Chart) -> bool {
    chart.values().is_ok_and(|values| values.is_empty())
}

/// A path as a user writes it, without the `.Values.` or `$.Values.` of a template.
pub(super) fn without_values_prefix(path: &str) -> &str {
    let path = path.trim().trim_start_matches(['$', '.']);
    path.strip_prefix("Values.").unwrap_or(path)
}

/// Whether the printed path `inner` is `outer`, or lies inside it.
pub(super) fn is_under(inner: &str, outer: &str) -> bool {
    inner
        .strip_prefix(outer)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

#[derive(Clone)]
pub(super) struct Declaration<'a> {
    pub(super) path: ValuePath,
    /// The charts whose values.yaml or schema may declare this path; the first wins.
    pub(super) layers: Vec<Layer<'a>>,
    /// The chart or subchart whose `.Values` is this path, if any.
    pub(super) root_of: Option<&'a Chart>,
}

#[derive(Clone)]
pub(super) struct Layer<'a> {
    pub(super) chart: &'a Chart,
    /// How many steps of the path lead to the top of the chart's values.
    pub(super) start: usize,
    pub(super) default: Option<Data>,
    pub(super) schemas: Option<Subschemas<'a>>,
}

impl<'a> Layer<'a> {
    fn top(chart: &'a Chart, start: usize) -> Self {
        Self {
            chart,
            start,
            default: chart.values().ok().cloned().map(Data::Map),
            schemas: chart
                .schema()
                .and_then(|schema| schema.document())
                .map(Subschemas::of),
        }
    }

    fn child(&self, step: &Step) -> Self {
        let default = self.default.as_ref().and_then(|data| match step {
            Step::Key(key) => data.get(key),
            Step::Index(index) => data.as_list()?.get(*index),
        });
        let schemas = self.schemas.as_ref().map(|schemas| schemas.child(step));
        Self {
            default: default.cloned(),
            schemas: schemas.filter(|found| !found.is_empty()),
            ..*self
        }
    }
}

impl<'a> Declaration<'a> {
    pub(super) fn top(chart: &'a Chart) -> Self {
        Self {
            path: ValuePath::default(),
            layers: vec![Layer::top(chart, 0)],
            root_of: Some(chart),
        }
    }

    /// The same, but a chart with no values of its own takes those that its libraries declare.
    pub(super) fn with_libraries(chart: &'a Chart) -> Self {
        let mut top = Self::top(chart);
        let libraries = chart
            .subcharts()
            .iter()
            .filter(|inner| inner.metadata().is_library() && has_no_values(chart));
        top.layers
            .extend(libraries.map(|library| Layer::top(library, 0)));
        top
    }

    pub(super) fn child(&self, step: Step) -> Self {
        let mut layers: Vec<_> = self.layers.iter().map(|layer| layer.child(&step)).collect();
        let root_of = match (&step, self.root_of) {
            (Step::Key(key), Some(chart)) => chart.subchart(&key.text()).map(|chart| &**chart),
            _ => None,
        };
        let path = self.path.then(step);
        layers.extend(root_of.map(|chart| Layer::top(chart, path.0.len())));
        Self {
            path,
            layers,
            root_of,
        }
    }

    /// Like [`Declaration::child`], but `global` also gathers the globals of all subcharts, which it sets.
    pub(super) fn enter(&self, step: Step) -> Self {
        let mut declared = self.child(step.clone());
        if let Some(chart) = self.root_of.filter(|_| step == Step::Key(GLOBAL.into())) {
            let subcharts = chart.with_descendants().into_iter().skip(1);
            declared
                .layers
                .extend(subcharts.map(|chart| Layer::top(chart, self.path.0.len()).child(&step)));
        }
        declared
    }

    /// Whether a default, a schema or a subchart declares it.
    pub(super) fn is_declared(&self) -> bool {
        self.layers
            .iter()
            .any(|layer| layer.default.is_some() || layer.schemas.is_some())
    }

    /// The default that wins. Other layers may add keys to a map.
    pub(super) fn default(&self) -> Option<&Data> {
        self.layers.iter().find_map(|layer| layer.default.as_ref())
    }

    /// The keys under it that have a default, the names of subcharts included.
    pub(super) fn default_keys(&self) -> BTreeSet<Str> {
        let tables = self
            .layers
            .iter()
            .filter_map(|layer| layer.default.as_ref()?.as_map());
        let subcharts = self
            .root_of
            .into_iter()
            .flat_map(Chart::subchart_keys)
            .map(Str::from);
        tables
            .flat_map(|table| table.keys().cloned())
            .chain(subcharts)
            .collect()
    }

    /// The keys under it that have a default or a schema.
    pub(super) fn keys(&self) -> BTreeSet<Str> {
        let mut keys = self.default_keys();
        keys.extend(self.schemas().flat_map(Subschemas::keys).map(Str::from));
        keys
    }

    pub(super) fn schemas(&self) -> impl Iterator<Item = &Subschemas<'a>> {
        self.layers
            .iter()
            .filter_map(|layer| layer.schemas.as_ref())
    }
}
