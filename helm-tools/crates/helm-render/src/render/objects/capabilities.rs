//! `.Capabilities`: the cluster and the Helm that a render assumes.

use std::rc::Rc;

use go_template::{CollectionType, Function, List, Map, Object, Str, Value};

use crate::render::{Options, Problem, ProblemKind};

const DEFAULT_KUBE_VERSION: &str = "v1.37.0";

/// Each field of `.Capabilities.HelmVersion`, with its name in JSON and its value. They are those
/// of a build by `go install`, which records no commit.
const HELM_BUILD: [(&str, &str, &str); 5] = [
    ("Version", "version", "v4.3.3"),
    ("GitCommit", "git_commit", ""),
    ("GitTreeState", "git_tree_state", ""),
    ("GoVersion", "go_version", "go1.26.8"),
    ("KubeClientVersion", "kube_client_version", "v1.37"),
];

/// The API groups and versions that Helm assumes without a cluster, in its order.
const BUILT_IN_APIS: &[(&str, &[&str])] = &[
    (
        "admissionregistration.k8s.io",
        &["v1", "v1alpha1", "v1beta1"],
    ),
    ("internal.apiserver.k8s.io", &["v1alpha1"]),
    ("apps", &["v1", "v1beta1", "v1beta2"]),
    ("authentication.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("authorization.k8s.io", &["v1", "v1beta1"]),
    ("autoscaling", &["v1", "v2"]),
    ("batch", &["v1", "v1beta1"]),
    ("certificates.k8s.io", &["v1", "v1beta1", "v1alpha1"]),
    ("coordination.k8s.io", &["v1alpha2", "v1beta1", "v1"]),
    ("discovery.k8s.io", &["v1", "v1beta1"]),
    ("events.k8s.io", &["v1", "v1beta1"]),
    ("extensions", &["v1beta1"]),
    (
        "flowcontrol.apiserver.k8s.io",
        &["v1", "v1beta1", "v1beta2", "v1beta3"],
    ),
    ("lifecycle.k8s.io", &["v1alpha1"]),
    ("networking.k8s.io", &["v1", "v1beta1"]),
    ("node.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("policy", &["v1", "v1beta1"]),
    ("rbac.authorization.k8s.io", &["v1", "v1beta1", "v1alpha1"]),
    ("resource.k8s.io", &["v1", "v1beta2", "v1beta1", "v1alpha3"]),
    ("scheduling.k8s.io", &["v1alpha3", "v1beta1", "v1"]),
    ("storage.k8s.io", &["v1beta1", "v1", "v1alpha1"]),
    ("storagemigration.k8s.io", &["v1", "v1beta1"]),
    ("apiextensions.k8s.io", &["v1beta1", "v1"]),
];

const VERSION_SET: CollectionType = CollectionType {
    name: "common.VersionSet",
    element: "string",
    method: |name| {
        let has = |versions: Value, wanted: Str| {
            versions.as_list().is_some_and(|versions| {
                versions
                    .iter()
                    .any(|version| version.as_string() == Some(&wanted))
            })
        };
        (name == "Has").then(|| Function::new(has))
    },
};

pub(in crate::render) fn capabilities(kube_version: KubeVersion, options: &Options) -> Value {
    let grouped = BUILT_IN_APIS.iter().flat_map(|(group, versions)| {
        versions
            .iter()
            .map(move |version| [group, "/", version].concat())
    });
    let built_in = || ["v1".to_owned()].into_iter().chain(grouped).collect();
    let apis = options.served_apis.clone().unwrap_or_else(built_in);
    let apis = apis.into_iter().chain(options.api_versions.iter().cloned());
    Value::object(Capabilities {
        kube_version: Value::object(kube_version),
        api_versions: List::new(&VERSION_SET, apis.map(Value::from).collect()),
    })
}

struct Capabilities {
    kube_version: Value,
    api_versions: List,
}

impl Object for Capabilities {
    fn type_name(&self) -> &'static str {
        "*common.Capabilities"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("KubeVersion", self.kube_version.clone()),
            ("APIVersions", self.api_versions.clone().into()),
            ("HelmVersion", Value::object(HelmVersion)),
        ]
    }

    fn method(&self, name: &str) -> Option<Function> {
        (name == "Copy").then(|| Function::new(|this: Rc<Self>| Value::Object(this)))
    }
}

/// A Kubernetes version, which need not be a semantic one: `1.30`, `v1.29.3-gke.1`.
#[derive(Clone)]
pub(in crate::render) struct KubeVersion {
    /// As given, with a leading `v`.
    pub(in crate::render) full: String,
    numbers: Vec<u64>,
}

impl Options {
    /// The cluster's release: 34 for Kubernetes 1.34.
    pub fn kube_minor(&self) -> Result<u32, Problem> {
        let version = KubeVersion::parse(self.kube_version.as_deref())?;
        if version.numbers[0] != 1 {
            let message = format!(
                "there is no Kubernetes {}; write the version like {DEFAULT_KUBE_VERSION}",
                version.full
            );
            return Err(Problem::new(ProblemKind::Options, message));
        }
        Ok(version.numbers[1].try_into().unwrap_or(u32::MAX))
    }
}

impl KubeVersion {
    pub(in crate::render) fn parse(text: Option<&str>) -> Result<Self, Problem> {
        let text = text
            .filter(|text| !text.is_empty())
            .unwrap_or(DEFAULT_KUBE_VERSION);
        let start = text.trim_start();
        let start = start.strip_prefix('v').unwrap_or(start);
        let dotted = start
            .split(|c: char| !c.is_ascii_digit() && c != '.')
            .next()
            .unwrap_or_default();
        let numbers: Vec<u64> = dotted
            .split('.')
            .map_while(|number| number.parse().ok())
            .collect();
        if numbers.len() < 2 || (dotted.starts_with('0') && !dotted.starts_with("0.")) {
            let message = format!(
                "invalid Kubernetes version {text:?}; write it like {DEFAULT_KUBE_VERSION}"
            );
            return Err(Problem::new(ProblemKind::Options, message));
        }
        Ok(Self {
            full: format!("v{}", text.strip_prefix('v').unwrap_or(text)),
            numbers,
        })
    }

    /// The numbers alone, which is what a chart's `kubeVersion` is checked against.
    pub(in crate::render) fn normalized(&self) -> String {
        let numbers: Vec<_> = self.numbers.iter().map(u64::to_string).collect();
        format!("v{}", numbers.join("."))
    }
}

impl Object for KubeVersion {
    fn type_name(&self) -> &'static str {
        "common.KubeVersion"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("Version", self.full.as_str().into()),
            ("normalizedVersion", self.normalized().into()),
            ("Major", self.numbers[0].to_string().into()),
            ("Minor", self.numbers[1].to_string().into()),
        ]
    }

    fn method(&self, name: &str) -> Option<Function> {
        match name {
            "String" => Some(Function::new(|this: Rc<Self>| this.normalized())),
            "GitVersion" => Some(Function::new(|this: Rc<Self>| this.full.clone())),
            _ => None,
        }
    }

    fn printed(&self) -> Option<Str> {
        Some(self.normalized().into())
    }

    fn passed(&self) -> Option<Value> {
        Some(Value::object(Copied(self.clone())))
    }
}

/// A Kubernetes version that went through a function, and has only its fields left.
struct Copied(KubeVersion);

impl Object for Copied {
    fn type_name(&self) -> &'static str {
        self.0.type_name()
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        self.0.fields()
    }
}

struct HelmVersion;

impl Object for HelmVersion {
    fn type_name(&self) -> &'static str {
        "version.BuildInfo"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        HELM_BUILD
            .iter()
            .map(|&(field, _, value)| (field, value.into()))
            .collect()
    }

    fn json(&self) -> Option<Value> {
        Some(
            HELM_BUILD
                .iter()
                .filter(|(.., value)| !value.is_empty())
                .map(|&(_, key, value)| (key, value))
                .collect::<Map>()
                .into(),
        )
    }
}
