//! Fetches the dependencies that a chart lacks, as `helm dependency build` would, but in memory.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::requirements::{Lock, MAX_DEPENDENCIES, Requirement};
use super::{
    ChartData, LoadedChart, Location, Progress, Repositories, Requirements, Source, local,
};
use crate::HelmError;
use crate::blocking::{SMALL_INPUT, blocking_if};

const CONCURRENT_DOWNLOADS: usize = 8;

impl Repositories {
    /// Notes a stale lock, and if `chart` lacks a dependency, fetches all that have a repository.
    /// Unless they are `required`, a failure to fetch them is a note.
    pub(crate) async fn resolve(
        &self,
        chart: &mut LoadedChart,
        requirements: &Requirements,
        required: bool,
        progress: &Progress,
    ) -> Result<(), HelmError> {
        chart.is_resolved = true;
        let lock = self.current_lock(requirements, progress);
        if requirements.missing.is_empty() {
            return Ok(());
        }
        let name = &requirements.chart;
        let fetch = async {
            if requirements.declared.len() > MAX_DEPENDENCIES {
                return Err(HelmError::TooLarge(format!(
                    "{name} lacks dependencies, and is past the limit of {MAX_DEPENDENCIES} that are fetched; run `helm dependency build`"
                )));
            }
            let wanted = lock.map_or(&requirements.declared, |lock| &lock.entries);
            chart.dependencies = self.dependencies(chart, wanted, progress).await?;
            // One that cannot be opened would fail the caller's job.
            if !required && !chart.dependencies.is_empty() {
                self.summary(chart.clone()).await?;
            }
            Ok(())
        };
        let note = match Box::pin(fetch).await {
            Ok(()) if chart.dependencies.is_empty() => return Ok(()),
            Ok(()) => {
                let missing = Vec::from_iter(requirements.missing.iter().map(String::as_str));
                format!(
                    "{name} lacks {} in charts/, so its dependencies were fetched in memory; Helm needs `helm dependency build` first",
                    go_template::clip(&missing.join(", "), 200)
                )
            }
            Err(error) if required => return Err(error),
            Err(error) => {
                chart.dependencies.clear();
                format!("this answer lacks the missing dependencies: {error}")
            }
        };
        progress.note(format_args!("dependencies of {name}"), note);
        Ok(())
    }

    /// The lock, if it is known to be current. A stale one is noted.
    fn current_lock<'r>(
        &self,
        requirements: &'r Requirements,
        progress: &Progress,
    ) -> Option<&'r Lock> {
        let lock = requirements.lock.as_ref()?;
        let judge = || requirements.is_lock_current(|name| self.named.written_url(name));
        if blocking_if(requirements.lock_bytes() > SMALL_INPUT, judge)? {
            return Some(lock);
        }
        let file = if lock.is_v1 {
            "requirements.lock"
        } else {
            "Chart.lock"
        };
        let chart = &requirements.chart;
        let note = format!(
            "the {file} of {chart} is out of sync with its dependencies and was not followed; \
             `helm dependency build` refuses it, and `helm dependency update` mends it"
        );
        progress.note(format_args!("lock of {chart}"), note);
        None
    }

    async fn dependencies(
        &self,
        parent: &LoadedChart,
        wanted: &[Requirement],
        progress: &Progress,
    ) -> Result<Vec<LoadedChart>, HelmError> {
        let mut seen = BTreeSet::new();
        let fetches: Vec<_> = wanted
            .iter()
            .filter(|wanted| !wanted.repository.is_empty() && seen.insert(*wanted))
            .map(|wanted| self.dependency(parent, wanted, progress))
            .collect();
        let fetched = stream::iter(fetches).buffered(CONCURRENT_DOWNLOADS);
        fetched.try_collect().await
    }

    async fn dependency(
        &self,
        parent: &LoadedChart,
        wanted: &Requirement,
        progress: &Progress,
    ) -> Result<LoadedChart, HelmError> {
        let load = async {
            let (location, name) = match (wanted.repository.strip_prefix("file://"), &parent.data) {
                (Some(relative), ChartData::Path { path, .. }) if path.is_dir() => (
                    Location::Local(local::lexically_absolute(&path.join(relative))),
                    wanted.name.as_str(),
                ),
                (Some(_), _) => {
                    return Err(HelmError::LocalChartRefused(
                        "a file:// dependency is followed only from a chart directory on this machine".into(),
                    ));
                }
                // Helm appends the name even to a URL that ends in it.
                _ if wanted.repository.starts_with("oci://") => (
                    Location::parse(&format!(
                        "{}/{}",
                        wanted.repository.trim_end_matches('/'),
                        wanted.name
                    ))?,
                    "",
                ),
                _ => (
                    self.locate_remote(&wanted.repository)?,
                    wanted.name.as_str(),
                ),
            };
            Source::new(self, &location, name, progress)
                .load(&wanted.version)
                .await
        };
        Box::pin(load).await.map_err(|error| {
            error.within(&format!(
                "the dependency {} cannot be fetched",
                go_template::clip(&wanted.name, 100)
            ))
        })
    }
}
