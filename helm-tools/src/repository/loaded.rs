//! A chart as the repository hands it out: not yet unpacked or parsed, which is a worker's job.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use helm_render::chart::{Chart, LocalCharts};
use serde::{Deserialize, Serialize};

use super::cache::Entry;
use super::select;
use crate::HelmError;
use crate::worker::{Input, Job, register};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Archive {
    /// `sha256:HEX` of `bytes`, whatever digest an index claims.
    pub(crate) digest: String,
    /// Where it came from, without secrets.
    pub(crate) origin: String,
    #[serde(skip)]
    pub(crate) bytes: Bytes,
}

impl Archive {
    pub(super) fn new(entry: Entry, origin: String) -> Self {
        Self {
            digest: entry.digest,
            origin,
            bytes: entry.body,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum ChartData {
    Archive(Archive),
    /// A directory or an archive file, whose symbolic links must stay inside `root`.
    Path {
        path: PathBuf,
        root: Option<PathBuf>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LoadedChart {
    pub(crate) data: ChartData,
    /// As the repository lists it, so that `chart_version` selects the same chart again. Empty
    /// where the URL names one chart, whose Chart.yaml has the version.
    pub(crate) version: String,
    /// The name and the version that the caller gave beside such a URL. Empty ones allow any.
    expected_name: String,
    expected_version: String,
    /// To be put in place of the archives under `charts/`.
    pub(super) dependencies: Vec<LoadedChart>,
    /// Whether a job takes it as it is, and does not first report what it lacks.
    pub(super) is_resolved: bool,
}

impl LoadedChart {
    pub(super) fn listed(archive: Archive, version: &str) -> Self {
        Self {
            version: version.to_owned(),
            ..Self::only(ChartData::Archive(archive), "", "")
        }
    }

    /// For a URL that names one chart, which `name` and `version` must not contradict.
    pub(super) fn only(data: ChartData, name: &str, version: &str) -> Self {
        Self {
            data,
            version: String::new(),
            expected_name: name.to_owned(),
            expected_version: version.to_owned(),
            dependencies: Vec::new(),
            is_resolved: false,
        }
    }

    /// The archives that [`Self::open`] will ask for.
    pub(crate) fn archives(&self) -> Vec<&Archive> {
        let own = match &self.data {
            ChartData::Archive(archive) => Some(archive),
            ChartData::Path { .. } => None,
        };
        own.into_iter()
            .chain(self.dependencies.iter().flat_map(Self::archives))
            .collect()
    }

    /// Reads the chart. Only a job may call this.
    pub(crate) fn open(
        &self,
        unpacked: &dyn Fn(&Archive) -> Result<Arc<Chart>, HelmError>,
        local: &LocalCharts,
    ) -> Result<Arc<Chart>, HelmError> {
        let chart = match &self.data {
            ChartData::Archive(archive) => unpacked(archive)?,
            ChartData::Path { path, root } => local
                .load(path, root.as_deref())
                .map_err(|error| HelmError::invalid_chart(&self.origin(), &error))?,
        };
        self.check(&chart.metadata().name, &chart.metadata().version)?;
        if self.dependencies.is_empty() {
            return Ok(chart);
        }
        let dependencies = self
            .dependencies
            .iter()
            .map(|dependency| dependency.open(unpacked, local));
        let dependencies = dependencies.collect::<Result<_, _>>().map_err(|error| {
            error.within("a dependency cannot be used (if its version has changed, run `helm dependency update`)")
        })?;
        Ok(Arc::new(chart.with_dependencies(dependencies)))
    }

    fn origin(&self) -> String {
        match &self.data {
            ChartData::Archive(archive) => archive.origin.clone(),
            ChartData::Path { path, .. } => format!("file://{}", path.display()),
        }
    }

    fn check(&self, name: &str, version: &str) -> Result<(), HelmError> {
        if !self.expected_name.is_empty() && self.expected_name != name {
            let names = [name].into_iter();
            return Err(select::unknown_chart(
                self.origin(),
                &self.expected_name,
                names,
            ));
        }
        let wanted = self.expected_version.as_str();
        if !matches!(wanted, "" | "latest") && select::version(name, &[version], wanted).is_err() {
            return Err(HelmError::VersionNotFound(format!(
                "{} selects {name} {version}, not {wanted:?}; ask for that version",
                self.origin()
            )));
        }
        Ok(())
    }
}

/// What the repository needs to know of a chart's Chart.yaml.
#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) app_version: String,
    pub(super) description: String,
    pub(super) deprecated: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Summarize;

register!(Summarize, "summary");

impl Job for Summarize {
    type Output = Summary;
    const RENDERS: bool = false;

    fn run(self, input: &Input) -> Result<Summary, HelmError> {
        let metadata = input.chart().chart.metadata();
        Ok(Summary {
            name: metadata.name.clone(),
            version: metadata.version.clone(),
            app_version: metadata.app_version.clone(),
            description: metadata.description.clone(),
            deprecated: metadata.deprecated,
        })
    }
}
