//! What a caller can choose about a render.

use std::sync::Arc;

use go_template::Data;

use crate::trace::Trace;

/// The settings of one render. The default is what `helm template CHART` does.
#[derive(Clone, Debug)]
pub struct Options {
    /// `.Release.Name`.
    pub release_name: String,
    /// `.Release.Namespace`.
    pub namespace: String,
    /// The Kubernetes version, if not the one that Helm assumes.
    pub kube_version: Option<String>,
    /// API versions that the cluster has beyond the built-in ones.
    pub api_versions: Vec<String>,
    /// Renders an upgrade, not an installation.
    pub is_upgrade: bool,
    /// Leaves `values.schema.json` unchecked.
    pub skip_schema: bool,
    /// Turns what Helm would refuse into warnings and renders all that can be
    /// rendered, with placeholders for keys and password hashes. Limits still stop the render.
    pub lenient: bool,
    /// In a lenient render, chooses the placeholders for random values, and the day on the clock.
    pub seed: u64,
    /// Records how the output comes from the values.
    pub trace: bool,
    /// Leaves out the files that would most likely print what they did in this render, which had
    /// other values. It is a quick way to see whether those values matter, and needs `trace`.
    pub changed_since: Option<Arc<Trace>>,
    /// The resources that `lookup` finds, each namespaced one with its `metadata.namespace`.
    /// With any, an upgrade is revision 2.
    pub installed: Arc<Vec<Data>>,
    /// The API versions of the cluster, in place of those that Helm assumes without one.
    pub served_apis: Option<Vec<String>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            release_name: "release-name".to_owned(),
            namespace: "default".to_owned(),
            kube_version: None,
            api_versions: Vec::new(),
            is_upgrade: false,
            skip_schema: false,
            lenient: false,
            seed: 0,
            trace: false,
            changed_since: None,
            installed: Arc::default(),
            served_apis: None,
        }
    }
}
