//! An MCP server that tells an agent the truth about a Helm chart, with no Helm installed.

mod blocking;
mod check;
mod cli;
mod command;
mod diff;
mod error;
mod memory;
mod paging;
mod release;
mod repository;
mod settings;
mod telemetry;
mod template;
mod text;
mod tools;
mod worker;

pub use self::cli::run;
use self::error::HelmError;
pub use self::worker::Allocator;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
