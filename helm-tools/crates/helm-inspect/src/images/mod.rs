//! Finds the container images that a rendered chart names.

mod annotations;
mod conventions;
mod discover;
mod keys;
mod list;
mod names;
mod reference;
mod registry;
mod rules;
mod search;
mod switches;
#[cfg(test)]
mod tests;
mod text;
mod walk;

use schemars::JsonSchema;
use serde::Serialize;

pub use discover::discover;
pub use list::{Answer, Request, list};
use reference::Reference;
pub use registry::{Registry, Relocation};

/// The images of a chart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ImageList {
    /// Each image once, in the order of [`Image::full_image`].
    pub images: Vec<Image>,
    /// Everything that may leave the list incomplete.
    pub warnings: Vec<String>,
}

/// An image, and where the chart names it. docs/images.md describes the fields.
// Doc comments on them would become part of every tool list.
#[allow(missing_docs)]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
pub struct Image {
    pub registry: String,
    pub repository: String,
    pub tag: String,
    pub digest: String,
    pub full_image: String,
    pub source: String,
    pub found: Found,
    pub values_paths: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub enabled_by: Vec<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub moved_to: String,
    // The places in `Rendered::manifests` of those that hold it.
    #[serde(skip)]
    manifests: Vec<usize>,
}

impl Image {
    fn new(text: &str, source: String, found: Found) -> Self {
        let reference = Reference::split(text);
        let tag = reference.tag.or(reference.digest.and(Some("")));
        Self {
            registry: reference.registry().to_owned(),
            repository: reference.repository(),
            tag: tag.unwrap_or("latest").to_owned(),
            digest: reference.digest.unwrap_or_default().to_owned(),
            full_image: text.to_owned(),
            source,
            found,
            values_paths: Vec::new(),
            enabled_by: Vec::new(),
            moved_to: String::new(),
            manifests: Vec::new(),
        }
    }
}

/// How an image was found, the surest way first.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(description = "")]
pub enum Found {
    Container,
    Field,
    Argument,
    Env,
    Config,
    Annotation,
}
