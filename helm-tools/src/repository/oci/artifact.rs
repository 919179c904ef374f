//! Tells from a manifest what a registry holds.

use oci_client::annotations::ORG_OPENCONTAINERS_IMAGE_CREATED;
use oci_client::manifest::{OciDescriptor, OciImageIndex, OciImageManifest, OciManifest};
use serde::de::IgnoredAny;

use crate::repository::digest;

const CHART_CONFIG: &str = "application/vnd.cncf.helm.config.v1+json";
const CHART_LAYERS: [&str; 2] = [
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
    "application/tar+gzip",
];

/// The manifest of a chart.
pub(super) struct Manifest {
    pub(super) config: OciDescriptor,
    pub(super) archive: OciDescriptor,
    pub(super) created: String,
}

pub(super) enum Artifact {
    Chart(Box<Manifest>),
    /// The digests of other manifests, the likeliest to be a chart first.
    Index(Vec<String>),
    Other,
}

impl Artifact {
    /// `None` if `body` is not even JSON.
    pub(super) fn read(body: &[u8]) -> Option<Self> {
        Some(match serde_json::from_slice(body) {
            Ok(OciManifest::Image(manifest)) => Self::chart(manifest).unwrap_or(Self::Other),
            Ok(OciManifest::ImageIndex(index)) => Self::index(index),
            Err(_) => serde_json::from_slice(body)
                .map(|IgnoredAny| Self::Other)
                .ok()?,
        })
    }

    fn chart(manifest: OciImageManifest) -> Option<Self> {
        let mut layers = manifest.layers.into_iter();
        let archive = layers.rfind(|layer| CHART_LAYERS.contains(&layer.media_type.as_str()))?;
        let mut annotations = manifest.annotations.unwrap_or_default();
        let created = annotations.remove(ORG_OPENCONTAINERS_IMAGE_CREATED);
        (manifest.config.media_type == CHART_CONFIG).then(|| {
            Self::Chart(Box::new(Manifest {
                config: manifest.config,
                archive,
                created: created.unwrap_or_default(),
            }))
        })
    }

    fn index(mut index: OciImageIndex) -> Self {
        index.manifests.sort_by_key(|entry| {
            let is_chart = entry.artifact_type.as_deref() == Some(CHART_CONFIG);
            (!is_chart, entry.platform.is_some())
        });
        let digests = index.manifests.into_iter().map(|entry| entry.digest);
        Self::Index(digests.filter(|text| digest::is_valid(text)).collect())
    }
}
