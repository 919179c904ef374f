//! The flags for metrics and the lane ledger, and the `lanes` commands.

use std::path::PathBuf;

use anyhow::Context;
use clap::builder::NonEmptyStringValueParser;
use clap::{ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::ServerBuilder;
use crate::lanes::{LedgerOptions, Policy};
use crate::telemetry::DEFAULT_METRICS_ADDRESS;

#[derive(Debug, Args)]
#[command(about = None, long_about = None, next_help_heading = "Metrics and the lane ledger")]
pub(super) struct ObserveFlags {
    /// Serve Prometheus metrics at /metrics; with no value, on 127.0.0.1:9090
    #[arg(
        long = "metricsListenAddr",
        value_name = "ADDR",
        num_args = 0..=1,
        default_missing_value = DEFAULT_METRICS_ADDRESS
    )]
    metrics_listen_addr: Option<String>,

    #[command(flatten)]
    ledger: LedgerFlags,
}

#[derive(Debug, Args)]
#[command(about = None, long_about = None)]
struct LedgerFlags {
    /// The ledger of each protocol era's use: a SQLite file, or a postgres:// URL
    #[arg(long, value_name = "PATH|URL", value_parser = NonEmptyStringValueParser::new())]
    ledger: Option<String>,

    /// Read PostgreSQL's password from this file, in place of PGPASSWORD
    #[arg(long, value_name = "FILE", requires = "ledger")]
    ledger_password_file: Option<PathBuf>,

    /// The whole UTC days that the verdict looks at, today included: 1 to 90
    #[arg(
        long,
        value_name = "N",
        requires = "ledger",
        default_value_t = Policy::default().window_days,
        value_parser = value_parser!(u32).range(1..=90)
    )]
    window_days: u32,

    /// The days with an operation that `safe_to_remove` needs
    #[arg(
        long,
        value_name = "N",
        requires = "ledger",
        default_value_t = Policy::default().min_active_days
    )]
    min_active_days: u32,

    /// The operations that `safe_to_remove` needs
    #[arg(
        long,
        value_name = "N",
        requires = "ledger",
        default_value_t = Policy::default().min_operations
    )]
    min_operations: u32,
}

impl ObserveFlags {
    pub(super) fn apply(self, mut builder: ServerBuilder) -> ServerBuilder {
        if let Some(address) = self.metrics_listen_addr {
            builder.telemetry = builder.telemetry.prometheus_at(address);
        }
        builder.ledger = self.ledger.options().or(builder.ledger);
        builder
    }
}

impl LedgerFlags {
    fn options(self) -> Option<LedgerOptions> {
        let Self {
            window_days,
            min_active_days,
            min_operations,
            ..
        } = self;
        let options = LedgerOptions::new(self.ledger?).policy(Policy {
            window_days,
            min_active_days,
            min_operations,
        });
        Some(
            self.ledger_password_file
                .into_iter()
                .fold(options, LedgerOptions::password_file),
        )
    }
}

/// Say whether the legacy protocol can be switched off
#[derive(Debug, Args)]
struct ReportArguments {
    #[command(flatten)]
    ledger: LedgerFlags,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Record that an instance is gone, which ends its gap
#[derive(Debug, Args)]
struct EndGapArguments {
    #[command(flatten)]
    ledger: LedgerFlags,

    /// The instance, as the report names it
    #[arg(value_name = "HOST:PID")]
    instance: String,
}

pub(super) fn lanes_command() -> Command {
    let commands = [
        ReportArguments::augment_args(Command::new("report")),
        EndGapArguments::augment_args(Command::new("end-gap")),
    ];
    let on_a_ledger = |command: Command| command.mut_arg("ledger", |ledger| ledger.required(true));
    Command::new("lanes")
        .about("Read or amend the lane ledger")
        .subcommands(commands.map(on_a_ledger))
        .subcommand_required(true)
}

/// Runs a `lanes` command, and gives the text to print.
pub(super) fn run_lanes_command(matches: &ArgMatches) -> anyhow::Result<String> {
    let (name, matches) = matches.subcommand().context("no command is named")?;
    let ledger = LedgerFlags::from_arg_matches(matches)?.options();
    let ledger = ledger.context("-ledger is missing")?;
    if name == "end-gap" {
        let EndGapArguments { instance, .. } = EndGapArguments::from_arg_matches(matches)?;
        ledger.end_gap(&instance)?;
        return Ok(format!("the gap of {instance} has ended\n"));
    }
    let report = ledger.report()?;
    Ok(match ReportArguments::from_arg_matches(matches)?.json {
        true => serde_json::to_string_pretty(&report)? + "\n",
        false => report.to_string(),
    })
}
