//! One interface to HTTP repositories, registries, and URLs or paths of a single chart.

use std::path::Path;

use tokio::sync::OnceCell;
use tracing::field::Empty;

use super::http::HttpSource;
use super::oci::OciSource;
use super::{
    ChartData, HttpUrl, LARGE_INDEX, LoadedChart, Location, Progress, Repositories, Summary, Words,
    select,
};
use crate::HelmError;
use crate::blocking::blocking_if;
use crate::telemetry::{CHART_NAME, CHART_VERSION, REPOSITORY_TYPE, traced};

/// One answer describes no more than this, whatever the page size.
const MAX_DESCRIBED_BYTES: usize = 4 << 20;

/// What a repository says of one version of a chart. Unknown texts are empty.
#[derive(Debug, Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Release {
    pub(crate) name: String,
    pub(crate) version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) app_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) description: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) created: String,
    pub(crate) deprecated: bool,
}

/// The first of `releases`, up to [`MAX_DESCRIBED_BYTES`].
fn bounded(releases: impl Iterator<Item = Release>) -> Vec<Release> {
    let mut bytes = 0;
    let fits = |release: &Release| {
        let before = bytes;
        let texts = [
            &release.name,
            &release.app_version,
            &release.description,
            &release.created,
        ];
        bytes += size_of::<Release>() + texts.map(String::len).iter().sum::<usize>();
        before < MAX_DESCRIBED_BYTES
    };
    releases.take_while(fits).collect()
}

/// One call's view of a repository, and of the chart that it names there.
pub(crate) struct Source<'a> {
    shared: &'a Repositories,
    pub(crate) location: &'a Location,
    pub(crate) progress: &'a Progress,
    /// Empty where the URL names the chart.
    name: &'a str,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Http(HttpSource<'a>),
    Oci(OciSource<'a>),
    Single(Single<'a>, OnceCell<Summary>),
}

enum Single<'a> {
    Path(&'a Path),
    Archive(&'a HttpUrl),
}

impl<'a> Source<'a> {
    pub(crate) fn new(
        shared: &'a Repositories,
        location: &'a Location,
        name: &'a str,
        progress: &'a Progress,
    ) -> Self {
        let mut name = name.trim();
        let kind = match location {
            Location::Http(url) => {
                if name.is_empty() {
                    name = &url.chart;
                }
                Kind::Http(HttpSource::new(shared, url, progress))
            }
            Location::Oci(url) => Kind::Oci(OciSource::new(shared, url, name, progress)),
            Location::Archive(url) => Kind::Single(Single::Archive(url), OnceCell::new()),
            Location::Local(path) => Kind::Single(Single::Path(path), OnceCell::new()),
        };
        Self {
            shared,
            location,
            progress,
            name,
            kind,
        }
    }

    /// The chart's name, as far as it is known.
    pub(crate) fn name(&self) -> &str {
        match &self.kind {
            Kind::Http(_) => self.name,
            Kind::Oci(oci) => oci.name(),
            Kind::Single(_, summary) => summary.get().map_or(self.name, |chart| &chart.name),
        }
    }

    /// Whether the URL leaves no version to choose.
    pub(crate) fn is_pinned(&self) -> bool {
        match self.location {
            Location::Http(_) => false,
            Location::Oci(url) => url.is_pinned(),
            Location::Archive(_) | Location::Local(_) => true,
        }
    }

    /// The sorted names of the charts that have `words` in their name or description.
    pub(crate) async fn chart_names(&self, words: &Words) -> Result<Vec<&str>, HelmError> {
        if let Kind::Http(http) = &self.kind {
            let index = http.index().await?;
            let charts = index
                .charts()
                .filter(|chart| words.occur_in(chart.name, chart.description()));
            let names = charts.map(|chart| chart.name);
            return Ok(blocking_if(index.size() > LARGE_INDEX, || names.collect()));
        }
        self.versions().await?;
        let matches =
            words.is_empty() || words.occur_in(self.name(), &self.current().await?.description);
        Ok(matches.then(|| self.name()).into_iter().collect())
    }

    /// Describes the first of some [`Self::chart_names`], at its latest stable version or else its newest.
    pub(crate) async fn describe_charts(&self, names: &[&str]) -> Result<Vec<Release>, HelmError> {
        if let Kind::Http(http) = &self.kind {
            let index = http.index().await?;
            let charts = names.iter().filter_map(|name| index.chart(name));
            let releases = charts.map(|chart| chart.release(chart.current));
            return Ok(blocking_if(index.size() > LARGE_INDEX, || {
                bounded(releases)
            }));
        }
        Ok(if names.is_empty() {
            Vec::new()
        } else {
            vec![self.current().await?]
        })
    }

    async fn current(&self) -> Result<Release, HelmError> {
        let versions = self.versions().await?;
        let current = versions.get(select::version(self.name(), &versions, "").unwrap_or(0));
        let described = self.describe(current.copied().as_slice()).await?.pop();
        Ok(described.unwrap_or_else(|| Release {
            name: self.name().to_owned(),
            ..Release::default()
        }))
    }

    /// The chart's versions, newest first.
    pub(crate) async fn versions(&self) -> Result<Vec<&str>, HelmError> {
        self.check_name()?;
        match &self.kind {
            Kind::Http(http) => {
                let listing = http.listing(self.name).await;
                Ok(listing.map_err(|error| self.with_notes(error))?.versions())
            }
            Kind::Oci(oci) => oci.versions().await,
            Kind::Single(single, summary) => {
                Ok(vec![&self.summary(single, summary).await?.version])
            }
        }
    }

    pub(crate) async fn latest(&self) -> Result<&str, HelmError> {
        let versions = self.versions().await?;
        Ok(versions[select::version(self.name(), &versions, "")?])
    }

    /// Describes the first of some [`Self::versions`], given in that order: at least one, and as
    /// many as are quick to get.
    pub(crate) async fn describe(&self, versions: &[&str]) -> Result<Vec<Release>, HelmError> {
        match &self.kind {
            Kind::Http(http) => {
                let listing = http.listing(self.name).await?;
                let mut listed = listing.versions().into_iter().enumerate();
                let positions = versions
                    .iter()
                    .filter_map(|wanted| listed.find(|(_, version)| version == wanted));
                Ok(bounded(
                    positions.map(|(position, _)| listing.release(position)),
                ))
            }
            Kind::Oci(oci) => oci.describe(versions).await,
            Kind::Single(single, summary) => {
                let summary = self.summary(single, summary).await?;
                let release = |_| Release {
                    name: summary.name.clone(),
                    version: summary.version.clone(),
                    app_version: summary.app_version.clone(),
                    description: summary.description.clone(),
                    created: String::new(),
                    deprecated: summary.deprecated,
                };
                Ok(versions.iter().map(release).collect())
            }
        }
    }

    /// Loads the version that `wanted` selects: exact, by constraint, or the latest stable if empty.
    pub(crate) async fn load(&self, wanted: &str) -> Result<LoadedChart, HelmError> {
        let wanted = wanted.trim();
        let span = tracing::info_span!(
            "helm.load_chart",
            { REPOSITORY_TYPE } = self.location.kind(),
            { CHART_NAME } = Empty,
            { CHART_VERSION } = Empty,
        );
        let load = async {
            self.check_name()?;
            let loaded = match &self.kind {
                Kind::Http(http) => http.load(self.name, wanted).await,
                Kind::Oci(oci) => oci.load(wanted).await,
                Kind::Single(single, _) => self.single(single, wanted).await,
            };
            let version = loaded.as_ref().map_or(wanted, |loaded| &loaded.version);
            span.record(
                CHART_NAME,
                Some(self.name()).filter(|name| !name.is_empty()),
            );
            span.record(
                CHART_VERSION,
                Some(version).filter(|version| !version.is_empty()),
            );
            loaded.map_err(|error| self.with_notes(error))
        };
        traced(span.clone(), Box::pin(load)).await
    }

    /// What an expired copy lacks may well exist.
    fn with_notes(&self, mut error: HelmError) -> HelmError {
        if let HelmError::ChartNotFound(message) | HelmError::VersionNotFound(message) = &mut error
        {
            message.extend(
                self.progress
                    .notes()
                    .iter()
                    .flat_map(|note| [". Note: ", note]),
            );
        }
        error
    }

    /// `corp/app` and another `chart_name` contradict each other.
    fn check_name(&self) -> Result<(), HelmError> {
        match self.location {
            Location::Http(url) if !url.chart.is_empty() && url.chart != self.name => {
                Err(HelmError::ChartNotFound(format!(
                    "repository_url names the chart {:?}, not {:?}; leave chart_name out",
                    url.chart, self.name
                )))
            }
            _ => Ok(()),
        }
    }

    async fn single(&self, single: &Single<'_>, wanted: &str) -> Result<LoadedChart, HelmError> {
        let data = match single {
            Single::Path(path) => self.shared.local.chart(path)?,
            Single::Archive(url) => {
                let source = HttpSource::new(self.shared, url, self.progress);
                ChartData::Archive(source.archive(&url.base, "").await?)
            }
        };
        Ok(LoadedChart::only(data, self.name, wanted))
    }

    async fn summary<'s>(
        &self,
        single: &Single<'_>,
        known: &'s OnceCell<Summary>,
    ) -> Result<&'s Summary, HelmError> {
        let read = || async { self.shared.summary(self.single(single, "").await?).await };
        known.get_or_try_init(|| Box::pin(read())).await
    }
}
