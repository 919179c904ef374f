//! What the one-shot commands share.

mod chart;
mod values;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ArgMatches, FromArgMatches};

pub(crate) use self::chart::{ChartFlags, WantedChart};
pub(crate) use self::values::ValuesFlags;
use crate::settings::Settings;
use crate::worker::LimitFlags;

/// The flags that come before or after any command.
pub(crate) struct Environment {
    settings: Settings,
    limits: LimitFlags,
}

/// Runs a command, and prints its error on standard error.
pub(crate) fn run<C: FromArgMatches>(
    matches: &ArgMatches,
    command: fn(C, &Environment) -> Result<ExitCode>,
) -> ExitCode {
    let run = || {
        let environment = Environment {
            settings: Settings::from_arg_matches(matches)?,
            limits: LimitFlags::from_arg_matches(matches)?,
        };
        command(C::from_arg_matches(matches)?, &environment)
    };
    run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// Writes to standard output, whose reader may stop early, as `head` does.
pub(crate) fn print(text: &[u8]) -> Result<()> {
    match io::stdout().write_all(text) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}
