//! The tools that list charts and versions.

use std::ops::Range;

use helm_render::version::{Constraint, Version};
use mcp_runtime::{Context, mcp_tool};
use serde::Serialize;

use super::{ChartName, Helm, MAX_VERSION_BYTES, Target, search_words, within};
use crate::HelmError;
use crate::blocking::{SMALL_INPUT, blocking_if};
use crate::paging::{Footer, List, Page, Paged, WithNotes};
use crate::repository::{MANY_ITEMS, Release, Source, Words};
use crate::telemetry::{operation, record_count};

const CHART_COUNT: &str = "mcp_helm.helm.chart.count";
const VERSION_COUNT: &str = "mcp_helm.helm.version.count";

/// Lists the charts of a Helm repository. For an OCI URL, gives the name of its one chart.
#[mcp_tool(read_only, open_world)]
async fn list_repository_charts(
    helm: &Helm,
    cx: &Context,
    /// https://host/repo, oci://host/path/app or a Helm repo's name
    repository_url: String,
    /// Words that must all occur in a chart's name or description.
    search: Option<String>,
    /// Return JSON with each chart's latest version, app version, description, date and deprecation.
    #[arg(default = false)]
    details: bool,
    #[arg(default = 0)] offset: usize,
) -> Result<String, HelmError> {
    let target = Target::new(helm, cx, &repository_url, None)?;
    let source = helm.source(&target);
    let words = Words(search_words(search.as_deref())?);
    let list = async {
        let names = source.chart_names(&words).await?;
        record_count(CHART_COUNT, names.len());
        if details {
            let rest = names.get(offset..).unwrap_or_default();
            let charts = source.describe_charts(rest).await?;
            return helm.details(&source, Details::Charts(charts), offset..names.len());
        }
        helm.names(
            &source,
            &names,
            offset,
            ["No charts found", "narrow with search"],
        )
    };
    helm.run(operation!("list_charts", CHART_COUNT), &source, list)
        .await
}

/// Lists a chart's versions, newest first, pre-releases included.
#[mcp_tool(read_only, open_world)]
async fn list_chart_versions(
    helm: &Helm,
    cx: &Context,
    #[arg(flatten)] chart: ChartName,
    /// Only versions that satisfy this, such as ^1.2 or ">=2 <4".
    constraint: Option<String>,
    /// Only this many of the newest.
    #[arg(min = 1)]
    limit: Option<usize>,
    /// Return JSON with each version's app version, description, date and deprecation.
    #[arg(default = false)]
    details: bool,
    #[arg(default = 0)] offset: usize,
) -> Result<String, HelmError> {
    let target = chart.target(helm, cx)?;
    let source = helm.source(&target);
    let list = async {
        let constraint = within(
            "constraint",
            constraint.as_deref().unwrap_or_default(),
            MAX_VERSION_BYTES,
        )?;
        let constraint = (!constraint.trim().is_empty()).then(|| Constraint::parse(constraint));
        let constraint = constraint.transpose().map_err(|error| {
            HelmError::InvalidArguments(format!(
                "constraint: {error}; write one like ^1.2 or >=2.0.0 <4"
            ))
        })?;
        let mut versions = source.versions().await?;
        if let Some(constraint) = constraint {
            let matches = |text: &&str| {
                Version::parse(text).is_ok_and(|version| constraint.matches(&version))
            };
            blocking_if(versions.len() > MANY_ITEMS, || versions.retain(matches));
        }
        versions.truncate(limit.unwrap_or(usize::MAX));
        record_count(VERSION_COUNT, versions.len());
        if details {
            let releases = source
                .describe(versions.get(offset..).unwrap_or_default())
                .await?;
            return helm.details(&source, Details::Versions(releases), offset..versions.len());
        }
        helm.names(
            &source,
            &versions,
            offset,
            ["No versions found", "narrow with constraint or limit"],
        )
    };
    let operation = operation!("list_chart_versions", VERSION_COUNT);
    helm.run(operation, &source, list).await
}

/// Returns a chart's latest stable version, never a pre-release.
#[mcp_tool(read_only, open_world)]
async fn get_latest_version_of_chart(
    helm: &Helm,
    cx: &Context,
    #[arg(flatten)] chart: ChartName,
) -> Result<String, HelmError> {
    let target = chart.target(helm, cx)?;
    let source = helm.source(&target);
    let latest = helm.latest(&source).await?;
    let (_, notes) = helm.pager.beside(source.progress.notes());
    Ok(format!("{latest}{}", notes.lines()))
}

impl Helm {
    fn names(
        &self,
        source: &Source<'_>,
        names: &[&str],
        offset: usize,
        [if_none, advice]: [&str; 2],
    ) -> Result<String, HelmError> {
        let (pager, notes) = self.pager.beside(source.progress.notes());
        let page = match names {
            [] => if_none.to_owned(),
            _ => pager.items(names, offset, Footer::advising(advice))?,
        };
        Ok(page.with_notes(&notes))
    }

    /// A page of `details`, which describe the first of the items at the positions `rest`.
    fn details(
        &self,
        source: &Source<'_>,
        details: Details,
        rest: Range<usize>,
    ) -> Result<String, HelmError> {
        let (pager, notes) = self.pager.beside(source.progress.notes());
        let (Details::Charts(releases) | Details::Versions(releases)) = &details;
        let described = releases.len();
        let bytes: usize = releases
            .iter()
            .map(|release| size_of::<Release>() + release.description.len())
            .sum();
        // Past the end, the pager's own refusal applies.
        let skipped = if rest.is_empty() { rest.start } else { 0 };
        let mut part = blocking_if(bytes > SMALL_INPUT, || pager.cut(details, skipped))?;
        let next = rest.start + part.next_offset.unwrap_or(described);
        part.next_offset = rest.contains(&next).then_some(next);
        Ok(Page::<Details>::of(&part)
            .with_notes(&notes)
            .text()
            .to_owned())
    }
}

/// These tools answer in text by default, so they can publish no output schema.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Details {
    Charts(Vec<Release>),
    Versions(Vec<Release>),
}

impl Paged for Details {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        let (Self::Charts(releases) | Self::Versions(releases)) = self;
        vec![releases]
    }
}
