//! Charts, loaded into memory from an archive or a directory.

mod archive;
mod dependencies;
mod directory;
mod error;
mod ignore;
mod limits;
mod local;
mod metadata;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use go_template::{Str, Table, Template};

pub use self::dependencies::Lock;
pub use self::error::LoadError;
pub(crate) use self::ignore::go_glob;
use self::limits::{MAX_SUBCHART_DEPTH, Usage};
pub use self::local::LocalCharts;
pub use self::metadata::{Dependency, Maintainer, Metadata};
use crate::values::{self, Schema};
use crate::yaml::DocumentCache;

/// One file of a chart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// The path from the chart's directory, with forward slashes.
    pub name: String,
    /// The content, without a UTF-8 byte-order mark.
    pub data: Str,
}

impl File {
    /// A file of the given name and content.
    pub fn new(name: impl Into<String>, data: impl Into<Str>) -> Self {
        let data = data.into();
        let data = data.share(data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&data));
        Self {
            name: name.into(),
            data,
        }
    }
}

/// A chart with its subcharts. Only the metadata is parsed on loading; values, schema and
/// templates are parsed when first needed, and then kept.
#[derive(Debug)]
pub struct Chart {
    metadata: Metadata,
    files: Vec<File>,
    subcharts: Vec<Arc<Chart>>,
    /// The name under `charts/` of each of `subcharts`.
    subchart_files: Vec<String>,
    values: OnceLock<Arc<Table>>,
    schema: OnceLock<Option<Schema>>,
    /// The parse of each of `files` that a render has needed as a template.
    parses: Vec<OnceLock<Arc<Template>>>,
    pub(crate) documents: DocumentCache,
}

impl Chart {
    /// Loads a gzipped tar archive, as `helm package` writes it.
    pub fn from_archive(archive: &[u8]) -> Result<Self, LoadError> {
        let mut usage = Usage::default();
        Self::load(archive::read(archive, &mut usage)?, usage)
    }

    /// Loads a chart directory, obeying its .helmignore, or an archive file. With a `root`, `path`
    /// and every symbolic link that is followed must resolve inside that directory.
    pub fn from_path(path: &Path, root: Option<&Path>) -> Result<Self, LoadError> {
        let mut usage = Usage::default();
        let files = directory::read(path, root, &mut usage)?.files(&mut usage)?;
        Self::load(files, usage)
    }

    /// Loads a chart from its files, those of its subcharts under `charts/`.
    pub fn from_files(files: impl IntoIterator<Item = File>) -> Result<Self, LoadError> {
        Self::load(files.into_iter().collect(), Usage::default())
    }

    /// What Chart.yaml says.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// Every file of this chart but those of its subcharts, in the order of its source.
    pub fn raw_files(&self) -> &[File] {
        &self.files
    }

    /// One of [`Chart::raw_files`].
    pub fn file(&self, name: &str) -> Option<&File> {
        self.files.iter().rfind(|file| file.name == name)
    }

    /// The files under `templates/`.
    pub fn templates(&self) -> impl Iterator<Item = &File> {
        self.template_cells().map(|(file, _)| file)
    }

    /// The files that templates see as `.Files`.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| match file.name.as_str() {
            "Chart.yaml" | "Chart.lock" | "values.yaml" | "values.schema.json" => false,
            "requirements.yaml" | "requirements.lock" => self.metadata.api_version == "v1",
            name => !name.starts_with("templates/"),
        })
    }

    /// The manifests under `crds/`.
    pub fn crds(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| {
            let extension = file
                .name
                .rsplit_once('.')
                .map_or("", |(_, extension)| extension);
            file.name.starts_with("crds/")
                && ["yaml", "yml", "json"]
                    .iter()
                    .any(|known| extension.eq_ignore_ascii_case(known))
        })
    }

    /// The charts under `charts/`, declared or not, in the order of their file names.
    pub fn subcharts(&self) -> &[Arc<Chart>] {
        &self.subcharts
    }

    /// The subchart whose values lie under `key`, which is its alias or else its name.
    pub fn subchart(&self, key: &str) -> Option<&Arc<Chart>> {
        let declared = self
            .metadata
            .dependencies
            .iter()
            .find(|dependency| dependency.key() == key);
        let mut bundled = self.subcharts.iter();
        let by_declaration =
            declared.and_then(|d| bundled.clone().find(|chart| d.is_met_by(&chart.metadata)));
        by_declaration.or_else(|| bundled.find(|chart| chart.metadata.name == key))
    }

    /// The keys under which [`Chart::subchart`] finds something.
    pub fn subchart_keys(&self) -> BTreeSet<&str> {
        let declared = &self.metadata.dependencies;
        let bundled: BTreeSet<_> = self
            .subcharts
            .iter()
            .map(|chart| chart.metadata.name.as_str())
            .collect();
        let mut keys = bundled.clone();
        for dependency in declared
            .iter()
            .filter(|dependency| !dependency.alias.is_empty())
        {
            keys.remove(dependency.name.as_str());
        }
        keys.extend(
            declared
                .iter()
                .filter(|d| bundled.contains(d.name.as_str()))
                .map(Dependency::key),
        );
        keys
    }

    /// This chart, then its subcharts at every depth.
    pub fn with_descendants(&self) -> Vec<&Chart> {
        let below = self
            .subcharts
            .iter()
            .flat_map(|chart| chart.with_descendants());
        [self].into_iter().chain(below).collect()
    }

    /// What values.yaml holds.
    pub fn values(&self) -> Result<&Arc<Table>, LoadError> {
        if let Some(values) = self.values.get() {
            return Ok(values);
        }
        let text = self.file("values.yaml").map_or(&[][..], |file| &file.data);
        let table = values::read_file(text).map_err(metadata::in_file("values.yaml"))?;
        Ok(self.values.get_or_init(|| Arc::new(table)))
    }

    /// The files under `templates/`, each with the cell that keeps its parse.
    pub(crate) fn template_cells(&self) -> impl Iterator<Item = (&File, &OnceLock<Arc<Template>>)> {
        let files = self.files.iter().zip(&self.parses);
        files.filter(|(file, _)| file.name.starts_with("templates/"))
    }

    /// Its values.schema.json.
    pub fn schema(&self) -> Option<&Schema> {
        let parse = || {
            self.file("values.schema.json")
                .map(|file| Schema::new(&file.data))
        };
        self.schema.get_or_init(parse).as_ref()
    }

    fn load(files: Vec<File>, mut usage: Usage) -> Result<Self, LoadError> {
        let chart = Self::assemble(files, &mut usage, 0)?;
        match chart.metadata.api_version.as_str() {
            "v1" | "v2" => Ok(chart),
            other => Err(LoadError::Invalid(format!(
                "chart apiVersion {other:?} is not v1 or v2"
            ))),
        }
    }

    fn assemble(all: Vec<File>, usage: &mut Usage, depth: usize) -> Result<Self, LoadError> {
        if depth > MAX_SUBCHART_DEPTH {
            return Err(LoadError::TooDeep(MAX_SUBCHART_DEPTH));
        }
        let mut files = Vec::new();
        let mut bundles = BTreeMap::<String, Vec<File>>::new();
        for file in all {
            match file
                .name
                .strip_prefix("charts/")
                .filter(|path| !path.ends_with(".prov"))
            {
                None => files.push(file),
                Some(path) if path.starts_with(['_', '.']) => {}
                Some(path) => {
                    let (entry, name) = path.split_once('/').unwrap_or((path, ""));
                    let file = File {
                        name: name.to_owned(),
                        data: file.data,
                    };
                    bundles.entry(entry.to_owned()).or_default().push(file);
                }
            }
        }
        let subchart_files = bundles.keys().cloned().collect();
        let metadata = Metadata::load(&files)?;
        let subcharts = bundles.into_iter().map(|(name, files)| {
            let files = match files.first() {
                Some(file) if name.ends_with(".tgz") => archive::read(&file.data, usage),
                _ => Ok(files),
            };
            files
                .and_then(|files| Self::assemble(files, usage, depth + 1))
                .map(Arc::new)
                .map_err(|reason| LoadError::Subchart {
                    name,
                    parent: metadata.name.clone(),
                    reason: reason.into(),
                })
        });
        Ok(Self {
            subcharts: subcharts.collect::<Result<_, _>>()?,
            subchart_files,
            metadata,
            parses: vec![OnceLock::new(); files.len()],
            documents: DocumentCache::default(),
            files,
            values: OnceLock::new(),
            schema: OnceLock::new(),
        })
    }
}
