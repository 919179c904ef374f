//! Selects and lists the documents of a render.

use std::collections::{BTreeMap, HashMap};

use helm_render::render::{Rendered, Selection};
use helm_render::yaml;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::HelmError;
use crate::paging::Pager;
use crate::text::one_line;
use crate::tools::{check_globs, globs};

const SOURCE_MARK: &str = "---\n# Source: ";
const FILTERS: &str = "narrow with list_only, kinds, exclude_kinds, names or show_only";

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Filter {
    /// Only each resource's kind, name, template and size.
    #[serde(default)]
    list_only: bool,
    /// Only these kinds, such as Ingress.
    kinds: Option<Vec<String>>,
    exclude_kinds: Option<Vec<String>>,
    /// Only these resources, by name or Kind/name; globs work.
    names: Option<Vec<String>>,
    /// Only these templates, such as templates/service.yaml; globs work.
    show_only: Option<Vec<String>>,
    /// Also the files under crds/.
    #[serde(default)]
    include_crds: bool,
}

struct Document<'a> {
    text: &'a str,
    source: &'a str,
    kind: String,
    name: String,
    is_hook: bool,
}

fn given(list: &Option<Vec<String>>) -> &[String] {
    list.as_deref().unwrap_or_default()
}

impl Filter {
    pub(super) fn check(&self) -> Result<(), HelmError> {
        check_globs("show_only", given(&self.show_only))?;
        check_globs("names", given(&self.names))
    }

    pub(super) fn print(&self, rendered: &Rendered) -> Result<String, HelmError> {
        let printed = rendered.print(&Selection {
            include_crds: self.include_crds,
            show_only: given(&self.show_only).to_vec(),
            ..Selection::default()
        })?;
        let printed = String::from_utf8(printed)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        let [kinds, excluded, names] = [&self.kinds, &self.exclude_kinds, &self.names].map(given);
        if !self.list_only && kinds.is_empty() && excluded.is_empty() && names.is_empty() {
            return Ok(printed);
        }
        let names = globs("names", names, true)?;
        let has = |kinds: &[String], kind: &str| {
            kinds
                .iter()
                .any(|one| one.trim().eq_ignore_ascii_case(kind))
        };
        let is_wanted = |Document { kind, name, .. }: &&Document<'_>| {
            (kinds.is_empty() || has(kinds, kind))
                && !has(excluded, kind)
                && (names.is_empty()
                    || names.is_match(name)
                    || names.is_match(format!("{kind}/{name}")))
        };
        let documents = identified(&printed, rendered);
        let wanted = documents.iter().filter(is_wanted);
        let text: String = match self.list_only {
            true => wanted.map(Document::line).collect(),
            false => wanted.map(|document| document.text).collect(),
        };
        if !text.trim().is_empty() {
            return Ok(text);
        }
        let present = Vec::from_iter(sizes_by_kind(&documents).into_keys()).join(", ");
        let present = one_line(&present);
        Ok(format!(
            "# No manifests match. With these values the chart renders: {present}\n"
        ))
    }

    /// How to ask for less than `text`. If it takes several pages, this says what would help most.
    pub(super) fn advice(&self, text: &str, rendered: &Rendered, pager: Pager) -> String {
        let pages = pager.pages(text.len());
        if pages < 2 || self.list_only || !pager.has_room_for_advice() {
            return "narrow with kinds, names or list_only".to_owned();
        }
        let documents = identified(text, rendered);
        let sizes = sizes_by_kind(&documents);
        let largest = sizes
            .iter()
            .max_by_key(|(_, size)| **size)
            .filter(|_| sizes.len() > 1);
        let without = largest.map(|(kind, size)| {
            let left = pager.pages(text.len() - size);
            format!(
                "; exclude_kinds=[{:?}] leaves about {left}",
                go_template::clip(kind, 64)
            )
        });
        let count = documents.len();
        format!(
            "{FILTERS}. These {count} resources take about {pages} pages{}",
            without.unwrap_or_default()
        )
    }
}

impl Document<'_> {
    fn line(&self) -> String {
        let Self {
            kind, name, source, ..
        } = self;
        let template = source.split_once('/').map_or(*source, |(_, path)| path);
        let hook = if self.is_hook { ", a hook" } else { "" };
        let line = format!("{kind}/{name} {template} ({} bytes{hook})", self.text.len());
        one_line(&line) + "\n"
    }
}

fn sizes_by_kind<'a>(documents: &'a [Document<'_>]) -> BTreeMap<&'a str, usize> {
    let mut sizes = BTreeMap::new();
    for document in documents {
        *sizes.entry(document.kind.as_str()).or_default() += document.text.len();
    }
    sizes
}

/// The resources in `printed`. Only those from `crds/` have to be parsed for their names.
fn identified<'a>(printed: &'a str, rendered: &Rendered) -> Vec<Document<'a>> {
    // Hashing all of each text would take as long as the render.
    let mut known = HashMap::<_, Vec<_>>::new();
    for manifest in &rendered.manifests {
        let length = manifest.content.trim_ascii().len();
        known
            .entry((manifest.source.as_str(), length))
            .or_default()
            .push(manifest);
    }
    let mut source = "";
    let identify = |text: &'a str| {
        let marked = text
            .strip_prefix(SOURCE_MARK)
            .and_then(|rest| rest.split_once('\n'));
        source = marked.map_or(source, |(source, _)| source);
        let content = marked
            .map_or(text, |(_, content)| content)
            .as_bytes()
            .trim_ascii();
        let mut alike = known.get(&(source, content.len())).into_iter().flatten();
        let (kind, name, is_hook) =
            match alike.find(|manifest| manifest.content.trim_ascii() == content) {
                Some(manifest) => (manifest.kind.clone(), manifest.name.clone(), manifest.hook),
                None => yaml::manifest_head(content)
                    .map(|head| (head.kind, head.name, false))
                    .ok()?,
            };
        (!kind.is_empty()).then_some(Document {
            text,
            source,
            kind,
            name,
            is_hook,
        })
    };
    documents(printed)
        .into_iter()
        .filter_map(identify)
        .collect()
}

/// Cuts `text` before each `---` line.
pub(super) fn documents(text: &str) -> Vec<&str> {
    let ends = text
        .match_indices("\n---\n")
        .map(|(position, _)| position + 1)
        .chain([text.len()]);
    let mut start = 0;
    ends.map(|end| &text[std::mem::replace(&mut start, end)..end])
        .collect()
}
