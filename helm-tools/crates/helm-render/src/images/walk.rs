//! The rules that tell which values of a resource are images.

use std::cell::LazyCell;

use bstr::ByteSlice;
use go_template::{Data, Table};

use super::Found;
use super::names::{ImageName, Parts, mentions_image};
use super::reference::Reference;
use super::search::{Search, scalar};
use super::text::{self, Setting};
use crate::yaml;

/// How deep to read YAML inside a string inside YAML.
const MAX_EMBEDDING: usize = 3;
/// Schemas and prose give examples, not images.
const SKIPPED_KEYS: [&str; 7] = [
    "openAPIV3Schema",
    "description",
    "message",
    "summary",
    "labels",
    "matchLabels",
    "examples",
];

/// Where in a resource a value is.
#[derive(Clone, Copy)]
struct Scope<'a> {
    found: Found,
    embedding: usize,
    /// The nearest enclosing map that has both a registry and a tag, for the bare names below it.
    defaults: Option<&'a Parts<'a>>,
}

fn parts(table: &Table) -> Parts<'_> {
    Parts::new(
        table
            .iter()
            .filter_map(|(key, value)| Some((key.text(), scalar(value)?))),
    )
}

impl Search {
    /// Searches a resource, or the data in one.
    pub(super) fn walk(&mut self, table: &Table, found: Found) {
        self.map(
            "",
            table,
            Scope {
                found,
                embedding: 0,
                defaults: None,
            },
        );
    }

    /// A value under the key `name`, when there is nothing beside it that could complete it.
    fn value(&mut self, name: &str, value: &Data, scope: Scope) {
        if !self.spend(1 + name.len() / 8) {
            return;
        }
        match value {
            Data::Map(table) => self.map(name, table, scope),
            Data::List(items) => self.list(name, items, scope),
            Data::String(text) => self.string(name, text, scope),
            _ => {}
        }
    }

    fn list(&mut self, name: &str, items: &[Data], scope: Scope) {
        let inner = |found| Scope {
            found: if scope.found == Found::Config {
                Found::Config
            } else {
                found
            },
            ..scope
        };
        let lower = name.to_ascii_lowercase();
        if lower.ends_with("args") || matches!(name, "command" | "arguments") {
            let arguments: Vec<_> = items
                .iter()
                .filter_map(scalar)
                .take_while(|text| self.spend(1 + text.len() / 8))
                .collect();
            let (scripts, words): (Vec<&str>, _) = arguments
                .iter()
                .map(|text| &**text)
                .partition(|text| text.contains('\n'));
            self.settings(
                text::words(words.into_iter()).collect(),
                true,
                inner(Found::Argument),
            );
            scripts
                .iter()
                .for_each(|script| self.string("", script.as_bytes(), inner(Found::Argument)));
            return items
                .iter()
                .filter(|item| item.as_string().is_none())
                .for_each(|item| self.value(name, item, scope));
        }
        if items
            .iter()
            .any(|item| item.get("name").is_some() && item.get("value").is_some())
        {
            let scope = if lower.contains("env") {
                inner(Found::Env)
            } else {
                scope
            };
            let variables = items.iter().filter_map(|item| {
                Some((
                    item.get("name")?.as_string()?.clone(),
                    item.get("value")?.clone(),
                ))
            });
            let variables: Table = variables.collect();
            self.map("", &variables, scope);
            return items
                .iter()
                .filter(|item| item.get("value").is_none())
                .for_each(|item| self.value(name, item, scope));
        }
        items.iter().for_each(|item| self.value(name, item, scope));
    }

    fn map(&mut self, name: &str, table: &Table, scope: Scope) {
        if !self.spend(table.len()) {
            return;
        }
        let has = |key: &str| {
            table
                .get(key.as_bytes())
                .is_some_and(|value| scalar(value).is_some())
        };
        let parts = LazyCell::new(|| parts(table));
        let image_name = ImageName::of(name);
        let is_container = ["container", "containers", "sidecars"]
            .iter()
            .any(|ending| {
                name.get(name.len().saturating_sub(ending.len())..)
                    .is_some_and(|end| end.eq_ignore_ascii_case(ending))
            });
        if is_container {
            self.container(name, table, scope);
        } else if !has("image") && (image_name.is_some() || has("repository") && has("tag")) {
            self.described(image_name.is_some(), &parts, scope);
        }

        let sets_defaults = has("tag") && (has("hub") || has("registry"));
        let inner = Scope {
            defaults: if sets_defaults {
                Some(&*parts)
            } else {
                scope.defaults
            },
            ..scope
        };
        let holds_images =
            image_name.is_some_and(|name| name.is_plural) && !has("name") && !has("repository");
        let disabled = table.get(b"enabled".as_slice()) == Some(&Data::Bool(false));
        for (key, value) in table {
            let key = key.text();
            match (ImageName::of(&key), value) {
                _ if SKIPPED_KEYS.contains(&&*key) => {}
                (Some(_), Data::String(_)) if is_container && key == "image" => {}
                (Some(named), Data::String(image))
                    if image.find_byteset(" \n,=").is_none() && self.spend(image.len() / 8) =>
                {
                    let whole = parts.complete(&named.owner, &image.text());
                    // A resource's own `image` is passed to a pod as it is, even a bare word.
                    let bare_is_whole = scope.found == Found::Field && key == "image" && !disabled;
                    self.named(&key, &named, &whole, bare_is_whole, !disabled, inner);
                }
                (None, Data::Map(_)) if holds_images => self.value("image", value, inner),
                (None, Data::String(_)) if holds_images => self.value(name, value, inner),
                _ => self.value(&key, value, inner),
            }
        }
    }

    fn container(&mut self, list_name: &str, container: &Table, scope: Scope) {
        let name = container
            .get(b"name".as_slice())
            .and_then(scalar)
            .unwrap_or_default();
        let in_pod = self.in_workload() && scope.embedding == 0 && list_name.ends_with('s');
        let image = container
            .get(b"image".as_slice())
            .and_then(scalar)
            .unwrap_or_default();
        self.spend(image.len() / 8);
        let image = parts(container).complete("", image.trim());
        if Reference::parse(&image).is_some() {
            self.note(
                &image,
                if scope.found == Found::Field {
                    Found::Container
                } else {
                    scope.found
                },
            );
        } else if in_pod && image.is_empty() {
            self.doubt(format_args!("container {name:.63} has no image"));
        } else if in_pod || is_attempt(&image) {
            self.doubt(format_args!(
                "container {name:.63} has the invalid image \"{image:.300}\", which is not listed"
            ));
        }
    }

    /// A map that may describe one image by its parts.
    fn described(&mut self, under_image_key: bool, parts: &Parts, scope: Scope) {
        let whole = parts.subject().map(|subject| parts.complete("", subject));
        match (whole.as_deref().map(|whole| (whole, Reference::parse(whole))), parts.tag("")) {
            (Some((whole, Some(parsed))), _) if !parsed.is_bare() && !parsed.is_something_else() => self.note(whole, scope.found),
            _ if !under_image_key => {}
            (Some((whole, None)), _) if is_attempt(whole) => self.doubt(format_args!("the invalid image \"{whole:.300}\" is not listed")),
            (None, Some(tag)) => self.doubt(format_args!("an image has only the tag \"{tag:.128}\"; the program that reads it chooses the repository")),
            _ => {}
        }
    }

    /// A single word under a name that promises an image.
    fn named(
        &mut self,
        key: &str,
        name: &ImageName,
        image: &str,
        bare_is_whole: bool,
        doubtful: bool,
        scope: Scope,
    ) {
        let Some(parsed) = Reference::parse(image) else {
            if doubtful && is_attempt(image) {
                self.doubt(format_args!(
                    "{key:.63} has the invalid image \"{image:.300}\", which is not listed"
                ));
            }
            return;
        };
        let inherited = scope
            .defaults
            .filter(|_| parsed.is_bare())
            .map(|defaults| defaults.complete("", image));
        let complete =
            parsed.is_pinned() || !name.lacks_tag && (bare_is_whole || !parsed.is_bare());
        match inherited.filter(|whole| whole != image && Reference::parse(whole).is_some()) {
            _ if parsed.is_something_else() => {}
            Some(whole) => self.note(&whole, scope.found),
            None if complete => self.note(image, scope.found),
            None if doubtful => self.doubt(format_args!(
                "{key:.63} has only part of an image, \"{image}\", which is not listed"
            )),
            None => {}
        }
    }

    fn string(&mut self, name: &str, string: &[u8], scope: Scope) {
        let named = mentions_image(name.as_bytes());
        if !self.spend(string.len() / 8) || !named && !text::is_promising(string) {
            return;
        }
        if scope.embedding < MAX_EMBEDDING && text::has_image_key(string) {
            let documents: Result<Vec<_>, _> = string.split_str("\n---").map(yaml::parse).collect();
            if let Some(documents) = documents
                .ok()
                .filter(|all| all.iter().all(|document| scalar(document).is_none()))
            {
                let inner = Scope {
                    embedding: scope.embedding + 1,
                    ..scope
                };
                return documents
                    .iter()
                    .for_each(|document| self.value("", document, inner));
            }
        }
        let string = string.to_str_lossy();
        let settings = text::settings(&string, named);
        // In a list of images such as `1.0=a/b:1.0`, the outer name speaks for every word.
        let renamed = settings.map(|setting| {
            if named && !mentions_image(setting.name.as_bytes()) {
                Setting {
                    name: "image list",
                    ..setting
                }
            } else {
                setting
            }
        });
        self.settings(renamed.collect(), false, scope);
    }

    fn settings(&mut self, settings: Vec<Setting>, doubtful: bool, scope: Scope) {
        let related = settings
            .iter()
            .filter(|setting| mentions_image(setting.name.as_bytes()));
        let parts = Parts::new(related.map(|setting| (setting.name, setting.value.into())));
        for Setting { name, value } in settings
            .iter()
            .filter(|setting| !setting.value.ends_with(':') || doubtful)
        {
            if let Some(named) = ImageName::of(name) {
                self.named(
                    name,
                    &named,
                    &parts.complete(&named.owner, value),
                    false,
                    doubtful,
                    Scope {
                        defaults: None,
                        ..scope
                    },
                );
            } else if let Some(parsed) = value
                .contains(':')
                .then(|| Reference::parse(value))
                .flatten()
            {
                let hinted = mentions_image(name.as_bytes())
                    && parsed.is_pinned()
                    && !parsed.is_something_else();
                if hinted || parsed.is_unmistakable() {
                    self.note(value, scope.found);
                }
            }
        }
    }
}

/// Whether text that is no reference was meant as one, and is not a URL, a path or a pattern.
fn is_attempt(text: &str) -> bool {
    text.contains([':', '/'])
        && !text.contains("://")
        && !text.starts_with(['/', '.'])
        && !text.contains(['*', '{', '?', '|', '^'])
}
