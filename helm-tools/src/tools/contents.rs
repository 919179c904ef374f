//! The tool that shows a chart's files.

use std::fmt::Write;

use globset::{GlobBuilder, GlobSet};
use helm_render::chart::Chart;
use mcp_runtime::{Context, mcp_tool};

use super::paging::Footer;
use super::{ChartRef, Helm};
use crate::HelmError;
use crate::telemetry::{RECURSIVE, operation, record};

/// Returns a chart's files: templates, Chart.yaml, README, CRDs. Charts are large, so use list_only and then paths.
#[mcp_tool(read_only, open_world)]
async fn get_chart_contents(
    helm: &Helm,
    cx: &Context,
    #[arg(flatten)] chart: ChartRef,
    /// Include subcharts.
    #[arg(default = false)]
    recursive: bool,
    /// Globs such as templates/**, applied in each subchart too. * stops at /, ** crosses it.
    paths: Option<Vec<String>>,
    /// Only the files' names and sizes.
    #[arg(default = false)]
    list_only: bool,
    /// From the previous page.
    #[arg(default = 0)]
    offset: usize,
) -> Result<String, HelmError> {
    let pager = helm.pager;
    helm.on_chart(cx, operation!("get_chart_contents", RECURSIVE), &chart, |loaded| async move {
        record(RECURSIVE, recursive);
        let write = move || {
            let _span = tracing::info_span!("helm.parse.contents", { RECURSIVE } = recursive).entered();
            let selection = Selection { paths: globs(&paths.unwrap_or_default())?, recursive, list_only };
            let mut text = String::new();
            selection.write(&mut text, &loaded.chart, "");
            if text.is_empty() {
                text.push_str("# No file matches paths. They are relative to the chart, as in templates/*.yaml; list_only shows them all.\n");
            }
            pager.text(&text, offset, Footer { version: &loaded.version, advice: "narrow with paths (list_only shows the files)" })
        };
        helm.repositories.readers.run(write).await
    })
    .await
}

fn globs(patterns: &[String]) -> Result<GlobSet, HelmError> {
    let invalid = |error| HelmError::InvalidArguments(format!("paths: {error}"));
    let mut set = GlobSet::builder();
    for pattern in patterns
        .iter()
        .map(|pattern| pattern.trim_start_matches("./"))
        .filter(|pattern| !pattern.is_empty())
    {
        set.add(
            GlobBuilder::new(pattern)
                .literal_separator(true)
                .build()
                .map_err(invalid)?,
        );
    }
    set.build().map_err(invalid)
}

struct Selection {
    /// Empty selects everything.
    paths: GlobSet,
    recursive: bool,
    list_only: bool,
}

impl Selection {
    /// `directory` is where `chart` lies in the outermost chart.
    fn write(&self, text: &mut String, chart: &Chart, directory: &str) {
        let chart_name = &chart.metadata().name;
        let selected = |path: &str| {
            self.paths.is_empty()
                || self.paths.is_match(path)
                || self.paths.is_match(format!("{directory}{path}"))
        };
        let mut files: Vec<_> = chart
            .raw_files()
            .iter()
            .filter(|file| selected(&file.name))
            .collect();
        // The first page should hold what a reader most likely wants, not megabytes of CRDs.
        files.sort_by_key(|file| (rank(&file.name), &file.name));
        for file in files {
            let (path, size) = (
                format!("{chart_name}/{}", file.name).replace(char::is_control, "\u{fffd}"),
                file.data.len(),
            );
            let content = || {
                std::str::from_utf8(&file.data)
                    .ok()
                    .filter(|content| !content.contains('\0'))
            };
            let _ = if self.list_only {
                writeln!(text, "{path} ({size} bytes)")
            } else if let Some(content) = content() {
                writeln!(text, "# file: {path}\n{content}\n")
            } else {
                writeln!(text, "# file: {path}\n# binary file, {size} bytes\n")
            };
        }
        for subchart in chart.subcharts().iter().filter(|_| self.recursive) {
            let (name, before) = (&subchart.metadata().name, text.len());
            let _ = writeln!(text, "# Subchart: {name}");
            let after_header = text.len();
            self.write(text, subchart, &format!("{directory}charts/{name}/"));
            if text.len() == after_header {
                text.truncate(before);
            }
        }
    }
}

fn rank(path: &str) -> u8 {
    match path {
        "Chart.yaml" => 0,
        "values.yaml" => 1,
        _ if path.starts_with("templates/") => 2,
        _ => 3,
    }
}
