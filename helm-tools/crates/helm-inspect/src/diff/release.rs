//! Renders the old side as an installation and the new one as its upgrade, and pairs their resources.

use std::collections::HashMap;
use std::sync::Arc;

use go_template::{Data, Table};
use helm_render::render::{Options, Problem, Rendered, crds, render};
use helm_render::values::{Step, ValuePath};
use kube_check::{Cluster, Identity};

use super::resource::{Resource, Resources, resources};
use super::{Concern, Side};
use crate::Finding;
use crate::trace::{Traced, with_value};

/// A removed and an added resource that are less alike have nothing to do with each other.
const LEAST_LIKENESS: f64 = 0.6;

pub(super) struct Release<'a> {
    pub(super) side: Side<'a>,
    pub(super) options: Options,
    pub(super) traced: Traced,
    pub(super) resources: Resources,
}

pub(super) struct Upgrade<'a> {
    pub(super) old: Release<'a>,
    /// It draws the same random values as the old side, so that only real changes show.
    pub(super) new: Release<'a>,
    /// The new side with other random values, if it draws any.
    redrawn: Option<Resources>,
    /// The cluster with the CRDs that the old side installed.
    pub(super) installed: Cluster,
    /// The same with all the CRDs of the new side too.
    pub(super) intended: Cluster,
    /// The added resource that takes the place of a removed one.
    successors: HashMap<Identity, Identity>,
}

impl<'a> Release<'a> {
    fn render(
        side: Side<'a>,
        options: Options,
        cluster: &mut Cluster,
    ) -> Result<Self, (Side<'a>, Problem)> {
        let traced = Traced::render(side.chart, &side.given.values, &options)
            .map_err(|problem| (side, problem))?;
        let resources = resources(&traced.rendered, cluster, &options.namespace);
        Ok(Self {
            side,
            options,
            traced,
            resources,
        })
    }

    /// The same side with other values.
    pub(super) fn render_with(&self, values: &Table) -> Result<Rendered, Problem> {
        render(self.side.chart, values, &self.options)
    }

    pub(super) fn warnings(&self) -> Result<Vec<Finding>, Problem> {
        self.side
            .given
            .warnings(self.side.chart, &self.traced.rendered)
    }

    /// A resource as `lookup` finds it.
    fn as_found(&self, resource: &Resource, cluster: &Cluster) -> Data {
        let mut added = vec![(vec!["namespace"], &*resource.id.namespace)];
        if resource.is_managed() {
            added.extend(
                self.marks_of_ownership()
                    .map(|(map, key, value)| (vec![map, key], value)),
            );
        }
        let stored = cluster
            .stored(&resource.data)
            .as_map()
            .cloned()
            .unwrap_or_default();
        let with_metadata = |stored: Table, (keys, value): (Vec<&str>, &str)| {
            let path = ValuePath(
                ["metadata"]
                    .into_iter()
                    .chain(keys)
                    .map(|key| Step::Key(key.into()))
                    .collect(),
            );
            with_value(
                &stored,
                &path,
                if value.is_empty() {
                    Data::Null
                } else {
                    value.into()
                },
            )
        };
        added.into_iter().fold(stored, with_metadata).into()
    }

    /// What Helm adds to the metadata of each resource that it manages: the map, the key and the value.
    pub(super) fn marks_of_ownership(&self) -> [(&'static str, &'static str, &str); 3] {
        [
            ("labels", "app.kubernetes.io/managed-by", "Helm"),
            (
                "annotations",
                "meta.helm.sh/release-name",
                &self.options.release_name,
            ),
            (
                "annotations",
                "meta.helm.sh/release-namespace",
                &self.options.namespace,
            ),
        ]
    }
}

impl<'a> Upgrade<'a> {
    pub(super) fn render(old: Side<'a>, new: Side<'a>) -> Result<Self, (Side<'a>, Problem)> {
        let options = release_options(&old.given.options, &new.given.options);
        let bare = Cluster::new(
            options.kube_minor().map_err(|problem| (new, problem))?,
            &options.api_versions,
        );
        let on = |cluster: &Cluster| Options {
            served_apis: Some(cluster.served()),
            ..options.clone()
        };
        let mut intended = bare.clone();
        // Helm installs `crds/` before it renders.
        let mut prepared = bare.clone();
        if (old.chart.with_descendants().iter()).any(|chart| chart.crds().next().is_some()) {
            let files = crds(old.chart, &old.given.values).map_err(|problem| (old, problem))?;
            let documents = files.iter().flat_map(|file| &file.documents);
            (documents.filter_map(|document| document.data().ok()))
                .flat_map(kube_check::resources)
                .for_each(|resource| prepared.define(resource));
        }
        let mut before = Release::render(old, on(&prepared), &mut intended)?;
        let found = before
            .resources
            .values()
            .filter(|resource| resource.is_installed());
        let mut installed = bare.clone();
        (found.clone()).for_each(|resource| installed.define(&resource.data));
        let upgrading = Options {
            is_upgrade: true,
            installed: Arc::new(
                found
                    .map(|resource| before.as_found(resource, &installed))
                    .collect(),
            ),
            ..on(&installed)
        };
        let after = Release::render(new, upgrading.clone(), &mut intended)?;
        // A CRD that only the new side has may tell that an old resource has no namespace.
        before.resources = resources(
            &before.traced.rendered,
            &mut intended.clone(),
            &options.namespace,
        );
        let redrawn = after.traced.rendered.random.then(|| {
            let rendered = render(
                new.chart,
                &new.given.values,
                &Options {
                    seed: 1,
                    ..upgrading
                },
            );
            rendered.map(|rendered| resources(&rendered, &mut intended, &options.namespace))
        });
        let mut upgrade = Self {
            redrawn: redrawn.transpose().map_err(|problem| (new, problem))?,
            old: before,
            new: after,
            installed,
            intended,
            successors: HashMap::new(),
        };
        upgrade.successors = upgrade.find_successors();
        Ok(upgrade)
    }

    /// The new side's resources, with random values that differ from the old side's as they would.
    pub(super) fn actual(&self) -> &Resources {
        self.redrawn.as_ref().unwrap_or(&self.new.resources)
    }

    /// What the upgrade applies.
    pub(super) fn applied(&self) -> impl Iterator<Item = &Resource> {
        self.actual()
            .values()
            .filter(|resource| resource.is_applied_on_upgrade())
    }

    /// What is in the cluster under this identity before the upgrade.
    pub(super) fn existing(&self, id: &Identity) -> Option<&Resource> {
        let both = [false, true].map(|is_hook| self.old.resources.get(&(id.clone(), is_hook)));
        both.into_iter()
            .flatten()
            .find(|resource| resource.is_installed())
    }

    /// The managed resources that leave the release. Those of a template that failed are unknown.
    pub(super) fn removed(&self) -> impl Iterator<Item = &Resource> {
        let has_failed = |source: &str| {
            self.new.traced.rendered.warnings.iter().any(|problem| {
                problem.is_refusal()
                    && problem
                        .chain
                        .last()
                        .is_some_and(|place| place.template == source)
            })
        };
        let stays = |old: &Resource| {
            self.actual()
                .get(&(old.id.clone(), false))
                .is_some_and(Resource::is_managed)
        };
        self.old
            .resources
            .values()
            .filter(move |old| old.is_managed() && !stays(old) && !has_failed(&old.source))
    }

    /// The resource of the new side that is `old`, or that takes its place.
    pub(super) fn counterpart<'r>(
        &self,
        old: &Resource,
        among: &'r Resources,
    ) -> Option<&'r Resource> {
        among.get(&(
            self.successors
                .get(&old.id)
                .filter(|_| !old.is_hook)
                .unwrap_or(&old.id)
                .clone(),
            old.is_hook,
        ))
    }

    /// The resource of the old side that `new` is, or whose place it takes.
    pub(super) fn predecessor(&self, new: &Resource) -> Option<&Resource> {
        let same = [new.is_hook, !new.is_hook]
            .into_iter()
            .find_map(|is_hook| self.old.resources.get(&(new.id.clone(), is_hook)));
        same.or_else(|| {
            self.existing(
                self.successors
                    .iter()
                    .find(|(_, successor)| **successor == new.id)?
                    .0,
            )
        })
    }

    fn find_successors(&self) -> HashMap<Identity, Identity> {
        let added: Vec<_> = self
            .actual()
            .values()
            .filter(|new| new.is_managed() && self.existing(&new.id).is_none())
            .collect();
        let mut pairs = Vec::new();
        for old in self.removed() {
            let alike = added
                .iter()
                .filter(|new| new.id.kind == old.id.kind || new.is_workload() && old.is_workload());
            let best = alike
                .map(|new| (old.likeness(new), &old.id, &new.id))
                .max_by(|a, b| a.0.total_cmp(&b.0));
            pairs.extend(best.filter(|(likeness, ..)| *likeness >= LEAST_LIKENESS));
        }
        // Where two old resources claim one successor, the more alike comes later and wins.
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let by_successor: HashMap<_, _> =
            pairs.into_iter().map(|(_, old, new)| (new, old)).collect();
        by_successor
            .into_iter()
            .map(|(new, old)| (old.clone(), new.clone()))
            .collect()
    }

    /// `Kind/name`, with its group if another has that kind too; and its namespace, unless that goes without saying.
    pub(super) fn label(&self, id: &Identity) -> (String, String) {
        let first = (
            Identity {
                namespace: String::new(),
                group: String::new(),
                ..id.clone()
            },
            false,
        );
        let namesakes = || {
            let sides = [&self.old.resources, &self.new.resources].into_iter();
            sides.flat_map(|side| {
                side.range(first.clone()..)
                    .map(|((other, _), _)| other)
                    .take_while(|other| other.kind == id.kind && other.name == id.name)
            })
        };
        let needs_group = !id.group.is_empty() && namesakes().any(|other| other.group != id.group);
        let name = if needs_group {
            format!("{}.{}/{}", id.kind, id.group, id.name)
        } else {
            id.to_string()
        };
        let is_plain = id.namespace == self.new.options.namespace
            && namesakes().all(|other| other.namespace == id.namespace);
        (
            name,
            if is_plain {
                String::new()
            } else {
                id.namespace.clone()
            },
        )
    }

    pub(super) fn concern(
        &self,
        about: &Resource,
        field: impl ToString,
        why: impl ToString,
        fix: impl ToString,
    ) -> Concern {
        let (resource, namespace) = self.label(&about.id);
        Concern {
            resource,
            namespace,
            field: field.to_string(),
            why: why.to_string(),
            fix: fix.to_string(),
            ..Concern::default()
        }
    }
}

/// Both sides are one release on one cluster, so what only one side's values say of those holds for both.
fn release_options(old: &Options, new: &Options) -> Options {
    let defaults = Options::default();
    let either = |new: &String, old: &String, default: &String| {
        if new == default { old } else { new }.clone()
    };
    Options {
        release_name: either(&new.release_name, &old.release_name, &defaults.release_name),
        namespace: either(&new.namespace, &old.namespace, &defaults.namespace),
        kube_version: new.kube_version.clone().or(old.kube_version.clone()),
        lenient: true,
        ..new.clone()
    }
}
