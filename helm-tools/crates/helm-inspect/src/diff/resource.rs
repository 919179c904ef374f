//! The resources of a render, and what Helm does with each.

use std::collections::BTreeMap;

use go_template::Data;
use helm_render::render::Rendered;
use kube_check::fields::{at, text_at};
use kube_check::{Cluster, Identity};

pub(super) const CRD: &str = "CustomResourceDefinition";
const WORKLOADS: [&str; 5] = [
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "ReplicationController",
];

pub(super) struct Resource {
    pub(super) id: Identity,
    pub(super) data: Data,
    /// The file that it came from.
    pub(super) source: String,
    /// Its index among the manifests, unless it comes from `crds/`.
    pub(super) manifest: Option<usize>,
    pub(super) is_hook: bool,
}

/// Resources by their identity, and by whether they are hooks: a chart may have one both ways.
pub(super) type Resources = BTreeMap<(Identity, bool), Resource>;

impl Resource {
    pub(super) fn annotation(&self, key: &str) -> &str {
        at(&self.data, "metadata.annotations")
            .get(key)
            .map_or("", |value| kube_check::fields::text(value))
    }

    fn lists(&self, annotation: &str, wanted: impl Fn(&str) -> bool) -> bool {
        self.annotation(annotation)
            .split(',')
            .any(|word| wanted(&word.trim().to_lowercase()))
    }

    /// Whether Helm updates and deletes it with the release.
    pub(super) fn is_managed(&self) -> bool {
        self.manifest.is_some() && !self.is_hook
    }

    pub(super) fn is_applied_on_upgrade(&self) -> bool {
        self.is_managed() || self.lists("helm.sh/hook", |event| event.ends_with("-upgrade"))
    }

    /// Whether it is in the cluster once the installation is done.
    pub(super) fn is_installed(&self) -> bool {
        !self.is_hook
            || self.lists("helm.sh/hook", |event| event.ends_with("-install"))
                && !self.lists("helm.sh/hook-delete-policy", |policy| {
                    policy == "hook-succeeded"
                })
    }

    /// Whether Helm deletes any earlier one before it applies this one.
    pub(super) fn is_recreated(&self) -> bool {
        self.is_hook
            && self.lists("helm.sh/hook-delete-policy", |policy| {
                matches!(policy, "" | "before-hook-creation")
            })
    }

    pub(super) fn is_kept(&self) -> bool {
        self.annotation("helm.sh/resource-policy") == "keep"
    }

    pub(super) fn is(&self, kind: &str) -> bool {
        self.id.kind == kind && !kube_check::is_custom(&self.data)
    }

    pub(super) fn is_workload(&self) -> bool {
        WORKLOADS.iter().any(|kind| self.is(kind))
    }

    /// The path of its pod's spec.
    pub(super) fn pod(&self) -> Option<&'static str> {
        let paths = [
            "spec.template.spec",
            "spec.jobTemplate.spec.template.spec",
            "spec",
        ];
        paths
            .into_iter()
            .find(|path| at(&self.data, path).get("containers").is_some())
    }

    pub(super) fn likeness(&self, other: &Self) -> f64 {
        let labelled = |resource: &Self| {
            at(&resource.data, "metadata.labels")
                .get("app.kubernetes.io/component")
                .cloned()
        };
        let file = |resource: &Self| {
            resource
                .source
                .split_once('/')
                .map(|(_, path)| path.to_owned())
        };
        strsim::normalized_levenshtein(&self.id.name, &other.id.name)
            + f64::from(u8::from(file(self) == file(other)))
            + f64::from(u8::from(
                labelled(self).is_some() && labelled(self) == labelled(other),
            ))
    }
}

/// Reads the resources of a render, and gives its CRDs to `cluster`.
pub(super) fn resources(rendered: &Rendered, cluster: &mut Cluster, namespace: &str) -> Resources {
    let crds = rendered.crds.iter().map(|file| (None, file));
    let manifests = (0..).map(Some).zip(&rendered.manifests);
    let documents = crds.chain(manifests).flat_map(|(index, file)| {
        let documents = file.documents.iter();
        documents.map(move |document| (file, index, document))
    });
    let mut all = Vec::new();
    for (file, index, document) in documents {
        // The render has reported any manifest that is not YAML.
        for data in document.data().into_iter().flat_map(kube_check::resources) {
            cluster.define(data);
            all.push((file, index, data.clone()));
        }
    }
    let resources = all.into_iter().map(|(file, manifest, data)| {
        let mut id = cluster.identify(&data, namespace);
        if id.name.is_empty() {
            text_at(&data, "metadata.generateName").clone_into(&mut id.name);
        }
        (
            (id.clone(), file.hook),
            Resource {
                id,
                data,
                source: file.source.clone(),
                manifest,
                is_hook: file.hook,
            },
        )
    });
    // Of two with one identity, the later is applied over the earlier.
    resources.collect()
}
