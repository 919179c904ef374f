//! What the server and a worker say to each other, on the worker's standard input and output.
//!
//! A frame is a length of four bytes and that many bytes. A request is a frame of JSON, followed by
//! the bytes of the archives that the worker lacks. Replies are frames of postcard, which copies a
//! page of text as it is.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::limits::{JobLimits, Resource};
use crate::HelmError;
use crate::paging::Pager;
use crate::repository::Unmet;

pub(super) const LENGTH_BYTES: usize = size_of::<u32>();

#[derive(Serialize, Deserialize)]
pub(super) struct Request<'a, J, C> {
    pub(super) name: &'a str,
    pub(super) job: J,
    pub(super) charts: C,
    /// The digest and the length of each archive that follows.
    pub(super) archives: Vec<(&'a str, usize)>,
    pub(super) pager: Pager,
    pub(super) limits: JobLimits,
    /// Above this size after the job, the worker gives freed memory back to the system.
    pub(super) retained: u64,
    pub(super) max_reply: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply<T> {
    /// Sent while a job runs, with its CPU time. Failing to send it tells a worker that the server
    /// is gone, on every system.
    Heartbeat(Duration),
    Done {
        outcome: Result<Outcome<T>, HelmError>,
        cpu: Duration,
        resident: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Outcome<T> {
    Finished(Finished<T>),
    /// The job did not run. The server is to resolve these charts, and ask again.
    Unmet(Unmet),
}

/// A job's output, and which chart it was about.
#[derive(Serialize, Deserialize)]
pub(crate) struct Finished<T> {
    pub(crate) output: T,
    /// Those of the job's last chart.
    pub(crate) chart_name: String,
    pub(crate) chart_version: String,
}

/// Fills in the length of a frame that was written after [`LENGTH_BYTES`] spare bytes.
pub(super) fn seal(mut frame: Vec<u8>) -> Option<Vec<u8>> {
    let length = u32::try_from(frame.len() - LENGTH_BYTES).ok()?;
    frame[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    Some(frame)
}

impl Resource {
    /// How a worker that went past this limit exits.
    pub(super) fn exit_code(self) -> i32 {
        match self {
            Self::Memory => 71,
            Self::Cpu => 72,
        }
    }
}
