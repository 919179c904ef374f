//! The tool that shows a chart's default values.

use mcp_runtime::{Context, mcp_tool};

use super::paging::Footer;
use super::{ChartRef, Helm};
use crate::HelmError;
use crate::telemetry::operation;

/// Returns a chart's values.yaml with its comments.
#[mcp_tool(read_only, open_world)]
async fn get_chart_values(
    helm: &Helm,
    cx: &Context,
    #[arg(flatten)] chart: ChartRef,
    /// From the previous page.
    #[arg(default = 0)]
    offset: usize,
) -> Result<String, HelmError> {
    helm.on_chart(
        cx,
        operation!("get_chart_values"),
        &chart,
        |loaded| async move {
            let footer = Footer {
                version: &loaded.version,
                advice: "narrow with path, search or depth",
            };
            match loaded.chart.file("values.yaml") {
                Some(file) => helm
                    .pager
                    .text(&String::from_utf8_lossy(&file.data), offset, footer),
                None => Ok(format!("# {} has no values.yaml\n", loaded.name())),
            }
        },
    )
    .await
}
