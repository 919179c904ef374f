//! Finds the user's keys that a chart does not know.
//!
//! A key is known if a default or a schema declares it, the render asked for it, or a template
//! that did not run names it. In a map that is passed on as a whole any key may be right, so only
//! a slip for a declared key, or for a word that the chart or Kubernetes uses, is reported there.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use bstr::ByteSlice;
use go_template::{Budget, Data, Reads, Result, Str, Table};

use super::Finding;
use super::mentions::{Mentions, TOP};
use super::vocabulary::Vocabulary;
use crate::chart::Chart;
use crate::inspect::nearest;
use crate::inspect::outline::Outline;
use crate::inspect::place::{GLOBAL, Place};
use crate::render::Rendered;
use crate::values::{self, Step, ValuePath};

pub(super) const SUGGESTION: &str = "did you mean";
const LISTED_KEYS: usize = 5;
/// Comparing two keys costs about this many steps.
const COMPARISON_STEPS: usize = 4;

pub(in crate::inspect) fn unknown_keys(
    chart: &Chart,
    values: &Table,
    rendered: &Rendered,
    budget: &Budget,
) -> Result<Vec<Finding>> {
    let mut walk = Walk {
        chart,
        rendered,
        budget,
        mentions: OnceCell::new(),
        vocabulary: OnceCell::new(),
        outlines: HashMap::new(),
        switches: HashSet::new(),
        findings: Vec::new(),
    };
    // Without a dependency's templates and defaults, most keys would look unknown.
    let passed_on = values::check_dependencies(chart).is_err();
    let reads = Vec::from_iter(&rendered.reads);
    walk.map(
        &Spot {
            place: Place::top(chart),
            reads,
            passed_on,
        },
        values,
    )?;
    Ok(walk.findings)
}

/// A place in the values, with what the render did there.
struct Spot<'a> {
    place: Place<'a>,
    reads: Vec<&'a Reads>,
    /// A map around it takes any keys.
    passed_on: bool,
}

impl<'a> Spot<'a> {
    fn enter(&self, step: Step, passed_on: bool) -> Self {
        let mut reads = self.reads.clone();
        if let Step::Key(key) = &step {
            if let Some(chart) = self.place.top_of.filter(|_| *key == *GLOBAL) {
                self.reads
                    .iter()
                    .for_each(|own| add_subchart_reads(chart, own, &mut reads));
            }
            reads = reads
                .iter()
                .filter_map(|reads| reads.keys.get(key))
                .collect();
        }
        let place = self.place.enter(step);
        Self {
            passed_on: passed_on && place.top_of.is_none(),
            place,
            reads,
        }
    }

    /// The key that templates would write before a key of this map.
    fn name(&self) -> &[u8] {
        let last_key = self.place.path.0.iter().rev().find_map(|step| match step {
            Step::Key(key) => Some(key.as_bytes()),
            Step::Index(_) => None,
        });
        last_key
            .filter(|_| self.place.top_of.is_none())
            .unwrap_or(TOP)
    }

    fn is_read_whole(&self) -> bool {
        self.reads.iter().any(|reads| reads.whole)
    }

    fn read_keys(&self) -> impl Iterator<Item = &'a Str> {
        self.reads.iter().flat_map(|reads| reads.keys.keys())
    }
}

/// Each subchart reads its own copy of the globals.
fn add_subchart_reads<'a>(chart: &Chart, reads: &'a Reads, all: &mut Vec<&'a Reads>) {
    for (key, inner) in &reads.keys {
        if let Some(subchart) = chart.subchart(&key.text()) {
            all.push(inner);
            add_subchart_reads(subchart, inner, all);
        }
    }
}

struct Walk<'a> {
    chart: &'a Chart,
    rendered: &'a Rendered,
    budget: &'a Budget,
    mentions: OnceCell<Mentions<'a>>,
    vocabulary: OnceCell<Vocabulary<'a>>,
    /// The commented-out keys of each chart.
    outlines: HashMap<*const Chart, BTreeSet<ValuePath>>,
    /// The conditions and tags of the dependencies met so far, and the paths that lead to them.
    switches: HashSet<ValuePath>,
    findings: Vec<Finding>,
}

impl<'a> Walk<'a> {
    fn mentions(&self) -> &Mentions<'a> {
        self.mentions.get_or_init(|| Mentions::of(self.chart))
    }

    fn value(&mut self, spot: &Spot<'a>, value: &Data) -> Result<()> {
        match value {
            Data::Map(table) => self.budget.nest(|| self.map(spot, table)),
            Data::List(items) => items
                .iter()
                .enumerate()
                .filter(|(_, item)| item.as_map().is_some())
                .try_for_each(|(index, item)| {
                    self.value(&spot.enter(Step::Index(index), spot.passed_on), item)
                }),
            _ => Ok(()),
        }
    }

    fn map(&mut self, spot: &Spot<'a>, table: &Table) -> Result<()> {
        self.note_switches(&spot.place);
        let passed_on = spot.passed_on || spot.place.top_of.is_none() && spot.is_read_whole();
        for (key, value) in table {
            self.budget
                .steps(spot.place.layers.len() + spot.place.path.0.len())?;
            let inner = spot.enter(Step::Key(key.clone()), passed_on);
            let is_known = inner.place.default().is_some()
                || spot
                    .place
                    .schemas()
                    .any(|schemas| schemas.names(&key.text()))
                // Walking a whole map asks for each of its keys, whatever they are.
|| !inner.reads.is_empty() && !spot.is_read_whole()
                || spot.place.top_of.is_some() && *key == *GLOBAL
                || self.switches.contains(&inner.place.path);
            match if is_known {
                None
            } else {
                self.judge(spot, passed_on || inner.place.is_declared(), key, table)?
            } {
                Some(message) => self.findings.push(Finding {
                    path: inner.place.path.to_string(),
                    message,
                }),
                None => self.value(&inner, value)?,
            }
        }
        Ok(())
    }

    fn note_switches(&mut self, place: &Place<'_>) {
        for dependency in place
            .top_of
            .iter()
            .flat_map(|chart| &chart.metadata().dependencies)
        {
            for condition in dependency.condition.split(',') {
                condition
                    .trim()
                    .split('.')
                    .take(crate::yaml::MAX_DEPTH)
                    .fold(place.path.clone(), |path, key| {
                        self.switches.insert(path.key(key));
                        path.key(key)
                    });
            }
            let tags = ValuePath::default().key("tags");
            self.switches.extend(
                dependency
                    .tags
                    .iter()
                    .flat_map(|tag| [tags.clone(), tags.key(tag)]),
            );
        }
    }

    /// The warning for a key that nothing declares, if it deserves one.
    fn judge(
        &mut self,
        spot: &Spot<'a>,
        passed_on: bool,
        key: &Str,
        siblings: &Table,
    ) -> Result<Option<String>> {
        let (name, text) = (spot.name(), key.text());
        let examples = self.examples(&spot.place);
        if self.mentions().has_pair(name, key) || examples.contains(key) || takes_any_key(name) {
            return Ok(None);
        }
        let mut known: Vec<_> = spot.place.keys().into_iter().collect();
        known.extend(
            spot.read_keys()
                .filter(|read| !siblings.contains_key(*read))
                .cloned()
                .chain(examples),
        );
        self.budget.steps(known.len() * COMPARISON_STEPS)?;
        // A key that is set already is less likely to be the one that was meant.
        known.sort_by_key(|known| siblings.contains_key(known));
        let mut seen = HashSet::new();
        let known = nearest::ranked(
            &text,
            known
                .iter()
                .filter(|known| seen.insert(*known))
                .map(Str::to_string),
        );
        let slip = known
            .iter()
            .take(LISTED_KEYS)
            .find(|real| nearest::is_slip(&text, real) && !siblings.contains_key(real.as_bytes()));

        let is_examined = spot.read_keys().any(|read| *read != *"enabled");
        let is_named = self.mentions().may_take(name, key);
        let is_free_form = passed_on
            || spot.place.schemas().any(|schemas| schemas.is_remote())
            || spot.place.top_of.is_none()
                && !is_examined
                && (spot.place.default_keys().is_empty() || self.mentions().is_used_whole(name))
            || spot.is_read_whole() && self.is_rendered(key)?;
        let slip = match slip {
            None if is_free_form && !is_named => {
                let vocabulary = self.vocabulary.get_or_init(|| Vocabulary::of(self.chart));
                self.budget.steps(vocabulary.len())?;
                vocabulary
                    .correction(&text)
                    .filter(|real| !siblings.contains_key(real.as_bytes()))
            }
            slip => slip.map(String::as_str),
        };
        Ok(match slip {
            Some(_) if is_free_form && is_named => None,
            Some(real) if is_free_form => Some(format!(
                "the chart passes this map on as it is, but does not declare this key; {SUGGESTION} {real:?}?"
            )),
            Some(real) => Some(format!(
                "the chart does not use this key; {SUGGESTION} {real:?}?"
            )),
            None if is_free_form || is_named => None,
            None => Some(format!(
                "the chart does not use this key{}",
                self.advice(spot, &text, &known)?
            )),
        })
    }

    fn advice(&self, spot: &Spot<'a>, key: &str, known: &[String]) -> Result<String> {
        if let Some((first, _)) = key
            .split_once('.')
            .filter(|(first, _)| known.iter().any(|known| known == first))
        {
            return Ok(format!(
                "; a dot in a key does not nest, so write the rest of it inside {first:?}"
            ));
        }
        if let Some(real) = known.iter().find(|real| nearest::resembles(key, real)) {
            return Ok(format!("; {SUGGESTION} {real:?}?"));
        }
        if let Some(path) = self.elsewhere(&spot.place.path, key)? {
            return Ok(format!(" here; {SUGGESTION} {path}?"));
        }
        Ok(match known.len() {
            0 => String::new(),
            count => format!(
                "; the nearest keys here are {}",
                known[..count.min(LISTED_KEYS)].join(", ")
            ),
        })
    }

    /// The default of that name which is fewest levels up and down from `near`.
    fn elsewhere(&self, near: &ValuePath, key: &str) -> Result<Option<ValuePath>> {
        const LEVELS: usize = 3;
        let mut found = None;
        let mut place = Place::top(self.chart);
        for step in near.0.iter().map(Some).chain([None]) {
            let mut level = vec![place.clone()];
            for _ in 0..LEVELS {
                let keys: Vec<_> = level.iter().map(Place::default_keys).collect();
                self.budget.steps(keys.iter().map(BTreeSet::len).sum())?;
                if let Some(index) = keys.iter().position(|keys| keys.contains(key.as_bytes())) {
                    found = Some(level[index].path.key(key));
                    break;
                }
                let inner = level.iter().zip(keys).flat_map(|(place, keys)| {
                    keys.into_iter().map(|key| place.child(Step::Key(key)))
                });
                level = inner
                    .filter(|place| {
                        place.top_of.is_some()
                            || place.default().is_some_and(|data| data.as_map().is_some())
                    })
                    .collect();
            }
            place = step.map_or(place.clone(), |step| place.child(step.clone()));
        }
        Ok(found)
    }

    /// The keys that are commented out directly under `place`.
    fn examples(&mut self, place: &Place<'a>) -> Vec<Str> {
        let mut keys = Vec::new();
        for layer in &place.layers {
            let paths = self.outlines.entry(layer.chart).or_insert_with(|| {
                let outline = layer
                    .chart
                    .file("values.yaml")
                    .and_then(|file| Outline::parse(&file.data).ok());
                outline
                    .iter()
                    .flat_map(|outline| {
                        outline
                            .comments
                            .iter()
                            .filter_map(|comment| outline.example_path(comment))
                    })
                    .collect()
            });
            let first_item = |step: &Step| {
                if let Step::Index(_) = step {
                    Step::Index(0)
                } else {
                    step.clone()
                }
            };
            let here = ValuePath(place.path.0[layer.start..].iter().map(first_item).collect());
            for path in paths
                .range(&here..)
                .take_while(|path| path.0.starts_with(&here.0))
            {
                if let [Step::Key(key)] = &path.0[here.0.len()..] {
                    keys.push(key.clone());
                }
            }
        }
        keys
    }

    fn is_rendered(&self, key: &[u8]) -> Result<bool> {
        let manifests = &self.rendered.manifests;
        self.budget.scan(
            manifests
                .iter()
                .map(|manifest| manifest.content.len())
                .sum::<usize>()
                / 8,
        )?;
        Ok(manifests
            .iter()
            .any(|manifest| manifest.content.contains_str(key)))
    }
}

/// Kubernetes gives these maps no keys of its own, so nothing in them is a slip.
fn takes_any_key(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    ["annotations", "labels", "nodeselector"]
        .iter()
        .any(|ending| name.ends_with(ending.as_bytes()))
}
