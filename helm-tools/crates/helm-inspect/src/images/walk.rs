//! Goes through a resource, and hands each value that may be an image to the rule for its place.

use std::cell::LazyCell;

use bstr::ByteSlice;
use go_template::{Data, Table};

use super::names::{ImageName, Parts, mentions_image};
use super::rules::Trust;
use super::search::{Search, scalar};
use super::text::{self, Setting};
use super::{Found, conventions};
use helm_render::yaml;

/// How deep to read YAML inside a string inside YAML.
const MAX_EMBEDDING: usize = 3;

/// Where in a resource a value is.
#[derive(Clone, Copy)]
struct Position<'a> {
    found: Found,
    embedding: usize,
    /// The nearest enclosing map that has both a registry and a tag, for the bare names below it.
    defaults: Option<&'a Parts<'a>>,
}

impl Position<'_> {
    /// All that a ConfigMap holds is configuration, even a pod spec.
    fn within(mut self, found: Found) -> Self {
        if self.found != Found::Config {
            self.found = found;
        }
        self
    }
}

fn ends_with_word(name: &str, word: &str) -> bool {
    let ending = name.get(name.len().saturating_sub(word.len())..);
    ending.is_some_and(|ending| ending.eq_ignore_ascii_case(word))
}

fn ends_with_any(name: &str, words: &[&str]) -> bool {
    words.iter().any(|word| ends_with_word(name, word))
}

fn is_skipped(key: &str) -> bool {
    conventions::SKIPPED.contains(&key) || ends_with_word(key.trim_end_matches('s'), "example")
}

impl Search {
    /// Searches a resource, or the data in one.
    pub(super) fn walk(&mut self, table: &Table, found: Found) {
        let position = Position {
            found,
            embedding: 0,
            defaults: None,
        };
        self.map("", table, position);
    }

    /// A value under the key `name`, when there is nothing beside it that could complete it.
    fn value(&mut self, name: &str, value: &Data, position: Position) {
        match value {
            Data::Map(table) => self.map(name, table, position),
            Data::List(items) => self.list(name, items, position),
            Data::String(text) => self.string(name, text, position),
            _ => {}
        }
    }

    fn list(&mut self, name: &str, items: &[Data], position: Position) {
        let is_command = ends_with_any(name, conventions::COMMAND);
        let mut arguments = Vec::new();
        let mut variables = Table::new();
        for item in items {
            let key = item.get("name").and_then(Data::as_string);
            match (item, key.zip(item.get("value"))) {
                (Data::String(script), _) if is_command && script.contains(&b'\n') => {
                    self.string("", script, position.within(Found::Argument));
                }
                (Data::String(argument), _) if is_command => {
                    arguments.push(argument.text());
                }
                (_, Some((key, value))) if !variables.contains_key(key) => {
                    variables.insert(key.clone(), value.clone());
                }
                _ => self.value(name, item, position),
            }
        }
        let words = text::words(arguments.iter().map(|argument| &**argument));
        let found = position.within(Found::Argument).found;
        self.settings(words.collect(), Trust::Meant, found);
        let is_environment = name.to_ascii_lowercase().contains("env");
        let found = is_environment.then_some(Found::Env);
        let position = position.within(found.unwrap_or(position.found));
        self.map("", &variables, position);
    }

    fn map(&mut self, name: &str, table: &Table, position: Position) {
        let field = |key: &str| table.get(key.as_bytes());
        let has = |key: &str| field(key).and_then(scalar).is_some();
        let parts = LazyCell::new(|| {
            Parts::new(
                table
                    .iter()
                    .filter_map(|(key, value)| Some((key.text(), scalar(value)?))),
            )
        });
        let image_name = ImageName::of(name);
        let is_container = ends_with_any(name, conventions::CONTAINER);
        if is_container {
            let [label, image] =
                ["name", "image"].map(|key| field(key).and_then(scalar).unwrap_or_default());
            let in_pod = self.is_workload && position.embedding == 0 && name.ends_with('s');
            let image = parts.complete("", image.trim());
            self.container(
                &label,
                &image,
                in_pod,
                position.within(Found::Container).found,
            );
        } else if !has("image") && image_name.is_some() {
            self.described(&parts, position.found);
        }

        let mut inner = position;
        if has("tag") && (has("hub") || has("registry")) {
            inner.defaults = Some(&*parts);
        }
        let holds_images = image_name.as_ref().is_some_and(|name| name.is_plural)
            && !has("name")
            && !has("repository");
        let disabled = field("enabled") == Some(&Data::Bool(false));
        for (key, value) in table {
            let key = key.text();
            let word = value
                .as_string()
                .filter(|text| text.len() < 1024 && text.find_byteset(" \n,=").is_none());
            match (ImageName::of(&key), word) {
                _ if is_skipped(&key) => {}
                (Some(_), Some(_)) if is_container && key == "image" => {}
                (Some(named), Some(word)) => {
                    let trust = match position.found {
                        _ if disabled => Trust::Possible,
                        Found::Field if key == "image" => Trust::Pulled,
                        _ => Trust::Meant,
                    };
                    let mut image = parts.complete(&named.owner, &word.text());
                    if let Some(defaults) = inner.defaults.filter(|_| !image.contains([':', '/'])) {
                        image = defaults.complete("", &image);
                    }
                    self.named(&key, &named, &image, trust, position.found);
                }
                (None, Some(word))
                    if ends_with_word(&key, "repository") && image_name.is_none() =>
                {
                    self.repository(&key, &word.text(), &parts, position.found);
                }
                (None, _) if holds_images && value.as_map().is_some() => {
                    self.value("image", value, inner)
                }
                (None, Some(_)) if holds_images => self.value(name, value, inner),
                _ => self.value(&key, value, inner),
            }
        }
    }

    fn string(&mut self, name: &str, string: &[u8], mut position: Position) {
        let named = mentions_image(name.as_bytes());
        if !named && !text::is_promising(string) {
            return;
        }
        if position.embedding < MAX_EMBEDDING
            && text::has_image_key(string)
            && let Ok(documents) = string
                .split_str("\n---")
                .map(yaml::parse)
                .collect::<Result<Vec<_>, _>>()
            && documents.iter().all(|document| scalar(document).is_none())
        {
            position.embedding += 1;
            return documents
                .iter()
                .for_each(|document| self.value("", document, position));
        }
        let string = string.to_str_lossy();
        let mut settings: Vec<Setting> = text::settings(&string, named).collect();
        // In a list of images such as `1.0=a/b:1.0`, the outer name applies to every word.
        for setting in settings
            .iter_mut()
            .filter(|setting| named && !mentions_image(setting.name.as_bytes()))
        {
            setting.name = "image list";
        }
        self.settings(settings, Trust::Possible, position.found);
    }
}
