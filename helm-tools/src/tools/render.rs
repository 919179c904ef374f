//! The tool that shows a chart's manifests.

use helm_render::render::{Options, Rendered, Selection, render};
use mcp_runtime::{Content, Context, mcp_tool};
use schemars::JsonSchema;
use serde::Deserialize;

use super::paging::{Footer, is_continued};
use super::rendering::{Cluster, ValuesInput, given};
use super::{ChartRef, Helm};
use crate::HelmError;
use crate::telemetry::operation;

const NARROW: &str = "narrow with show_only or kinds";
const NARROW_RANDOM: &str =
    "narrow with show_only or kinds. Generated secrets differ between calls";
const RANDOM: &str = "# Generated secrets and times differ between calls.\n";
const NOTHING: &str =
    "# No manifests: with these values the chart renders none of the kinds asked for.\n";

#[derive(Deserialize, JsonSchema)]
struct Release {
    release_name: Option<String>,
    namespace: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    /// Only these templates, such as templates/deployment.yaml; globs work.
    #[schemars(length(max = 100))]
    show_only: Option<Vec<String>>,
    /// Only these kinds, such as Ingress.
    kinds: Option<Vec<String>>,
    /// Also the files under crds/.
    #[serde(default)]
    include_crds: bool,
}

/// Returns the manifests that `helm template` prints for these values. Narrow it with kinds or show_only.
#[mcp_tool(read_only, open_world)]
#[expect(clippy::too_many_arguments, reason = "they are the tool's parameters")]
async fn render_chart(
    helm: &Helm,
    cx: &Context,
    #[arg(flatten)] chart: ChartRef,
    /// A values file as YAML or JSON text, or an object.
    values: Option<ValuesInput>,
    #[arg(flatten)] release: Release,
    #[arg(flatten)] cluster: Cluster,
    #[arg(flatten)] filter: Filter,
    /// From the previous page.
    #[arg(default = 0)]
    offset: usize,
) -> Result<Vec<Content>, HelmError> {
    let pager = helm.pager;
    helm.on_chart(cx, operation!("render_chart"), &chart, |loaded| {
        helm.rendering(move |cancel| {
            let values = values.unwrap_or_default().as_file()?;
            let mut options = cluster.options(cancel);
            options.release_name = given(release.release_name).unwrap_or(options.release_name);
            options.namespace = given(release.namespace).unwrap_or(options.namespace);
            let mut rendered = render(&loaded.chart, &values, &options)?;
            let text = filter.print(&mut rendered)?;

            // Charts often make a password and then do not use it. A lenient render has fixed stand-ins for it.
            let varies = rendered.random && {
                let fixed = render(
                    &loaded.chart,
                    &values,
                    &Options {
                        lenient: true,
                        ..options
                    },
                );
                fixed
                    .ok()
                    .and_then(|mut fixed| filter.print(&mut fixed).ok())
                    .is_none_or(|fixed| fixed != text)
            };
            let mut documents = documents(&text);
            documents.extend(varies.then_some(RANDOM));
            let footer = Footer {
                version: &loaded.version,
                advice: if varies { NARROW_RANDOM } else { NARROW },
            };
            let mut notices: String = rendered
                .warnings
                .iter()
                .map(|notice| format!("# {}\n", notice.to_string().replace('\n', " ")))
                .collect();
            let page = pager
                .beside(&mut notices)
                .documents(&documents, offset, footer)?;
            // In a block of their own, so that the manifests stay Helm's byte for byte.
            let notices =
                Some(notices).filter(|notices| !notices.is_empty() && !is_continued(&page));
            Ok([page]
                .into_iter()
                .chain(notices)
                .map(Content::text)
                .collect())
        })
    })
    .await
}

impl Filter {
    fn print(&self, rendered: &mut Rendered) -> Result<String, HelmError> {
        let kinds = self.kinds.as_deref().unwrap_or_default();
        let wanted = |kind: &str| {
            kinds.is_empty() || kinds.iter().any(|wanted| wanted.eq_ignore_ascii_case(kind))
        };
        let mut selection = Selection {
            include_crds: self.include_crds,
            show_only: self.show_only.clone().unwrap_or_default(),
            ..Selection::default()
        };
        let mut printed = rendered.print(&selection)?;
        if !kinds.is_empty() {
            rendered.manifests.retain(|manifest| wanted(&manifest.kind));
            selection.include_crds &= wanted("CustomResourceDefinition");
            // Each template was there a moment ago, so one that now gives nothing is no mistake.
            let gives_some = |pattern: &String| {
                rendered
                    .print(&Selection {
                        show_only: vec![pattern.clone()],
                        ..selection.clone()
                    })
                    .is_ok()
            };
            let show_only: Vec<_> = selection
                .show_only
                .iter()
                .filter(|pattern| gives_some(pattern))
                .cloned()
                .collect();
            let all_gone = show_only.is_empty() && !selection.show_only.is_empty();
            printed = rendered.print(&Selection {
                show_only,
                ..selection
            })?;
            if all_gone || printed.trim_ascii().is_empty() {
                return Ok(NOTHING.to_owned());
            }
        }
        Ok(String::from_utf8(printed)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }
}

/// Cuts `text` before each `---` line.
fn documents(text: &str) -> Vec<&str> {
    let ends = text
        .match_indices("\n---\n")
        .map(|(position, _)| position + 1)
        .chain([text.len()]);
    let mut start = 0;
    ends.map(|end| &text[std::mem::replace(&mut start, end)..end])
        .collect()
}
