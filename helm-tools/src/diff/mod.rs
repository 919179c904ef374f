//! The `diff` command, which prints `diff_chart_versions`' review for a person.

mod markdown;
mod text;

use std::io::Write as _;
use std::process::ExitCode;

use anyhow::Result;
use helm_inspect::{Area, Review, Side, View, compare};

use crate::command::{self, Environment, ValuesFlags, WantedChart};
use crate::text::count;

const HAS_BLOCKERS: u8 = 2;

/// Review an upgrade: what blocks it, what it risks and what it changes; exits with 2 if it would fail
#[derive(Debug, clap::Parser)]
#[command(
    name = "diff",
    after_help = "Examples:\n  \
        helm-tools diff app --repo https://charts.example.com --from-version 1.2.0 -f values.yaml\n  \
        helm-tools diff oci://registry.example.com/charts/app ./working-copy --markdown\n  \
        helm-tools diff ./chart --from-values old.yaml --to-values new.yaml"
)]
pub(crate) struct Diff {
    /// The installed chart: a directory, an archive, its URL, an oci:// URL or REPOSITORY/CHART
    #[arg(value_name = "CHART")]
    from_chart: String,

    /// The chart to upgrade to [default: the same]
    #[arg(value_name = "NEW_CHART")]
    to_chart: Option<String>,

    /// Repository in which CHART is a chart's name
    #[arg(long, value_name = "URL")]
    repo: Option<String>,

    /// The same for NEW_CHART [default: --repo, unless NEW_CHART has a / in it]
    #[arg(long, value_name = "URL")]
    to_repo: Option<String>,

    /// The installed version [default: --to-version for one chart, else the latest stable]
    #[arg(long, value_name = "VERSION")]
    from_version: Option<String>,

    /// The version to upgrade to [default: the latest stable]
    #[arg(long, value_name = "VERSION")]
    to_version: Option<String>,

    /// Files of values for the old side only, laid over --values
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    from_values: Vec<String>,

    /// The same for the new side [default: --from-values]
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    to_values: Vec<String>,

    /// The release's name [default: release-name]
    #[arg(long, value_name = "NAME")]
    release_name: Option<String>,

    #[command(flatten)]
    values: ValuesFlags,

    /// Show these in full: chart, dependencies, images, values, crds, resources, notes
    #[arg(long, value_name = "AREA", value_delimiter = ',', value_parser = area)]
    areas: Vec<Area>,

    /// Show one resource or CRD in full
    #[arg(long, value_name = "KIND/NAME")]
    resource: Option<String>,

    /// Print Markdown, for a comment on a pull request
    #[arg(long)]
    markdown: bool,
}

fn area(name: &str) -> serde_json::Result<Area> {
    serde_json::from_value(name.into())
}

impl Diff {
    pub(crate) fn run(self, environment: &Environment) -> Result<ExitCode> {
        let to_chart = self.to_chart.as_ref().unwrap_or(&self.from_chart);
        let is_location = self.to_chart.as_ref().is_some_and(|chart| {
            chart.contains('/') || chart.starts_with('.') || chart.ends_with(".tgz")
        });
        let to_repo = self
            .to_repo
            .as_ref()
            .or(self.repo.as_ref().filter(|_| !is_location));
        let is_one_chart = self.to_chart.is_none() && self.to_repo.is_none();
        let from_version = self
            .from_version
            .as_ref()
            .or(self.to_version.as_ref().filter(|_| is_one_chart));
        let wanted = [
            WantedChart {
                chart: &self.from_chart,
                repository: self.repo.as_deref(),
                version: from_version.map_or("", String::as_str),
            },
            WantedChart {
                chart: to_chart,
                repository: to_repo.map(String::as_str),
                version: self.to_version.as_deref().unwrap_or_default(),
            },
        ];
        let charts = environment.load(&wanted, true)?;
        let (old, new) = (&charts[0], &charts[1]);

        let name = self.release_name.as_deref();
        let to_values = if self.to_values.is_empty() {
            &self.from_values
        } else {
            &self.to_values
        };
        let before = self.values.given(old, name, &self.from_values)?;
        let after = self.values.given(new, name, to_values)?;
        let comparison = compare(
            Side {
                chart: old,
                given: &before,
            },
            Side {
                chart: new,
                given: &after,
            },
        )?;
        let review = comparison.review(&View {
            areas: self.areas,
            resource: self.resource.unwrap_or_default(),
        });

        let title = format!(
            "{} {} -> {}",
            new.metadata().name,
            old.metadata().version,
            new.metadata().version
        );
        let report = if self.markdown {
            markdown::report(&title, &review)
        } else {
            text::report(&title, &review)
        };
        // The colours are dropped unless the output is a terminal, or CLICOLOR_FORCE asks for them.
        let mut output =
            anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&std::io::stdout()));
        output.write_all(report.as_bytes())?;
        command::print(&output.into_inner())?;
        Ok(ExitCode::from(if review.blockers.is_empty() {
            0
        } else {
            HAS_BLOCKERS
        }))
    }
}

fn verdict(review: &Review) -> String {
    let outcome = if review.blockers.is_empty() {
        "The upgrade goes through"
    } else {
        "The upgrade would fail"
    };
    format!(
        "{outcome}: {}, {}",
        count(review.blockers.len(), "blocker"),
        count(review.risks.len(), "risk")
    )
}

/// What the summary leaves out, as a sentence.
fn omitted(review: &Review) -> Option<String> {
    let counts: Vec<_> = review
        .omitted
        .iter()
        .map(|(name, count)| format!("{name} {count}"))
        .collect();
    (!counts.is_empty()).then(|| {
        format!(
            "Left out or cut short: {}. --areas and --resource show them in full.",
            counts.join(", ")
        )
    })
}
