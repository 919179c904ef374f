//! A cluster as far as a check needs it: its release, and the APIs beyond the default ones.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use go_template::{Data, Table, WeakCache};

use crate::fields::text_at;
use crate::node::{Node, Report};
use crate::{Finding, Severity, built_in, custom, kinds, metadata, schema};

/// The minor versions of Kubernetes 1 that the tables describe.
pub const RELEASES: RangeInclusive<u32> = 30..=37;

/// A cluster's release and further APIs: all that bears on a resource which has no CRD.
type Settings = (u32, Arc<[String]>);

/// Other values leave most of a chart's resources as they were, and its large CRDs above all.
static CHECKED: WeakCache<Table, (Settings, Vec<Finding>)> = WeakCache::new();

/// The API server that resources are checked against.
#[derive(Clone, Debug)]
pub struct Cluster {
    minor: u32,
    api_versions: Arc<[String]>,
    /// Each CRD, by its group and kind.
    definitions: HashMap<(String, String), Data>,
}

/// What makes a resource the same one from one apply to the next. It prints as `Kind/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its namespace; empty if it belongs to the cluster.
    pub namespace: String,
    /// Its API group; empty for the core one.
    pub group: String,
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// The resources that a client makes of a document: none of an empty one, and the items of a list.
pub fn resources(document: &Data) -> Vec<&Data> {
    match (document, document.get("items")) {
        (Data::Null, _) | (_, Some(Data::Null)) => Vec::new(),
        (_, Some(Data::List(items))) => items.iter().flat_map(resources).collect(),
        _ => vec![document],
    }
}

/// Whether the resource's kind is one that a CRD must bring.
pub fn is_custom(resource: &Data) -> bool {
    !kinds::is_reserved(kinds::group(text_at(resource, "apiVersion")))
}

impl Cluster {
    /// Kubernetes 1.`minor`, which also serves `api_versions`: each `group/version` or `group/version/Kind`.
    pub fn new(minor: u32, api_versions: &[String]) -> Self {
        Self {
            minor,
            api_versions: api_versions.into(),
            definitions: HashMap::default(),
        }
    }

    /// The release whose tables stand for this one.
    pub(crate) fn release(&self) -> u32 {
        self.minor.clamp(*RELEASES.start(), *RELEASES.end())
    }

    /// Says that the check is approximate, if the release is not among [`RELEASES`].
    pub fn approximation(&self) -> Option<String> {
        (self.release() != self.minor).then(|| {
            format!(
                "the check against Kubernetes is approximate: it covers 1.{} to 1.{}, so 1.{} is checked with the fields and rules of 1.{}",
                RELEASES.start(),
                RELEASES.end(),
                self.minor,
                self.release()
            )
        })
    }

    /// Serves the kind that `resource` defines, if it is a CRD. A later definition replaces an earlier one.
    pub fn define(&mut self, resource: &Data) {
        if text_at(resource, "kind") == "CustomResourceDefinition"
            && text_at(resource, "apiVersion") == "apiextensions.k8s.io/v1"
        {
            let key = (
                text_at(resource, "spec.group").to_owned(),
                text_at(resource, "spec.names.kind").to_owned(),
            );
            self.definitions.insert(key, resource.clone());
        }
    }

    /// What discovery lists by default, and of the CRDs that were given: each `group/version`, and
    /// each `group/version/Kind`.
    pub fn served(&self) -> Vec<String> {
        let mut served = kinds::served(self.minor);
        let mut defined = BTreeSet::new();
        for ((group, kind), definition) in &self.definitions {
            for version in
                custom::served_versions(definition).map(|version| text_at(version, "name"))
            {
                defined.extend([
                    format!("{group}/{version}"),
                    format!("{group}/{version}/{kind}"),
                ]);
            }
        }
        served.extend(defined);
        served
    }

    /// Whether a CRD that was given serves the resource's kind at its version.
    pub fn served_by_crd(&self, resource: &Data) -> bool {
        let version = text_at(resource, "apiVersion").rsplit('/').next();
        self.definition(resource).is_some_and(|definition| {
            custom::served_versions(definition)
                .any(|served| Some(text_at(served, "name")) == version)
        })
    }

    /// The CRD of the resource's kind, if it was given.
    pub fn definition(&self, resource: &Data) -> Option<&Data> {
        let group = kinds::group(text_at(resource, "apiVersion"));
        self.definitions
            .get(&(group.to_owned(), text_at(resource, "kind").to_owned()))
    }

    /// The resource's identity when it is applied in `namespace`. A kind that is not known is taken to be namespaced.
    pub fn identify(&self, resource: &Data, namespace: &str) -> Identity {
        let (api_version, kind) = (text_at(resource, "apiVersion"), text_at(resource, "kind"));
        let is_namespaced = match kinds::find(api_version, kind) {
            Some(known) => known.is_namespaced,
            None => self.definition(resource).is_none_or(custom::is_namespaced),
        };
        let namespace = match text_at(resource, "metadata.namespace") {
            _ if !is_namespaced => "",
            "" => namespace,
            own => own,
        };
        Identity {
            kind: kind.to_owned(),
            name: text_at(resource, "metadata.name").to_owned(),
            namespace: namespace.to_owned(),
            group: kinds::group(api_version).to_owned(),
        }
    }

    /// What the server would say if it were asked to create `resource`.
    pub fn check(&self, resource: &Data) -> Vec<Finding> {
        let check = || {
            let report = Report::new(resource, self.release());
            self.check_root(report.root());
            report.take()
        };
        let (Data::Map(table), None) = (resource, self.definition(resource)) else {
            return check();
        };
        let settings = (self.minor, self.api_versions.clone());
        match CHECKED.get(table) {
            Some((same, findings)) if same == settings => findings,
            _ => CHECKED.insert(table, (settings, check())).1,
        }
    }

    fn check_root(&self, root: Node<'_>) {
        if root.data.as_map().is_none() {
            return root.wrong_type("a map with apiVersion, kind and metadata");
        }
        let (version, kind) = (root.get("apiVersion"), root.get("kind"));
        if let Some(missing) = [version, kind]
            .into_iter()
            .find(|node| node.text().is_empty())
        {
            return missing.refuse("is required in every manifest, as a string");
        }
        let is_enabled = self.api_versions.iter().any(|enabled| {
            let rest = enabled.strip_prefix(version.text());
            rest.is_some_and(|rest| rest.is_empty() || rest.strip_prefix('/') == Some(kind.text()))
        });
        if let Some(known) = kinds::find(version.text(), kind.text()) {
            if let Some(reason) = known.why_not_served(self.minor, is_enabled) {
                return version.refuse(reason);
            }
            if let Some(deprecation) = known.deprecation(self.minor) {
                version.say(Severity::Warning, deprecation);
            }
            metadata::check(root, known.type_name, known.is_namespaced);
            match schema::named(known.type_name) {
                Some(named) => built_in::check_resource(root, named),
                None => root.say(Severity::Unchecked, "only its metadata was checked: its API is older than the releases that are covered"),
            }
        } else if let Some(definition) = self.definition(root.data) {
            custom::check(root, definition);
        } else if !is_enabled
            && let Some((field, reason)) =
                kinds::why_unknown(version.text(), kind.text(), self.minor)
        {
            root.get(field).refuse(reason);
        } else {
            metadata::check(root, metadata::UNKNOWN_KIND, false);
            let api = format!("{} {}", version.text(), kind.text());
            root.say(Severity::Unchecked, format_args!("only its metadata was checked: the CRD of {api} is not at hand, and the cluster must have it"));
        }
    }
}
