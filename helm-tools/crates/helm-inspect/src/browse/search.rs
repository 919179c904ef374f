//! Finds words in the keys, values and comments of a chart's values and of its subcharts'.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fmt::Write as _;

use super::{BrowseError, entry_at, label, outline_of, preview, schema};
use crate::declaration::{Declaration, has_no_values};
use crate::excerpt;
use crate::outline::{Outline, Shape};
use helm_render::chart::Chart;
use helm_render::values::{Step, ValuePath};

const COMMENT_CHARS: usize = 110;
const MAX_MATCHES: usize = 2000;
/// Aliases can repeat a subchart without end.
const MAX_SEARCHED_BYTES: usize = 32 << 20;
const BYTES_PER_CHART: usize = 16 << 10;

pub(super) fn write(
    text: &mut String,
    start: &Declaration<'_>,
    words: &str,
    depth: Option<usize>,
) -> Result<(), BrowseError> {
    let mut search = Search {
        words: words.split_whitespace().map(str::to_lowercase).collect(),
        max_steps: depth.map_or(usize::MAX, |depth| depth.saturating_add(start.path.0.len())),
        ..Search::default()
    };
    let mut pending: VecDeque<_> = start
        .layers
        .iter()
        .map(|layer| (start.clone(), layer.clone()))
        .collect();
    let mut bytes = 0;
    while bytes < MAX_SEARCHED_BYTES
        && !search.is_full()
        && let Some((declared, layer)) = pending.pop_front()
    {
        let outline = outline_of(layer.chart)?;
        bytes += outline.text.len();
        if let Some(entry) = entry_at(&outline, &declared, &layer) {
            search.file(&outline, entry, &declared.path.0[..layer.start]);
        }
        let subcharts = (layer.start == declared.path.0.len()).then(|| layer.chart.subchart_keys());
        for key in subcharts.unwrap_or_default() {
            let declared = declared.child(Step::Key(key.into()));
            bytes += BYTES_PER_CHART;
            // A library's keys are listed once, at the top, where they are set.
            let is_listed = |chart: &Chart| {
                start
                    .layers
                    .iter()
                    .any(|layer| std::ptr::eq(layer.chart, chart))
            };
            if declared.root_of.is_some_and(is_listed) {
                continue;
            }
            pending.extend(
                declared
                    .layers
                    .last()
                    .cloned()
                    .map(|layer| (declared, layer)),
            );
        }
    }
    if has_no_values(start.layers[0].chart) {
        search.schema(start);
    }
    for (heading, lines) in [
        (
            "Keys; ask for one as path to read it with its comments",
            &search.keys,
        ),
        ("Values", &search.values),
        (
            "Keys that only the schema has; <name> is one that you choose",
            &search.schema_keys,
        ),
        ("Commented-out examples", &search.examples),
        ("Comments on other keys", &search.comments),
    ] {
        if !lines.is_empty() {
            let _ = writeln!(text, "# {heading}\n{}", lines.join("\n"));
        }
    }
    if search.is_full() || !pending.is_empty() {
        text.push_str("# The search stopped early; narrow it with path or more words.\n");
    } else if text.is_empty() {
        let _ = writeln!(
            text,
            "# Nothing matches {:?}; try one shorter word, or depth=1 for an outline.",
            excerpt(words, 100)
        );
    }
    Ok(())
}

#[derive(Default)]
struct Search {
    words: Vec<String>,
    max_steps: usize,
    keys: Vec<String>,
    values: Vec<String>,
    schema_keys: Vec<String>,
    examples: Vec<String>,
    comments: Vec<String>,
    /// A parent's values win over its subchart's, and each path is listed once.
    listed: HashSet<ValuePath>,
    matched_keys: HashSet<ValuePath>,
}

impl Search {
    fn is_full(&self) -> bool {
        self.listed.len() >= MAX_MATCHES
    }

    /// Searches what lies inside `within`, in a file whose keys go under `prefix`.
    fn file(&mut self, outline: &Outline, within: Option<usize>, prefix: &[Step]) {
        let full = |path: ValuePath| ValuePath([prefix, &path.0].concat());
        for index in outline.inside(within) {
            if self.may_end_a_match(&outline.entries[index].step) {
                let path = full(outline.path(Some(index)));
                if self.names(&path) && self.try_list(&path) {
                    self.keys
                        .push(format!("{}: {}", show(&path), preview(outline, index)));
                    self.matched_keys.insert(path);
                }
            }
        }
        for index in outline.inside(within) {
            if let Shape::Scalar { text, .. } = &outline.entries[index].shape
                && let text = text.text()
                && let lower = text.to_lowercase()
                && self.words.iter().any(|word| lower.contains(word))
                && let path = full(outline.path(Some(index)))
                && self.describes(&path, &lower)
                && self.adds_information(&path)
                && self.try_list(&path)
            {
                self.values.push(format!(
                    "{}: {}",
                    show(&path),
                    self.around_match(&text, &lower)
                ));
            }
        }
        let is_inside = |owner: Option<usize>| {
            within.is_none_or(|top| {
                owner.is_some_and(|owner| (top..outline.entries[top].next).contains(&owner))
            })
        };
        // The words may be spread over the lines of one key's comment.
        let mut by_owner = BTreeMap::<_, Vec<_>>::new();
        for comment in outline
            .comments
            .iter()
            .filter(|comment| is_inside(comment.owner))
        {
            let line = outline.text[comment.span.clone()].trim_start_matches(['#', ' ']);
            let lower = line.to_lowercase();
            if !self
                .words
                .iter()
                .any(|word| lower.contains(word.rsplit('.').next().unwrap_or(word)))
            {
                continue;
            }
            match outline.example_path(comment).map(full) {
                Some(path) if self.names(&path) || self.describes(&path, &lower) => {
                    if self.adds_information(&path) && self.try_list(&path) {
                        let value = line.split_once(": ").map_or("", |(_, value)| value);
                        let value = excerpt(value, COMMENT_CHARS);
                        self.examples.push(format!("{}: {value}", show(&path)));
                    }
                }
                _ => by_owner
                    .entry(comment.owner)
                    .or_default()
                    .push((line, lower)),
            }
        }
        for (owner, lines) in by_owner {
            let path = full(outline.path(owner));
            let all: String = lines.iter().flat_map(|(_, lower)| [lower, "\n"]).collect();
            if self.describes(&path, &all) && self.adds_information(&path) && self.try_list(&path) {
                let value = owner
                    .map(|index| preview(outline, index))
                    .unwrap_or_default();
                let (line, lower) = &lines[0];
                let comment = self.around_match(line, lower);
                let listed = format!("{}: {value}  # {comment}", show(&path));
                self.comments.push(listed);
            }
        }
    }

    fn schema(&mut self, start: &Declaration<'_>) {
        for key in schema::keys(start, usize::MAX) {
            let is_named = self.names(&key.path);
            let is_described = || {
                self.describes(&key.path, &key.description.to_lowercase())
                    && self.adds_information(&key.path)
            };
            if (is_named || is_described()) && self.try_list(&key.path) {
                self.schema_keys.push(schema_line(&key));
                self.matched_keys.extend(is_named.then_some(key.path));
            }
        }
    }

    /// A cheap first test, so that most paths are never built.
    fn may_end_a_match(&self, step: &Step) -> bool {
        let key = label(step).to_lowercase();
        self.words.iter().any(|word| {
            let word = word.trim_end_matches('.');
            key.contains(word.rsplit('.').next().unwrap_or(word))
        })
    }

    /// Whether the path holds every word, and one of them reaches into its last key.
    fn names(&self, path: &ValuePath) -> bool {
        let Some(Step::Key(last)) = path.0.last() else {
            return false;
        };
        let text = plain(path);
        let last_starts = text.len().saturating_sub(last.len());
        let ends: Option<Vec<_>> = self
            .words
            .iter()
            .map(|word| Some(text.rfind(word)? + word.len()))
            .collect();
        ends.is_some_and(|ends| ends.iter().any(|end| *end > last_starts))
    }

    /// Whether the comment and its path hold every word between them.
    fn describes(&self, path: &ValuePath, comment: &str) -> bool {
        let text = plain(path);
        self.words.iter().any(|word| comment.contains(word))
            && self
                .words
                .iter()
                .all(|word| comment.contains(word) || text.contains(word))
    }

    /// False for a comment under a key that matched, which the caller reads with `path`.
    fn adds_information(&self, path: &ValuePath) -> bool {
        !(1..path.0.len()).any(|steps| {
            self.matched_keys
                .contains(&ValuePath(path.0[..steps].to_vec()))
        }) || self.names(path)
    }

    fn try_list(&mut self, path: &ValuePath) -> bool {
        path.0.len() <= self.max_steps && !self.is_full() && self.listed.insert(path.clone())
    }

    fn around_match(&self, line: &str, lower: &str) -> String {
        let first = self
            .words
            .iter()
            .filter_map(|word| lower.find(word))
            .min()
            .unwrap_or(0);
        match line.floor_char_boundary(first.saturating_sub(COMMENT_CHARS / 2)) {
            start if start == 0 || line.len() <= COMMENT_CHARS => excerpt(line, COMMENT_CHARS),
            start => format!("...{}", excerpt(&line[start..], COMMENT_CHARS)),
        }
    }
}

pub(super) fn schema_line(key: &schema::Key<'_>) -> String {
    match excerpt(key.description, COMMENT_CHARS).as_str() {
        "" => format!("{}:", show(&key.path)),
        description => format!("{}:  # {description}", show(&key.path)),
    }
}

fn plain(path: &ValuePath) -> String {
    path.to_string().replace(r"\.", ".").to_lowercase()
}

fn show(path: &ValuePath) -> String {
    if path.0.is_empty() {
        "(top)".to_owned()
    } else {
        excerpt(&path.to_string(), 500)
    }
}
