//! The command line: the runtime's, with this program's flags and subcommands.

use std::process::ExitCode;
use std::sync::Arc;

use clap::{Command, CommandFactory, FromArgMatches, Parser};
use mcp_runtime::telemetry::TelemetryOptions;
use mcp_runtime::{CommandLine, Launch, Purpose, ServerBuilder};

use crate::check::Check;
use crate::command;
use crate::diff::Diff;
use crate::paging::{Pager, SMALLEST_PAGE};
use crate::repository::Repositories;
use crate::settings::{Audience, Settings};
use crate::template::Template;
use crate::tools::{Helm, INSTRUCTIONS};
use crate::worker::{self, LimitFlags, Workers};

/// Each index download holds a thread. Stalled ones must not use up those that other calls need.
const MAX_BLOCKING_THREADS: usize = 16_384;

const EXAMPLES: &str = "\
Examples:
  helm-tools                       # serve one MCP client on standard input and output
  helm-tools -mode=http            # serve http://127.0.0.1:8012/mcp
  helm-tools call                  # list the tools
  helm-tools call TOOL --help      # show a tool's parameters
  helm-tools call get_chart_images repository_url=https://charts.example.com chart_name=app
  helm-tools template my-release ./chart -f values.yaml
  helm-tools check ./chart -f values.yaml

A flag takes one dash or two, and `=` or a space before its value.";

#[derive(Parser)]
#[command(version, about, after_help = EXAMPLES)]
struct Flags {
    /// Send a longer tool result in pages; 0 turns paging off
    #[arg(long, value_name = "BYTES", default_value_t = 64 << 10, value_parser = page_size)]
    max_result_bytes: usize,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    limits: LimitFlags,
}

fn page_size(text: &str) -> Result<usize, String> {
    let bytes = text
        .parse()
        .ok()
        .filter(|bytes| *bytes == 0 || *bytes >= SMALLEST_PAGE);
    bytes.ok_or_else(|| format!("give 0, or a number of bytes from {SMALLEST_PAGE} up"))
}

/// Does what the process's arguments say.
pub fn run() -> ExitCode {
    if std::env::args_os().skip(1).eq([worker::ARGUMENT]) {
        return worker::serve();
    }
    let command = Flags::command().next_help_heading(None);
    let command_line = CommandLine::parse(command.subcommands(subcommands()));
    match command_line.matches().subcommand() {
        Some(("template", matches)) => return command::run(matches, Template::run),
        Some(("check", matches)) => return command::run(matches, Check::run),
        Some(("diff", matches)) => return command::run(matches, Diff::run),
        _ => {}
    }
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    match builder
        .enable_all()
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .build()
    {
        Ok(runtime) => {
            let code = runtime.block_on(command_line.run(mcp_runtime::server!(), configure));
            // A name lookup that its caller gave up on must not hold up the exit.
            runtime.shutdown_background();
            code
        }
        Err(error) => {
            eprintln!("error: cannot start threads: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Building them is a measurable part of a short run, so those that cannot be meant are left out.
fn subcommands() -> impl Iterator<Item = Command> {
    let all = [
        ("template", Template::command as fn() -> Command),
        ("check", Check::command),
        ("diff", Diff::command),
    ];
    let first = std::env::args_os().nth(1).unwrap_or_default();
    let is_known =
        first.is_empty() || first == "call" || all.iter().any(|(name, _)| first == *name);
    let wanted = all
        .into_iter()
        .filter(move |(name, _)| !is_known || first == *name);
    wanted.map(|(_, build)| build())
}

fn configure(server: ServerBuilder, launch: &Launch<'_>) -> anyhow::Result<ServerBuilder> {
    let Flags {
        max_result_bytes,
        settings,
        limits,
    } = Flags::from_arg_matches(launch.matches())?;
    let trusted = launch.is_authenticated() || launch.allows_unauthenticated();
    let audience = match launch.purpose() {
        Purpose::Call => Audience::CommandLine,
        _ if launch.is_shared() => Audience::Shared { trusted },
        _ => Audience::Local,
    };
    let is_server = audience != Audience::CommandLine;
    let pager = Pager::new(if is_server { max_result_bytes } else { 0 });
    let plan = limits.plan(is_server);
    if is_server {
        worker::return_freed_memory_above(plan.spare);
    }
    let workers = Arc::new(Workers::new(plan)?);
    let repositories = Repositories::new(&settings, audience, plan.repositories, workers)?;
    // Queries written for mcp-helm keep working.
    let names = TelemetryOptions::default()
        .service_name("mcp-helm")
        .namespace("mcp_helm");
    Ok(server
        .message_memory(plan.messages as usize)
        .instructions(INSTRUCTIONS)
        .telemetry(names)
        .metered_state(move |meter| Ok(Helm::new(repositories, pager, meter))))
}
