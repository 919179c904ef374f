//! Finds a chart as Helm's commands do, and opens it in this process.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use helm_render::chart::{Chart, LocalCharts};

use super::Environment;
use crate::HelmError;
use crate::repository::{Archive, Fetcher, LoadedChart, Requirements};
use crate::worker::limit_this_process;

#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct ChartFlags {
    /// The release's name [default: release-name], then a directory, an archive, its URL, an oci:// URL or REPOSITORY/CHART
    #[arg(value_name = "CHART", required = true, num_args = 1)]
    operands: Vec<String>,

    /// Repository in which CHART is a chart's name
    #[arg(long, value_name = "URL")]
    repo: Option<String>,

    /// Exact version or constraint of a remote chart [default: the latest stable one]
    #[arg(long, value_name = "VERSION")]
    version: Option<String>,

    /// Without --version, take the latest version even if it is a pre-release
    #[arg(long)]
    devel: bool,
}

impl ChartFlags {
    /// The release's name, if one was given.
    pub(crate) fn release_name(&self) -> Option<&str> {
        self.operands.iter().rev().nth(1).map(String::as_str)
    }

    /// Reads the chart, and begins the job.
    pub(crate) fn load(
        &self,
        environment: &Environment,
        with_dependencies: bool,
    ) -> Result<Arc<Chart>> {
        let ([chart] | [_, chart]) = self.operands.as_slice() else {
            let all = &self.operands;
            bail!(
                "expected [NAME] CHART, but got {} arguments: {}",
                all.len(),
                all.join(" ")
            );
        };
        let wanted = WantedChart {
            chart,
            repository: self.repo.as_deref(),
            version: match self.version.as_deref().unwrap_or_default() {
                "" if self.devel => ">0.0.0-0",
                version => version,
            },
        };
        if wanted.is_local() && !with_dependencies {
            limit_this_process(environment.limits.job_limits())?;
            return Ok(Arc::new(Chart::from_path(Path::new(chart), None)?));
        }
        Ok(environment.load(&[wanted], with_dependencies)?.remove(0))
    }
}

pub(crate) struct WantedChart<'a> {
    pub(crate) chart: &'a str,
    pub(crate) repository: Option<&'a str>,
    /// Empty for the latest stable one.
    pub(crate) version: &'a str,
}

impl WantedChart<'_> {
    fn is_local(&self) -> bool {
        self.repository.is_none() && Path::new(self.chart).exists()
    }

    fn fetch(&self, fetcher: &Fetcher) -> Result<LoadedChart> {
        let Self { chart, version, .. } = *self;
        match self.repository {
            Some(repository) => fetcher.load(repository, chart, version),
            // Helm ignores a local chart's --version.
            None if self.is_local() => fetcher.load(chart, "", ""),
            None if chart.contains('/') && !chart.starts_with(['.', '/']) => {
                fetcher.load(chart, "", version)
            }
            None => bail!(
                "there is no chart at {chart:?}; for a chart in a repository, write REPOSITORY/CHART or add --repo URL"
            ),
        }
    }
}

impl Environment {
    /// Opens the charts. From then on the command is a job with a worker's limits, which downloads
    /// do not count against.
    pub(crate) fn load(
        &self,
        wanted: &[WantedChart<'_>],
        with_dependencies: bool,
    ) -> Result<Vec<Arc<Chart>>> {
        let fetcher = Fetcher::new(&self.settings, self.limits.plan(false))?;
        let loaded = wanted.iter().map(|wanted| wanted.fetch(&fetcher));
        let mut loaded = loaded.collect::<Result<Vec<_>>>()?;
        let limits = self.limits.job_limits();
        let watchdog = limit_this_process(limits)?;
        let local = LocalCharts::default();
        let charts = open(&loaded, &local)?;
        let unmet = Requirements::of_each(&loaded, &charts).filter(|_| with_dependencies);
        let Some(unmet) = unmet else {
            return Ok(charts);
        };
        drop(charts);
        watchdog.end();
        for (position, requirements) in unmet {
            fetcher.resolve(&mut loaded[position], &requirements)?;
        }
        watchdog.begin(limits);
        Ok(open(&loaded, &local)?)
    }
}

fn open(loaded: &[LoadedChart], local: &LocalCharts) -> Result<Vec<Arc<Chart>>, HelmError> {
    let unpack = |archive: &Archive| {
        let chart = Chart::from_archive(&archive.bytes).map(Arc::new);
        chart.map_err(|error| HelmError::invalid_chart(&archive.origin, error))
    };
    loaded
        .iter()
        .map(|loaded| loaded.open(&unpack, local))
        .collect()
}
