//! How an application sets up its server's telemetry and ledger.

use std::error::Error;
use std::sync::Arc;

use super::{BuildError, Server, ServerBuilder};
use crate::State;
use crate::handler::States;
use crate::lanes::{Lanes, LedgerOptions};
use crate::telemetry::{Meter, Telemetry, TelemetryOptions};

type Failure = Box<dyn Error + Send + Sync>;

/// Makes a state once the meter exists, and adds it.
pub(super) type MakeState = Box<dyn FnOnce(&Meter, &mut States) -> Result<(), Failure> + Send>;

impl ServerBuilder {
    /// Sets the service's name, a Prometheus endpoint, or providers of your own.
    pub fn telemetry(mut self, options: TelemetryOptions) -> Self {
        self.telemetry = options;
        self
    }

    /// Keeps a lane ledger, as `-ledger` does.
    pub fn ledger(mut self, options: LedgerOptions) -> Self {
        self.ledger = Some(options);
        self
    }

    /// Like [`state`](Self::state), for a state with metrics of its own. Instruments made on the
    /// meter go wherever the server's do.
    ///
    /// ```
    /// use mcp_runtime::opentelemetry::metrics::Counter;
    ///
    /// #[derive(mcp_runtime::State)]
    /// struct Orders(Counter<u64>);
    ///
    /// let builder = mcp_runtime::server!()
    ///     .metered_state(|meter| Ok(Orders(meter.u64_counter("shop.orders").build())));
    /// ```
    pub fn metered_state<S: State>(
        mut self,
        make: impl FnOnce(&Meter) -> Result<S, Failure> + Send + 'static,
    ) -> Self {
        self.metered_states.push(Box::new(|meter, states| {
            make(meter).map(|state| states.insert(Arc::new(state)))
        }));
        self
    }

    /// Starts the exporters and the ledger, and adds what depends on them.
    pub(super) fn start_observing(&mut self) -> Result<(Telemetry, Lanes), BuildError> {
        let telemetry = std::mem::take(&mut self.telemetry).start(&self.name, &self.version);
        let telemetry = telemetry.map_err(|error| BuildError::Start(error.into()))?;
        for make in self.metered_states.drain(..) {
            make(&telemetry.meter(), &mut self.states).map_err(BuildError::Start)?;
        }
        let lanes = Lanes::start(self.ledger.as_ref(), &telemetry);
        let lanes = lanes.map_err(|error| BuildError::Start(error.into()))?;
        if let Some(tool) = lanes.status_tool() {
            self.handlers.extend(tool);
        }
        Ok((telemetry, lanes))
    }
}

impl Server {
    /// Where Prometheus metrics are served, if they are.
    pub fn metrics_address(&self) -> Option<std::net::SocketAddr> {
        self.0.telemetry.metrics_address()
    }

    /// The lane counters and the ledger, to record OAuth registrations or read the report.
    pub fn lanes(&self) -> Lanes {
        self.0.lanes.clone()
    }
}
