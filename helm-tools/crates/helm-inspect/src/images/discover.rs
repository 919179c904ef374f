//! Gathers the images of all the resources of one render.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use go_template::Data;
use helm_render::render::{Manifest, Rendered};

use super::search::{Search, field};
use super::{Found, Image, ImageList};

/// Warnings beyond this many are only counted.
const MAX_WARNINGS: usize = 100;
const KINDS_WITHOUT_IMAGES: [&str; 3] = ["CustomResourceDefinition", "ClusterRole", "Role"];

#[derive(Default)]
struct Gathered {
    /// For each image: the surest way in which it was found, its resources and its manifests.
    listed: BTreeMap<String, (Found, BTreeSet<String>, BTreeSet<usize>)>,
    /// The images of subcharts, if those were not asked for.
    left_out: BTreeSet<String>,
    warnings: BTreeSet<String>,
}

/// Lists the images in `rendered`. Unless `recursive`, those that only subcharts name are left out.
pub fn discover(rendered: &Rendered, recursive: bool) -> ImageList {
    let mut gathered = Gathered::default();
    let crds = rendered.crds.iter().map(|file| (None, file));
    for (index, manifest) in crds.chain((0..).map(Some).zip(&rendered.manifests)) {
        gathered.manifest(manifest, index, !recursive && is_from_subchart(manifest));
    }
    let Gathered {
        listed,
        left_out,
        warnings: of_resources,
    } = gathered;

    let mut warnings = Vec::new();
    let count = (left_out.iter())
        .filter(|image| !listed.contains_key(*image))
        .count();
    if count > 0 {
        let (images, are) = if count == 1 {
            ("image", "is")
        } else {
            ("images", "are")
        };
        let remedy = "set recursive to true for the whole list";
        warnings.push(format!(
            "{count} {images} found only in subcharts {are} left out; {remedy}"
        ));
    }
    warnings.extend(rendered.warnings.iter().map(ToString::to_string));
    warnings.extend(of_resources);
    if warnings.len() > MAX_WARNINGS {
        let more = warnings.split_off(MAX_WARNINGS).len();
        warnings.push(format!("and {more} more warnings"));
    }

    let images = listed
        .into_iter()
        .map(|(text, (found, sources, manifests))| Image {
            manifests: manifests.into_iter().collect(),
            ..Image::new(&text, Vec::from_iter(sources).join(", "), found)
        });
    ImageList {
        images: images.collect(),
        warnings,
    }
}

fn is_from_subchart(manifest: &Manifest) -> bool {
    manifest.source.split('/').nth(1) == Some("charts")
}

impl Gathered {
    /// `index` is its place in the render; a file under `crds/` has none.
    fn manifest(&mut self, manifest: &Manifest, index: Option<usize>, is_left_out: bool) {
        if KINDS_WITHOUT_IMAGES.contains(&manifest.kind.as_str()) {
            return;
        }
        // A file from crds/ has no known kind. Definitions are large and hold no images, so they are not parsed.
        let is_definition =
            |document: &[u8]| document.contains_str("\nkind: CustomResourceDefinition");
        let (file, documents) = (&manifest.source, manifest.documents.iter());
        for document in documents.filter(|document| !is_definition(document.text())) {
            match document.data() {
                Ok(resource) => self.resource(resource, file, index, is_left_out),
                Err(error) => {
                    self.warnings
                        .insert(format!("{file}: not searched for images: {error}"));
                }
            }
        }
    }

    fn resource(&mut self, resource: &Data, file: &str, index: Option<usize>, is_left_out: bool) {
        let kind = field(resource, "kind");
        if let Some(Data::List(items)) = resource.get("items").filter(|_| kind.ends_with("List")) {
            return (items.iter()).for_each(|item| self.resource(item, file, index, is_left_out));
        }
        let Some(search) = Search::of(resource) else {
            return;
        };
        if is_left_out {
            return (self.left_out).extend(search.images.iter().map(|(image, _)| image.clone()));
        }
        let metadata =
            |key| Some(field(resource.get("metadata")?, key)).filter(|name| !name.is_empty());
        let name = || match metadata("name").or_else(|| metadata("generateName")) {
            _ if kind.is_empty() => file.to_owned(),
            Some(name) => format!("{kind:.253}/{name:.253}"),
            None => format!("{kind:.253}"),
        };
        let warnings = search.warnings.iter();
        self.warnings
            .extend(warnings.map(|warning| format!("{}: {warning}", name())));
        for (image, found) in &search.images {
            let entry = self.listed.entry(image.clone());
            let (surest, sources, manifests) =
                entry.or_insert((*found, BTreeSet::new(), BTreeSet::new()));
            *surest = (*found).min(*surest);
            sources.insert(name());
            manifests.extend(index);
        }
    }
}
