//! The changes of values that would make a render take another branch, and a search through them.

use std::collections::{BinaryHeap, HashSet};

use bstr::ByteSlice;
use go_template::{Data, Str, Table};
use helm_render::chart::Chart;
use helm_render::render::Options;
use helm_render::trace::{Branch, Node, Tag};
use helm_render::values::{Step, ValuePath};

use super::walk::{Part, Walk};
use super::{Traced, with_value};

/// The text that a trial gives to a value that is empty.
pub(crate) const MARKER: &str = "trial-value";
/// How many values of one condition are tried, the most direct first.
const VALUES_PER_CONDITION: usize = 6;
/// A helper that merges maps key by key makes each condition depend on all of them.
const NODES_PER_CONDITION: usize = 128;
/// How many changes may be needed together.
const MAX_CHANGES: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    pub(crate) path: ValuePath,
    pub(crate) value: Data,
}

/// A change that may turn on a skipped branch or a disabled subchart.
pub(crate) struct Switch<'a> {
    pub(crate) change: Change,
    /// The condition and the skipped source.
    pub(crate) text: &'a [u8],
    /// The file that was running.
    pub(crate) file: Str,
    pub(crate) subchart: Option<&'a Chart>,
}

/// Whether a template's `if` takes `data` for false, though it is no switch or number.
pub(crate) fn is_empty(data: &Data) -> bool {
    match data {
        Data::Null => true,
        Data::String(text) => text.is_empty(),
        Data::List(items) => items.is_empty(),
        Data::Map(table) => table.is_empty(),
        _ => false,
    }
}

impl Change {
    /// Another value for `path`, which holds `current`.
    pub(crate) fn away_from(path: &ValuePath, current: &Data) -> Self {
        let value = match current {
            Data::Bool(truth) => Data::Bool(!truth),
            Data::Int(number) => Data::Int(number.wrapping_add(1)),
            Data::Float(number) => Data::Float(number + 1.0),
            Data::Null if is_named_like_a_switch(path) => Data::Bool(true),
            Data::Map(table) if table.is_empty() => {
                Table::from([("name".into(), MARKER.into())]).into()
            }
            Data::List(items) if items.is_empty() => {
                vec![Table::from([("name".into(), MARKER.into())]).into()].into()
            }
            Data::Map(_) => Data::Null,
            Data::List(_) => Vec::new().into(),
            Data::String(text) if !text.is_empty() => "".into(),
            Data::Null | Data::String(_) => MARKER.into(),
        };
        Self {
            path: path.clone(),
            value,
        }
    }
}

fn is_named_like_a_switch(path: &ValuePath) -> bool {
    let Some(Step::Key(key)) = path.0.last() else {
        return false;
    };
    let key = key.to_ascii_lowercase();
    key.contains_str("enable") || key.starts_with(b"create")
}

impl Traced {
    /// The switches of disabled subcharts, and of the branches whose file and text are `wanted`.
    pub(crate) fn find_switches(&self, wanted: impl Fn(&Str, &[u8]) -> bool) -> Vec<Switch<'_>> {
        let mut switches = Vec::new();
        self.add_subcharts(&self.chart, &ValuePath::default(), &mut switches);
        let mut seen = foldhash::HashSet::default();
        for (_, branch, file, text) in self.skipped_branches() {
            if !seen.insert((text.as_ptr(), branch.condition)) || !wanted(file, text) {
                continue;
            }
            let walk = Walk::new(&self.rendered.trace, &self.cache).at_most(NODES_PER_CONDITION);
            let found = walk.all(branch.condition, Part::All, true);
            for path in found
                .printed
                .iter()
                .chain(&found.deciding)
                .take(VALUES_PER_CONDITION)
            {
                let current = path.find(&self.values).unwrap_or(&Data::Null);
                let away = Change::away_from(&self.canonical(path), current);
                let is_text = matches!(current, Data::String(_) | Data::Null);
                let constants = found
                    .constants
                    .iter()
                    .filter(|constant| is_text && *constant != current);
                let constants = constants.map(|value| Change {
                    value: value.clone(),
                    ..away.clone()
                });
                let changes = constants
                    .chain([away.clone()])
                    .filter(|change| !change.path.0.is_empty());
                switches.extend(changes.map(|change| Switch {
                    change,
                    text,
                    file: file.clone(),
                    subchart: None,
                }));
            }
        }
        switches
    }

    /// Each branch that skipped something, with the running file, and its condition and that source.
    pub(crate) fn skipped_branches(&self) -> impl Iterator<Item = (Tag, &Branch, &Str, &[u8])> {
        let trace = &self.rendered.trace;
        trace.nodes().filter_map(|(tag, node)| {
            let Node::Branch(branch) = node else {
                return None;
            };
            let start = if branch.holds {
                branch.skipped.start
            } else {
                branch.offset
            };
            let text = trace
                .output(branch.output)?
                .source
                .get(start as usize..branch.skipped.end as usize)?;
            let file = &trace
                .output(*trace.files.get(branch.file as usize)?)?
                .source_name;
            (!branch.skipped.is_empty()).then_some((tag, branch, file, text))
        })
    }

    fn add_subcharts<'a>(
        &self,
        chart: &'a Chart,
        prefix: &ValuePath,
        switches: &mut Vec<Switch<'a>>,
    ) {
        for dependency in &chart.metadata().dependencies {
            let Some(subchart) = chart.subchart(dependency.key()) else {
                continue;
            };
            let state = |path: ValuePath| match path.find(&self.values) {
                Some(Data::Bool(is_on)) => Some((*is_on, path)),
                _ => None,
            };
            let conditions = dependency
                .condition
                .split(',')
                .map(str::trim)
                .filter(|path| !path.is_empty());
            let mut conditions = conditions.map(|path| {
                path.split('.')
                    .fold(prefix.clone(), |path, key| path.key(key))
            });
            let tags = dependency
                .tags
                .iter()
                .map(|tag| ValuePath::default().key("tags").key(tag));
            let own = prefix.key(dependency.key());
            // A disabled subchart's own defaults are gone, and its switch may be one of them.
            let by_default = || {
                let path = conditions.clone().next()?;
                let defaults = Data::Map(subchart.values().ok()?.clone());
                let inner = ValuePath(path.0.strip_prefix(&*own.0)?.to_vec());
                (inner.find(&defaults) == Some(&Data::Bool(false))).then_some((false, path))
            };
            let by_default = by_default();
            match conditions
                .find_map(state)
                .or(by_default)
                .or_else(|| tags.filter_map(state).max())
            {
                Some((false, path)) => switches.push(Switch {
                    change: Change {
                        path,
                        value: true.into(),
                    },
                    text: &[],
                    file: own.to_string().into(),
                    subchart: Some(subchart),
                }),
                _ => self.add_subcharts(subchart, &own, switches),
            }
        }
    }

    /// The user's values with `changes`.
    fn changed_values(&self, changes: &[Change]) -> Table {
        let mut values = self.given.as_map().cloned().unwrap_or_default();
        for Change { path, value } in changes {
            // Lists do not merge, so a change inside one restates the rest of it.
            let list = ValuePath(
                path.0
                    .iter()
                    .take_while(|step| matches!(step, Step::Key(_)))
                    .cloned()
                    .collect(),
            );
            if list != *path && list.find(&values.clone().into()).is_none() {
                values = with_value(
                    &values,
                    &list,
                    list.find(&self.values).cloned().unwrap_or_default(),
                );
            }
            values = with_value(&values, path, value.clone());
        }
        values
    }

    /// A render with `changes`. Unless it has a `trace`, only its output can be asked about.
    pub(crate) fn trial(&self, changes: &[Change], trace: bool) -> Option<Self> {
        self.with_values(&self.changed_values(changes), trace)
    }

    /// Like [`Self::trial`], with only the files that the changes are likely to affect.
    pub(crate) fn partial_trial(&self, changes: &[Change]) -> Option<Self> {
        let options = Options {
            changed_since: Some(self.rendered.trace.clone()),
            ..self.trial_options(true)
        };
        Self::new(&self.chart, &self.changed_values(changes), options).ok()
    }

    pub(crate) fn with_values(&self, values: &Table, trace: bool) -> Option<Self> {
        Self::new(&self.chart, values, self.trial_options(trace)).ok()
    }

    fn trial_options(&self, trace: bool) -> Options {
        Options {
            trace,
            skip_schema: true,
            changed_since: None,
            ..self.options.clone()
        }
    }

    /// Looks for the fewest changes whose render meets `goal`, while there are `trials` left.
    /// `candidates` scores the changes that are worth trying from a render, each with the address
    /// of its branch. A change is combined only with those that it brings to light.
    pub(crate) fn search(
        &self,
        trials: &mut usize,
        candidates: impl Fn(&Self) -> Vec<(usize, usize, Change)>,
        mut goal: impl FnMut(&Self, &[Change]) -> bool,
    ) -> Option<(Vec<Change>, Self)> {
        let mut sets: Vec<Vec<Change>> = Vec::new();
        let mut queue = BinaryHeap::new();
        let mut seen = HashSet::new();
        let mut tried = HashSet::new();
        let mut last: Option<(Vec<Change>, Self)> = None;
        while *trials > 0 {
            let (before, render) = last
                .as_ref()
                .map_or((&[][..], self), |(changes, render)| (changes, render));
            for (score, branch, change) in candidates(render) {
                let is_new = seen.insert((branch, format!("{change:?}")));
                if is_new
                    && score > 0
                    && before.len() < MAX_CHANGES
                    && before.iter().all(|earlier| earlier.path != change.path)
                {
                    queue.push((score, before.len(), std::cmp::Reverse(sets.len())));
                    sets.push([before, &[change]].concat());
                }
            }
            let mut next = std::iter::from_fn(|| queue.pop()).map(|(.., index)| &sets[index.0]);
            let mut changes = next
                .find(|changes| tried.insert(format!("{changes:?}")))?
                .clone();
            *trials -= 1;
            let Some(partial) = self.partial_trial(&changes) else {
                continue;
            };
            let whole = goal(&partial, &changes).then(|| self.trial(&changes, true));
            let Some(mut render) = whole.flatten().filter(|whole| goal(whole, &changes)) else {
                last = Some((changes, partial));
                continue;
            };
            for index in (0..changes.len() - 1).rev() {
                let fewer = [&changes[..index], &changes[index + 1..]].concat();
                if !tried.contains(&format!("{fewer:?}"))
                    && let Some(other) =
                        self.trial(&fewer, true).filter(|other| goal(other, &fewer))
                {
                    changes = fewer;
                    render = other;
                }
            }
            return Some((changes, render));
        }
        None
    }

    /// The changes with which the value at `path` would reach the output, and their render.
    pub(crate) fn switch_for(
        &self,
        path: &ValuePath,
        trials: &mut usize,
    ) -> Option<(Vec<Change>, Self)> {
        let keys = Vec::from_iter(path.0.iter().filter_map(|step| match step {
            Step::Key(key) => Some(key.text()),
            Step::Index(_) => None,
        }));
        let candidates = |render: &Self| {
            let mentions = |text: &[u8]| {
                let pairs = keys
                    .windows(2)
                    .filter(|pair| text.contains_str(pair.join(".")));
                2 * pairs.count()
                    + 3 * usize::from(keys.last().is_some_and(|key| text.contains_str(&**key)))
            };
            let switches =
                render.find_switches(|_, text| keys.iter().any(|key| text.contains_str(&**key)));
            let scored = switches.into_iter().map(|switch| {
                let own = &switch.change.path.0;
                let shared = own
                    .iter()
                    .zip(&path.0)
                    .take_while(|(own, other)| own == other)
                    .count();
                let is_boolean = matches!(switch.change.value, Data::Bool(_));
                let score = match switch.subchart {
                    Some(_) if path.to_string().starts_with(&format!("{}.", switch.file)) => 100,
                    Some(_) => usize::from(keys.first().is_some_and(|key| key == super::GLOBAL)),
                    None if shared == own.len().min(path.0.len()) => 0,
                    None => {
                        mentions(switch.text)
                            + 2 * shared
                            + 2 * usize::from(is_boolean)
                            + 4 * usize::from(is_boolean && shared > 0 && shared + 1 == own.len())
                    }
                };
                (score, switch.text.as_ptr().addr(), switch.change)
            });
            scored.collect()
        };
        self.search(trials, candidates, |render, _| render.reaches_output(path))
    }
}
