//! Evidence for when the legacy protocol can be switched off.
//!
//! A server counts the operations that each protocol era, or lane, completes. With a ledger it
//! keeps the counts, and the clients' names, for 90 days, and [`Report`] gives a verdict on them.

mod instance;
mod ledger;
mod measure;
mod metrics;
mod options;
mod report;
mod status;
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
use crate::protocol::{ClientInfo, Era, Method};
use crate::telemetry::{Closer, Telemetry};

pub use measure::{Attempt, Registration};
pub use options::LedgerOptions;
pub use report::{Attempts, Client, Gap, GapCause, Policy, Recommendation, Report};

/// The longest that a reply waits for the ledger.
const DURABLE_WAIT: Duration = Duration::from_millis(250);

/// Why a ledger cannot do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LedgerError {
    /// The server keeps no ledger.
    #[error("this server keeps no ledger; start it with -ledger PATH")]
    NoLedger,
    /// The window is out of range.
    #[error("the window must be a whole number of days from 1 to 90")]
    Window,
    /// The instance has no gap that still lasts.
    #[error("{0:?} has no lasting gap; give HOST:PID as `lanes report` prints it")]
    NoGap(String),
    /// The ledger cannot be opened or read.
    #[error("cannot use the ledger {0}")]
    Unavailable(String),
}

/// One server's lane counters and ledger.
///
/// ```
/// use mcp_runtime::lanes::{Attempt, LedgerOptions, Recommendation, Registration};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("lanes.db").display().to_string();
/// let builder = mcp_runtime::Server::builder("shop", "1.0.0").ledger(LedgerOptions::new(path));
/// let lanes = builder.build()?.lanes();
/// lanes.record_registration(Registration::Dcr, Attempt::Success);
///
/// let report = lanes.report(None).await?;
/// assert_eq!(report.dcr.map(|attempts| attempts.success), Some(1));
/// assert_eq!(report.recommendation, Recommendation::CollectMoreData);
/// # Ok(())
/// # }
/// ```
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
                LedgerError::Unavailable("now; the server's log says why".to_owned())
            })
    }

    pub(crate) fn has_ledger(&self) -> bool {
        self.ledger.is_some()
    }

    /// Whether there is any point in calling [`count`](Self::count).
    pub(crate) fn is_active(&self) -> bool {
        self.metrics.is_some() || self.ledger.is_some()
    }

    /// Counts a raw request. If it asks for an operation, the result counts that when it completes.
    pub(crate) fn count(&self, request: &Request<'_>) -> Option<Operation> {
        let &Request {
            era,
            method,
            is_refused,
            ..
        } = request;
        if let Some(metrics) = &self.metrics {
            metrics.requests.add(era, method, 1);
        }
        let mut client = String::new();
        if let Some(ledger) = &self.ledger {
            client = measure::client_label(request.client);
            ledger.request(era, measure::method_label(method), &client, is_refused);
            // Asking for the verdict must not change it.
            if request.tool == Some(status::STATUS_TOOL) {
                return None;
            }
        }
        method.is_operation().then(|| Operation {
            lanes: self.clone(),
            era,
            method,
            client,
        })
    }

    /// `None` without a ledger, or once it is closing.
    pub(crate) fn closer(&self) -> Option<Closer> {
        let ledger = self.ledger.clone().filter(|ledger| !ledger.is_closing())?;
        Some(Box::new(move || ledger.close()))
    }
}

/// What the lanes count of a request or notification.
pub(crate) struct Request<'a> {
    pub(crate) era: Era,
    pub(crate) method: Method,
    pub(crate) tool: Option<&'a str>,
    pub(crate) client: Option<&'a ClientInfo<'a>>,
    /// The legacy era is switched off.
    pub(crate) is_refused: bool,
}

/// A tool call, resource read or prompt that is under way.
pub(crate) struct Operation {
    lanes: Lanes,
    era: Era,
    method: Method,
    client: String,
}

impl Operation {
    /// Counts it. The reply must wait for the future, if there is one.
    pub(crate) fn complete(self) -> Option<impl Future<Output = ()>> {
        let Self {
            lanes,
            era,
            method,
            client,
        } = self;
        if let Some(metrics) = &lanes.metrics {
            metrics.operations.add(era, method, 1);
        }
        let written = lanes
            .ledger?
            .operation(era, measure::method_label(method), &client)?;
        Some(async { drop(tokio::time::timeout(DURABLE_WAIT, written).await) })
    }
}
