//! What a caller says about the release, in a tool's parameters or a command's flags.

use helm_render::render::Options;

pub(crate) struct ReleaseSettings<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) namespace: Option<&'a str>,
    pub(crate) kube_version: Option<&'a str>,
    pub(crate) api_versions: &'a [String],
}

impl ReleaseSettings<'_> {
    /// They win over what a GitOps resource has put in `options`. As in Helm, an empty namespace or
    /// version counts as none.
    pub(crate) fn apply(self, options: &mut Options) {
        if let Some(name) = self.name {
            options.release_name = name.to_owned();
        }
        if let Some(namespace) = self.namespace.filter(|name| !name.is_empty()) {
            options.namespace = namespace.to_owned();
        }
        if let Some(version) = self.kube_version.filter(|version| !version.is_empty()) {
            options.kube_version = Some(version.to_owned());
        }
        options.api_versions.extend_from_slice(self.api_versions);
    }
}
