//! Evidence for when the legacy protocol can be switched off.
//!
//! A server counts the operations that each protocol era, or lane, completes. With a ledger it
//! keeps the counts, and the clients' names, for 90 days, and [`Report`] gives a verdict on them.

mod ledger;
mod measure;
mod metrics;
mod options;
mod report;
mod store;
mod tally;
#[cfg(test)]
#[cfg(feature = "ledger-sqlite")]
mod tests;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use self::ledger::Ledger;
use self::metrics::Metrics;
use crate::telemetry::{Closer, Telemetry, redact};

pub use measure::{Attempt, Registration};
pub use options::LedgerOptions;
pub use report::{Attempts, Client, Gap, GapCause, Policy, Recommendation, Report};

pub(crate) use measure::Lane;

/// The methods whose completion is an operation.
const OPERATIONS: [&str; 3] = ["tools/call", "resources/read", "prompts/get"];
/// The longest that a reply waits for the ledger.
const DURABLE_WAIT: Duration = Duration::from_millis(250);

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LedgerError {
    /// The server keeps no ledger.
    #[error("this server keeps no ledger; start it with -ledger PATH")]
    NoLedger,
    /// The window is out of range.
    #[error("the window must be a whole number of days from 1 to 90")]
    Window,
    /// The ledger cannot be opened or read.
    #[error("cannot use the ledger {0}")]
    Unavailable(String),
}

impl LedgerError {
    fn unavailable(problem: std::fmt::Arguments<'_>) -> Self {
        Self::Unavailable(redact(&problem.to_string()).into_owned())
    }
}

/// One server's lane counters and ledger.
#[derive(Clone, Default)]
pub struct Lanes {
    metrics: Option<Arc<Metrics>>,
    ledger: Option<Arc<Ledger>>,
}

impl Lanes {
    pub(crate) fn start(
        options: Option<&LedgerOptions>,
        telemetry: &Telemetry,
    ) -> Result<Self, LedgerError> {
        let open = |options: &LedgerOptions| {
            options::check_window(options.policy)?;
            let meter = telemetry.meter();
            let failures = metrics::write_failures(&meter);
            let ledger = Ledger::open(
                options.location.clone(),
                options.policy,
                measure::system_clock(),
                failures,
            );
            let ledger = Arc::new(ledger.map_err(|error| options.failed(&error))?);
            metrics::observe_silence(&meter, &ledger);
            Ok(ledger)
        };
        Ok(Self {
            metrics: telemetry
                .active_meter()
                .map(|meter| Arc::new(Metrics::new(meter))),
            ledger: options.map(open).transpose()?,
        })
    }

    /// Says that the application records this mode, so that a report shows zero attempts as zero
    /// and not as "not measured".
    pub fn measure_registrations(&self, mode: Registration) {
        if let Some(metrics) = &self.metrics {
            metrics.registration(mode, Attempt::Success, 0);
            metrics.registration(mode, Attempt::Failure, 0);
        }
        if let Some(ledger) = &self.ledger {
            ledger.registration(mode, None);
        }
    }

    /// Records an attempt to register, from the application's own OAuth routes.
    pub fn record_registration(&self, mode: Registration, attempt: Attempt) {
        if let Some(metrics) = &self.metrics {
            metrics.registration(mode, attempt, 1);
        }
        if let Some(ledger) = &self.ledger {
            ledger.registration(mode, Some(attempt));
        }
    }

    /// Reads the report, over `window_days` or else over the ledger's own window.
    pub async fn report(&self, window_days: Option<u32>) -> Result<Report, LedgerError> {
        let ledger = self.ledger.clone().ok_or(LedgerError::NoLedger)?;
        let policy = Policy {
            window_days: window_days.unwrap_or(ledger.policy.window_days),
            ..ledger.policy
        };
        options::check_window(policy)?;
        let report = tokio::task::spawn_blocking(move || ledger.report(policy)).await;
        report
            .unwrap_or_else(|panic| Err(panic.into()))
            .map_err(|error| {
                // The cause can name hosts and paths, which are the operator's to see.
                tracing::error!(error = format!("{error:#}"), "cannot read the lane ledger");
                LedgerError::unavailable(format_args!("now; the server's log says why"))
            })
    }

    pub(crate) fn has_ledger(&self) -> bool {
        self.ledger.is_some()
    }

    /// Counts a request. `method` comes from a fixed list. For an operation's request, the result
    /// counts its completion.
    pub(crate) fn request(
        &self,
        lane: Lane,
        method: &'static str,
        client: Option<(&str, &str)>,
        refused: bool,
    ) -> Option<Operation> {
        if let Some(metrics) = &self.metrics {
            metrics.requests.add(lane, method, 1);
        }
        let client = match &self.ledger {
            Some(ledger) => {
                let client = measure::client_label(client);
                ledger.request(lane, method, &client, refused);
                client
            }
            None => String::new(),
        };
        (!refused && OPERATIONS.contains(&method)).then_some(Operation {
            lane,
            method,
            client,
        })
    }

    /// Counts a completed operation. The reply must wait for the future, if there is one.
    pub(crate) fn complete(
        &self,
        operation: &Operation,
    ) -> Option<impl Future<Output = ()> + use<>> {
        let Operation {
            lane,
            method,
            client,
        } = operation;
        if let Some(metrics) = &self.metrics {
            metrics.operations.add(*lane, method, 1);
        }
        let written = self.ledger.as_ref()?.operation(*lane, method, client)?;
        Some(async { drop(tokio::time::timeout(DURABLE_WAIT, written).await) })
    }

    pub(crate) fn closer(&self) -> Option<Closer> {
        let ledger = self.ledger.clone()?;
        Some(Box::new(move || ledger.close()))
    }
}

/// An operation under way.
pub(crate) struct Operation {
    lane: Lane,
    method: &'static str,
    client: String,
}
