//! The tool that reviews an upgrade.

use helm_inspect::{Area, Concern, Review, Side, View, compare};
use helm_render::chart::Chart;
use mcp_runtime::{Context, Json, mcp_tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rendering::{Release, ReleaseArgs, ValuesInput, non_empty};
use super::{ChartName, Helm};
use crate::HelmError;
use crate::paging::{List, Page, Paged};
use crate::repository::Source;
use crate::telemetry::operation;
use crate::worker::{Input, Job, register};

#[derive(Deserialize, JsonSchema)]
struct Versions {
    /// The installed one.
    from_version: Option<String>,
    /// Default: the latest stable.
    to_version: Option<String>,
    to_repository_url: Option<String>,
    to_chart_name: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Values {
    /// YAML text, or a whole HelmRelease or Argo CD Application.
    values: Option<ValuesInput>,
    from_values: Option<ValuesInput>,
    /// Default: from_values.
    to_values: Option<ValuesInput>,
}

/// Reviews a helm upgrade of version or values: blockers make it fail, risks lose data or values. Then a summary of changes.
#[mcp_tool(read_only, open_world)]
#[expect(clippy::too_many_arguments, reason = "they are the tool's parameters")]
async fn diff_chart_versions(
    helm: &Helm,
    cx: &Context,
    #[arg(flatten)] chart: ChartName,
    #[arg(flatten)] versions: Versions,
    #[arg(flatten)] values: Values,
    #[arg(flatten)] release: ReleaseArgs,
    /// To get in full.
    areas: Option<Vec<Area>>,
    /// Kind/name, to get in full.
    resource: Option<String>,
    #[arg(default = 0)] offset: usize,
) -> Result<Json<Page<Upgrade>>, HelmError> {
    let (from_version, to_version) = (
        non_empty(&versions.from_version),
        non_empty(&versions.to_version),
    );
    let (to_url, to_name) = (
        non_empty(&versions.to_repository_url),
        non_empty(&versions.to_chart_name),
    );
    let is_elsewhere = to_url.is_some() || to_name.is_some();
    if from_version.is_none()
        && !is_elsewhere
        && values.from_values.is_none()
        && values.to_values.is_none()
    {
        let message = "give from_version, or say what else differs: to_values, to_repository_url or to_chart_name";
        return Err(HelmError::InvalidArguments(message.to_owned()));
    }
    let from_target = chart.target(helm, cx)?;
    helm.repositories.workers.warm_up();
    let to_location = helm
        .repositories
        .locate(to_url.as_ref().unwrap_or(&chart.repository_url))?;
    let to_name = to_name.as_deref().unwrap_or(from_target.name);
    let from_source = helm.source(&from_target);
    let elsewhere = is_elsewhere.then(|| {
        Source::new(
            &helm.repositories,
            &to_location,
            to_name,
            &from_target.progress,
        )
    });
    let to_source = elsewhere.as_ref().unwrap_or(&from_source);
    let job = Compare {
        values,
        release: helm.release(release).await?,
        view: View {
            areas: areas.unwrap_or_default(),
            resource: resource.unwrap_or_default(),
        },
        offset,
    };
    let work = async {
        let to = helm
            .version_to_load(to_source, to_version.as_deref())
            .await?;
        let from = match from_version.as_deref() {
            None if !is_elsewhere => to,
            asked => helm.version_to_load(&from_source, asked).await?,
        };
        let (old, new) = tokio::try_join!(from_source.load(from), to_source.load(to))?;
        helm.job(&from_source, &job, &mut [old, new])
            .await
            .map(Json)
    };
    helm.run(operation!("diff_chart_versions"), &from_source, work)
        .await
}

#[derive(Serialize, Deserialize)]
struct Compare {
    values: Values,
    release: Release,
    view: View,
    offset: usize,
}

register!(Compare, "diff");

impl Job for Compare {
    type Output = Page<Upgrade>;

    fn run(self, input: &Input) -> Result<Self::Output, HelmError> {
        let (old, new) = (&input.charts[0], &input.charts[1]);
        let Values {
            values,
            from_values,
            to_values,
        } = &self.values;
        let given = |chart: &Chart, own: Option<&ValuesInput>| {
            let mut reader = self.release.reader(values.as_ref(), chart)?;
            own.map_or(Ok(()), |ValuesInput(layer)| reader.add("", layer))?;
            Ok::<_, HelmError>(self.release.finish(reader))
        };
        // Given no values, `helm upgrade` keeps the release's.
        let before = given(&old.chart, from_values.as_ref())?;
        let after = given(&new.chart, to_values.as_ref().or(from_values.as_ref()))?;
        let comparison = compare(
            Side {
                chart: &old.chart,
                given: &before,
            },
            Side {
                chart: &new.chart,
                given: &after,
            },
        )?;
        let upgrade = Upgrade {
            review: comparison.review(&self.view),
            chart: new.name().to_owned(),
            from_version: old.version.clone(),
            to_version: new.version.clone(),
        };
        let concerns: [&Vec<Concern>; 2] = [&upgrade.review.blockers, &upgrade.review.risks];
        let pager = input
            .pager
            .with_room_for(concerns.iter().flat_map(|list| list.sizes()).sum());
        pager.json(upgrade, self.offset)
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Upgrade {
    #[serde(flatten)]
    review: Review,
    chart: String,
    from_version: String,
    to_version: String,
}

/// The blockers and the risks are not among these, so every page has them whole.
impl Paged for Upgrade {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        let review = &mut self.review;
        vec![
            &mut review.restarts,
            &mut review.unknown_keys,
            &mut review.warnings,
            &mut review.changes,
            &mut review.release_notes,
        ]
    }
}
