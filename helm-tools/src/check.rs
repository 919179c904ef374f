//! The `check` command, which prints `validate_chart_values`' findings for a person.

use std::fmt::Write as _;
use std::process::ExitCode;

use anyhow::Result;
use helm_inspect::{Finding, FindingKind, validate};

use crate::command::{self, Environment};
use crate::template::Arguments;
use crate::text::{count, one_line};

/// Check that a chart installs with these values; exits with 1 on an error
#[derive(Debug, clap::Parser)]
#[command(
    name = "check",
    override_usage = "helm-tools check [OPTIONS] [NAME] CHART",
    after_help = "Examples:\n  \
        helm-tools check ./mychart -f production.yaml --kube-version 1.34\n  \
        helm-tools check oci://registry.example.com/charts/app -f helmrelease.yaml --strict"
)]
pub(crate) struct Check {
    #[command(flatten)]
    arguments: Arguments,

    /// Exit with 1 on a warning too
    #[arg(long)]
    strict: bool,
}

impl Check {
    pub(crate) fn run(self, environment: &Environment) -> Result<ExitCode> {
        let arguments = &self.arguments;
        let chart = arguments.chart.load(environment, true)?;
        let mut given = arguments
            .values
            .given(&chart, arguments.chart.release_name(), &[])?;
        given.options.is_upgrade = arguments.is_upgrade;
        let verdict = validate(&chart, &given, &arguments.selection())?;

        let lists = [
            ("error", &verdict.errors),
            ("warning", &verdict.warnings),
            ("not checked", &verdict.unchecked),
        ];
        let findings = Vec::from_iter(lists.iter().flat_map(|(_, findings)| *findings));
        let labels = lists
            .iter()
            .flat_map(|(label, findings)| findings.iter().map(move |_| label));
        let mut report = String::new();
        for ((finding, label), line) in findings.iter().zip(labels).zip(given.locate(&findings)) {
            report.extend(line.map(|(file, line)| format!("{file}:{line}: ")));
            writeln!(report, "{label}: {}", describe(finding))?;
        }
        let [errors, warnings] = [verdict.errors.len(), verdict.warnings.len()];
        let metadata = chart.metadata();
        let summary = format!(
            "{} {}: {}, {}",
            metadata.name,
            metadata.version,
            count(errors, "error"),
            count(warnings, "warning")
        );
        report.push_str(&(summary + "\n"));
        let lines = Vec::from_iter(report.split('\n').map(one_line));
        command::print(lines.join("\n").as_bytes())?;
        let fails = errors > 0 || self.strict && warnings > 0;
        Ok(ExitCode::from(u8::from(fails)))
    }
}

/// Further lines are indented, so that each finding starts a line.
fn describe(finding: &Finding) -> String {
    let separator = if finding.path.is_empty() { "" } else { ": " };
    let mut text = format!("{}{separator}{}", finding.path, finding.message);
    if finding.kind == FindingKind::Cluster {
        let place = [&finding.template, &finding.resource]
            .into_iter()
            .find(|place| !place.is_empty());
        text.extend(place.map(|place| format!("\nin {place}")));
    }
    text.trim_end().replace('\n', "\n    ")
}
