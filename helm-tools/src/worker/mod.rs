//! The process boundary. All work whose cost a chart or its values choose is a [`Job`], which runs
//! in a worker: this program started again, under a ceiling of memory and CPU.

mod ceiling;
mod child;
mod executable;
mod limits;
mod pool;
mod process;
mod usage;
mod wire;

use std::sync::Arc;

use helm_render::chart::Chart;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::Span;

pub use self::ceiling::Allocator;
pub(crate) use self::ceiling::{cpu_used, limit_this_process, return_freed_memory_above};
pub(crate) use self::child::{ARGUMENT, Registration, serve};
pub(crate) use self::limits::{LimitFlags, MemoryPlan};
pub(crate) use self::pool::{WorkerStats, Workers};
pub(crate) use self::wire::Outcome;
use crate::HelmError;
use crate::paging::Pager;

/// Work for a worker. The job itself crosses as JSON. Name each in a [`register!`].
pub(crate) trait Job: Registered + Serialize + DeserializeOwned + Sync {
    /// Crosses in a format without field names, so it may not flatten or skip fields. JSON for a
    /// caller goes in a [`Page`](crate::paging::Page).
    type Output: Serialize + DeserializeOwned;

    /// One worker is kept from jobs that render, so that slow ones do not hold up reading.
    const RENDERS: bool = true;

    /// Runs in the worker.
    fn run(self, input: &Input) -> Result<Self::Output, HelmError>;

    /// A span around the job. Like the next method, it is called in the server, inside the
    /// operation's span.
    fn span(&self) -> Span {
        Span::none()
    }

    /// Records attributes of the output on the operation's span.
    fn record_output(_: &Self::Output) {}
}

/// Implemented by [`register!`], so that a job which workers do not know does not compile.
pub(crate) trait Registered {
    const NAME: &'static str;
}

/// Makes a [`Job`] known to workers, under a name that spans show.
macro_rules! register {
    ($job:ty, $name:literal) => {
        impl $crate::worker::Registered for $job {
            const NAME: &'static str = $name;
        }
        inventory::submit!($crate::worker::Registration::of::<$job>());
    };
}
pub(crate) use register;

/// What a job works on.
pub(crate) struct Input {
    /// In the order in which they were given to [`Workers::run`].
    pub(crate) charts: Vec<OpenChart>,
    pub(crate) pager: Pager,
}

impl Input {
    /// The chart of a job that has one.
    pub(crate) fn chart(&self) -> &OpenChart {
        &self.charts[0]
    }
}

pub(crate) struct OpenChart {
    pub(crate) chart: Arc<Chart>,
    /// As the repository lists it, so that `chart_version` selects the same chart again.
    pub(crate) version: String,
}

impl OpenChart {
    pub(crate) fn name(&self) -> &str {
        &self.chart.metadata().name
    }
}
