//! Finds the resource that a caller names.

use go_template::Data;
use kube_check::fields::{list_at, text_at};

use super::ExplainError;
use crate::trace::Traced;

/// How many of the resources that match an error names.
const MAX_NAMED: usize = 30;

/// A resource as the caller names it: `Kind/name`, `Kind/namespace/name`, or a `Kind` alone.
/// The kind may have its group, as in `Deployment.apps`.
pub(super) struct Wanted<'a> {
    pub(super) kind: &'a str,
    group: Option<&'a str>,
    pub(super) name: Option<&'a str>,
    namespace: Option<&'a str>,
}

/// A rendered resource.
pub(super) struct Resource {
    pub(super) manifest: usize,
    /// The way from the manifest to the resource: `items[0].` in a `List`, and else empty.
    pub(super) prefix: String,
    kind: String,
    name: String,
    namespace: String,
}

impl Resource {
    pub(super) fn label(&self) -> String {
        format!("{}/{}", self.kind, self.name)
    }
}

impl<'a> Wanted<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, ExplainError> {
        let mut parts = text.trim().split('/').filter(|part| !part.is_empty());
        let mut qualified = parts.next().unwrap_or_default().splitn(2, '.');
        let Some(kind) = qualified.next().filter(|kind| !kind.is_empty()) else {
            return Err(ExplainError(format!(
                "{text:?} names no resource; write Kind/name"
            )));
        };
        Ok(Self {
            kind,
            group: qualified.next(),
            name: parts.next_back(),
            namespace: parts.next(),
        })
    }

    /// The rendered resources of its kind, whatever their names.
    pub(super) fn of_its_kind(&self, traced: &Traced) -> Vec<Resource> {
        let mut found = Vec::new();
        for (index, manifest) in traced.rendered.manifests.iter().enumerate() {
            let mut add = |data: &Data, prefix, kind: &str, name: &str| {
                let group = text_at(data, "apiVersion").split('/').next();
                if self.is_kind(kind) && (self.group.is_none() || self.group == group) {
                    let namespace = match text_at(data, "metadata.namespace") {
                        "" => &traced.options.namespace,
                        own => own,
                    };
                    found.push(Resource {
                        manifest: index,
                        prefix,
                        kind: kind.to_owned(),
                        name: name.to_owned(),
                        namespace: namespace.to_owned(),
                    });
                }
            };
            if self.is_kind(&manifest.kind) {
                add(
                    &manifest.data(),
                    String::new(),
                    &manifest.kind,
                    &manifest.name,
                );
            } else if manifest.kind.ends_with("List") {
                for (at, item) in list_at(&manifest.data(), "items").iter().enumerate() {
                    let (kind, name) = (text_at(item, "kind"), text_at(item, "metadata.name"));
                    add(item, format!("items[{at}]."), kind, name);
                }
            }
        }
        found
    }

    /// Those that also have its name and namespace.
    pub(super) fn all(&self, traced: &Traced) -> Vec<Resource> {
        let mut found = self.of_its_kind(traced);
        found.retain(|resource| {
            self.name.is_none_or(|name| name == resource.name)
                && self
                    .namespace
                    .is_none_or(|namespace| namespace == resource.namespace)
        });
        found
    }

    /// The one that is meant, if it is rendered.
    pub(super) fn one(&self, traced: &Traced) -> Result<Option<Resource>, ExplainError> {
        let mut all = self.all(traced);
        let is_repeated = self.name.is_some()
            && all
                .windows(2)
                .all(|pair| pair[0].namespace == pair[1].namespace);
        if all.len() <= 1 || is_repeated {
            // Helm applies equal resources in order, so the last counts.
            return Ok(all.pop());
        }
        let label = |resource: &Resource| match self.name {
            Some(name) => format!("{}/{}/{name}", resource.kind, resource.namespace),
            None => resource.label(),
        };
        let labels = Vec::from_iter(all.iter().take(MAX_NAMED).map(label)).join(", ");
        Err(ExplainError(format!(
            "{} resources match; name one: {labels}",
            all.len()
        )))
    }

    /// The file under `crds/` that holds it, if it is a CRD.
    pub(super) fn crd_file<'t>(&self, traced: &'t Traced) -> Option<&'t str> {
        if !self.is_kind("CustomResourceDefinition") {
            return None;
        }
        let file = traced.rendered.crds.iter().find(|file| {
            let mut heads = file
                .documents
                .iter()
                .filter_map(|document| document.head().ok());
            heads.any(|head| Some(&*head.name) == self.name)
        });
        file.map(|file| &*file.source)
    }

    fn is_kind(&self, kind: &str) -> bool {
        kind.eq_ignore_ascii_case(self.kind)
    }
}
