//! Fetches charts for a command that has no runtime of its own.

use std::io::IsTerminal;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use tokio::runtime::{Builder, Runtime};
use url::Url;

use super::{HttpUrl, LoadedChart, Location, Progress, Repositories, Requirements, Source};
use crate::settings::{Audience, Settings};
use crate::worker::{MemoryPlan, Workers};

/// Progress and notes go to standard error.
pub(crate) struct Fetcher {
    repositories: Repositories,
    progress: Progress,
    /// Dropping it would wait for any name lookup that has timed out.
    runtime: ManuallyDrop<Runtime>,
}

impl Fetcher {
    pub(crate) fn new(settings: &Settings, plan: MemoryPlan) -> anyhow::Result<Self> {
        let workers = Arc::new(Workers::new(plan)?);
        let audience = Audience::CommandLine;
        Ok(Self {
            repositories: Repositories::new(settings, audience, plan.repositories, workers)?,
            progress: Progress::new(|_, _, message| show_progress(message)),
            runtime: ManuallyDrop::new(Builder::new_current_thread().enable_all().build()?),
        })
    }

    /// `name` is empty if `chart` names one chart; an empty `version` means the latest stable one.
    pub(crate) fn load(
        &self,
        chart: &str,
        name: &str,
        version: &str,
    ) -> anyhow::Result<LoadedChart> {
        let location = match (self.repositories.locate(chart), name, chart.contains("://")) {
            (Err(error), "", false) => Err(error.within("there is no chart at that path"))?,
            // As in Helm, a URL in place of a chart is an archive, whatever it ends in.
            (Ok(Location::Http(_)), "", true) => {
                let url = HttpUrl::file(Url::parse(chart)?);
                Location::Archive(self.repositories.named.complete(url, true))
            }
            (location, ..) => location?,
        };
        let source = Source::new(&self.repositories, &location, name, &self.progress);
        Ok(self.block_on(source.load(version))?)
    }

    /// Gives `chart` the dependencies that it lacks.
    pub(crate) fn resolve(
        &self,
        chart: &mut LoadedChart,
        unmet: &Requirements,
    ) -> anyhow::Result<()> {
        let resolve = self
            .repositories
            .resolve(chart, unmet, true, &self.progress);
        Ok(self.block_on(resolve)?)
    }

    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let outcome = self.runtime.block_on(work);
        show_progress("");
        outcome
    }
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        for note in self.progress.notes() {
            eprintln!("warning: {note}");
        }
    }
}

/// Leaves the cursor at the start of the line, where the next output overwrites it.
fn show_progress(message: &str) {
    if std::io::stderr().is_terminal() {
        eprint!("{message}\x1b[K\r");
    }
}
