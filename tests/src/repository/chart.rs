//! Builds charts, and the indexes and manifests that describe them.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// A chart under construction.
#[derive(Clone)]
pub struct TestChart {
    /// The name in Chart.yaml.
    pub name: String,
    /// The version in Chart.yaml.
    pub version: String,
    metadata: Value,
    files: BTreeMap<String, Vec<u8>>,
}

impl TestChart {
    /// A chart whose only value, `id`, is `NAME-VERSION`.
    pub fn new(name: &str, version: &str) -> Self {
        let metadata = json!({"apiVersion": "v2", "name": name, "version": version});
        let chart = Self {
            name: name.into(),
            version: version.into(),
            metadata,
            files: BTreeMap::new(),
        };
        chart.file("values.yaml", format!("id: {name}-{version}\n"))
    }

    /// Adds or replaces a file.
    pub fn file(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.into(), content.into());
        self
    }

    /// Sets a field of Chart.yaml.
    pub fn metadata(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.metadata[key] = value.into();
        self
    }

    /// Bundles a subchart, without declaring it.
    pub fn subchart(self, subchart: &TestChart) -> Self {
        self.file(
            &format!("charts/{}", subchart.file_name()),
            subchart.archive(),
        )
    }

    /// `NAME-VERSION.tgz`.
    pub fn file_name(&self) -> String {
        format!("{}-{}.tgz", self.name, self.version)
    }

    /// Chart.yaml as JSON, which is also the chart's OCI config.
    pub fn config(&self) -> Vec<u8> {
        self.metadata.to_string().into_bytes()
    }

    fn all_files(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        [("Chart.yaml".to_owned(), self.config())]
            .into_iter()
            .chain(self.files.clone())
    }

    /// The packaged chart; the same bytes every time.
    pub fn archive(&self) -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        for (path, content) in self.all_files() {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            tar.append_data(
                &mut header,
                format!("{}/{path}", self.name),
                content.as_slice(),
            )
            .expect("a valid path");
        }
        gzip(&tar.into_inner().expect("writing to memory"))
    }

    /// Writes the chart's files into `dir`, and returns its `file://` URL.
    pub fn write_to(&self, dir: &Path) -> String {
        for (path, content) in self.all_files() {
            let path = dir.join(path);
            std::fs::create_dir_all(path.parent().expect("a parent"))
                .expect("a writable directory");
            std::fs::write(path, content).expect("a writable directory");
        }
        format!("file://{}", dir.display())
    }

    /// The chart's entry in an index, with its archive at `url`.
    pub fn entry(&self, url: &str) -> Value {
        let mut entry = self.metadata.clone();
        entry["urls"] = json!([url]);
        entry["digest"] = digest(&self.archive())["sha256:".len()..].into();
        entry["created"] = "2026-01-02T03:04:05Z".into();
        entry
    }

    /// The manifest that `helm push` would write.
    pub fn manifest(&self) -> Value {
        let blob = |kind: &str, content: Vec<u8>| json!({"mediaType": format!("application/vnd.cncf.helm.{kind}"), "digest": digest(&content), "size": content.len()});
        json!({
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "config": blob("config.v1+json", self.config()),
            "layers": [blob("chart.content.v1.tar+gzip", self.archive())],
            "annotations": {"org.opencontainers.image.created": "2026-01-02T03:04:05Z"},
        })
    }
}

/// An index of these entries, in YAML.
pub fn index(entries: impl IntoIterator<Item = Value>) -> String {
    let mut charts = BTreeMap::<String, String>::new();
    for entry in entries {
        *charts.entry(entry["name"].to_string()).or_default() += &format!("  - {entry}\n");
    }
    let charts: String = charts
        .iter()
        .map(|(name, entries)| format!("  {name}:\n{entries}"))
        .collect();
    format!("apiVersion: v1\nentries:\n{charts}")
}

/// `sha256:HEX`.
pub fn digest(content: &[u8]) -> String {
    Sha256::digest(content)
        .iter()
        .fold("sha256:".to_owned(), |text, byte| {
            format!("{text}{byte:02x}")
        })
}

/// Compresses `content`.
pub fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder
        .write_all(content)
        .and_then(|()| encoder.finish())
        .expect("writing to memory")
}
