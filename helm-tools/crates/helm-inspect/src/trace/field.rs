//! Reads a field's name as people write it: `spec.containers[0].image`, `env[TZ].value`,
//! `labels.app.kubernetes.io/name`.

use go_template::{Data, Str};
use helm_render::values::{Step, ValuePath};

/// The keys of these maps often hold dots.
const DOTTED_MAPS: [&str; 6] = [
    "annotations",
    "labels",
    "matchlabels",
    "nodeselector",
    "data",
    "stringdata",
];

/// A name, matched against a document or the values.
#[derive(Debug, Default)]
pub(crate) struct FieldPath {
    pub(crate) path: ValuePath,
    /// How many of its steps lead to something that exists.
    pub(crate) found: usize,
    /// The name by which a list's item that does not exist was asked for.
    pub(crate) missing_item: Option<Str>,
}

impl FieldPath {
    pub(crate) fn resolve(data: &Data, text: &str) -> Self {
        let mut field = Self::default();
        let mut here = Some(data);
        let mut rest = text.trim();
        loop {
            rest = rest.strip_prefix('.').unwrap_or(rest);
            if rest.is_empty() {
                return field;
            }
            let bracket = rest
                .strip_prefix('[')
                .and_then(|inner| inner.split_once(']'));
            let (word, after) =
                bracket.unwrap_or_else(|| rest.split_at(field.key_length(here, rest)));
            let is_quoted = word.starts_with(['"', '\'']);
            let word = word.trim_matches(['"', '\'']).replace("\\.", ".");
            let step = match here {
                Some(Data::List(items)) => field.item(items, &word),
                Some(Data::Map(_)) => Step::Key(word.into()),
                _ if bracket.is_some() && !is_quoted && !field.takes_dots() => {
                    field.item(&[], &word)
                }
                _ => Step::Key(word.into()),
            };
            here = here.and_then(|data| step.find(data));
            field.path.0.push(step);
            field.found += usize::from(here.is_some());
            rest = after;
        }
    }

    pub(crate) fn exists(&self) -> bool {
        self.found == self.path.0.len()
    }

    /// The nearest field that exists: this one, or one around it.
    pub(crate) fn existing(&self) -> &[Step] {
        &self.path.0[..self.found]
    }

    /// How much of `text` is the next key: the longest that `here` has, or else one word.
    fn key_length(&self, here: Option<&Data>, text: &str) -> usize {
        let separators = text.match_indices(['.', '[']).map(|(at, _)| at);
        let separators = separators.filter(|at| *at > 0 && !text[..*at].ends_with('\\'));
        let ends: Vec<_> = separators.chain([text.len()]).collect();
        let is_key = |end: &&usize| {
            here.is_some_and(|data| data.get(text[..**end].replace("\\.", ".")).is_some())
        };
        let fallback = if self.takes_dots() {
            text.len()
        } else {
            ends[0]
        };
        ends.iter().rfind(is_key).copied().unwrap_or(fallback)
    }

    fn takes_dots(&self) -> bool {
        let Some(Step::Key(key)) = self.path.0.last() else {
            return false;
        };
        let key = key.text().to_lowercase();
        DOTTED_MAPS.contains(&&*key) || key.ends_with("annotations") || key.ends_with("labels")
    }

    /// An item by its index, by its name, or by `key=value`.
    fn item(&mut self, items: &[Data], word: &str) -> Step {
        if let Ok(index) = word.parse() {
            return Step::Index(index);
        }
        let (key, wanted) = word.split_once('=').unwrap_or(("name", word));
        let wanted = wanted.trim_matches(['"', '\'']);
        let is_wanted = |item: &Data| {
            item.get(key)
                .is_some_and(|value| super::scalar_text(value) == wanted)
        };
        Step::Index(items.iter().position(is_wanted).unwrap_or_else(|| {
            self.missing_item = Some(wanted.into());
            items.len()
        }))
    }
}
