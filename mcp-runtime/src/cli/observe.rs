//! The flags for metrics and the lane ledger, and `lanes report`.

use std::path::PathBuf;

use clap::{ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::ServerBuilder;
use crate::lanes::{LedgerOptions, Policy};
use crate::telemetry::DEFAULT_METRICS_ADDRESS;

#[derive(Debug, Args)]
#[command(about = None, long_about = None, next_help_heading = "Metrics and the lane ledger")]
pub(super) struct ObserveFlags {
    /// Serve Prometheus metrics at /metrics; with no value, on 127.0.0.1:9090
    #[arg(long = "metricsListenAddr", value_name = "ADDR", num_args = 0..=1, default_missing_value = DEFAULT_METRICS_ADDRESS)]
    metrics_listen_addr: Option<String>,

    #[command(flatten)]
    ledger: LedgerFlags,
}

#[derive(Debug, Args)]
#[command(about = None, long_about = None)]
struct LedgerFlags {
    /// The ledger of each protocol era's use: a SQLite file, or a postgres:// URL
    #[arg(long, value_name = "PATH|URL")]
    ledger: Option<String>,

    /// Read PostgreSQL's password from this file, in place of PGPASSWORD
    #[arg(long, value_name = "FILE", requires = "ledger")]
    ledger_password_file: Option<PathBuf>,

    /// The whole UTC days that the verdict looks at, today included: 1 to 90
    #[arg(long, value_name = "N", requires = "ledger", default_value_t = Policy::default().window_days,
          value_parser = value_parser!(u32).range(1..=90))]
    window_days: u32,

    /// The days with an operation that `safe_to_remove` needs
    #[arg(long, value_name = "N", requires = "ledger", default_value_t = Policy::default().min_active_days)]
    min_active_days: u32,

    /// The operations that `safe_to_remove` needs
    #[arg(long, value_name = "N", requires = "ledger", default_value_t = Policy::default().min_operations)]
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

pub(super) fn lanes_command() -> Command {
    let report = ReportArguments::augment_args(Command::new("report"))
        .mut_arg("ledger", |ledger| ledger.required(true))
        .mut_args(super::syntax::switch_with_value)
        .args_override_self(true);
    Command::new("lanes")
        .about("Read the lane ledger")
        .subcommand(report)
        .subcommand_required(true)
}

/// The text that `lanes report` prints; `None` for any other command line.
pub(super) fn lanes_report(matches: &ArgMatches) -> anyhow::Result<Option<String>> {
    let report = matches
        .subcommand_matches("lanes")
        .and_then(|lanes| lanes.subcommand_matches("report"));
    let Some(arguments) = report.map(ReportArguments::from_arg_matches).transpose()? else {
        return Ok(None);
    };
    let Some(ledger) = arguments.ledger.options() else {
        return Ok(None);
    };
    let report = ledger.report()?;
    Ok(Some(if arguments.json {
        serde_json::to_string_pretty(&report)? + "\n"
    } else {
        report.to_string()
    }))
}
