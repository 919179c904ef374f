//! The flags that limit memory and CPU, and how the memory is divided.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::HelmError;
use crate::memory::MachineMemory;

const MIB: u64 = 1 << 20;
const SMALLEST_JOB: u64 = 16 * MIB;
/// Below this a worker would have to repeat many ordinary jobs with the full allowance.
const SMALLEST_ALLOWANCE: u64 = 48 * MIB;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Limits", about = None, long_about = None)]
pub(crate) struct LimitFlags {
    /// Memory for the server and its workers together, such as 1GiB [default: the cgroup's limit, or half the RAM]
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| size(text, 128))]
    memory_limit: Option<u64>,

    /// Memory that the work on a chart may take in one call; at most half of -memory-limit
    #[arg(long, value_name = "SIZE", default_value = "512MiB", value_parser = |text: &str| size(text, 16))]
    job_memory: u64,

    /// CPU time that the work on a chart may take in one call
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = cpu_time)]
    job_cpu: Duration,
}

fn size(text: &str, least_mib: u64) -> Result<u64, String> {
    let bytes = text.parse().ok().map(|ByteSize(bytes)| bytes);
    bytes
        .filter(|bytes| *bytes >= least_mib * MIB)
        .ok_or_else(|| format!("give a size such as 512MiB or 2GiB, from {least_mib}MiB up"))
}

fn cpu_time(text: &str) -> Result<Duration, String> {
    let time = mcp_runtime::parse_duration(text).ok();
    time.filter(|time| !time.is_zero())
        .ok_or_else(|| "give a duration above zero, such as 30s".to_owned())
}

impl LimitFlags {
    /// For a one-shot command, which shares its memory with no other job.
    pub(crate) fn job_limits(&self) -> JobLimits {
        self.job_limits_within(self.memory_limit.unwrap_or(u64::MAX))
    }

    fn job_limits_within(&self, total: u64) -> JobLimits {
        let shared = Shares::of(total).jobs;
        let largest = (total / 2).min(shared - SMALLEST_JOB);
        JobLimits {
            memory: self.job_memory.min(largest),
            cpu: self.job_cpu,
            raise_total: self.job_memory >= largest,
            raise_job: self.job_memory <= largest,
        }
    }

    /// Divides the memory, and logs how if this is a server.
    pub(crate) fn plan(&self, is_server: bool) -> MemoryPlan {
        let machine = match self.memory_limit {
            Some(_) => MachineMemory::default(),
            None => MachineMemory::detect(),
        };
        let given = self.memory_limit.map(|bytes| (bytes, "flag"));
        let (total, source) = given.unwrap_or_else(|| machine.limit());
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        let plan = MemoryPlan::new(total, self.job_limits_within(total), cores);
        if is_server {
            tracing::info!(
                memory_bytes = total,
                memory_source = source,
                detection_error = machine.error,
                workers = plan.workers,
                job_memory_bytes = plan.job.memory,
                "memory limit"
            );
        }
        plan
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct JobLimits {
    pub(super) memory: u64,
    pub(super) cpu: Duration,
    /// Which flags hold `memory` down.
    raise_total: bool,
    raise_job: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Resource {
    Memory,
    Cpu,
}

impl JobLimits {
    pub(super) fn exceeded(self, resource: Resource) -> HelmError {
        let flags = match (self.raise_job, self.raise_total) {
            (true, true) => "-job-memory and -memory-limit",
            (true, false) => "-job-memory",
            (false, _) => "-memory-limit",
        };
        HelmError::RenderLimit(match resource {
            Resource::Memory => format!(
                "the work on this chart exceeded the memory limit of {} MiB; look for a value or \
                 output that keeps growing, or raise {flags}",
                self.memory / MIB
            ),
            Resource::Cpu => format!(
                "the work on this chart exceeded the CPU limit of {:?}; look for a runaway loop, \
                 or raise -job-cpu",
                self.cpu
            ),
        })
    }

    /// These limits with less memory, after `used` of the CPU time is gone.
    pub(super) fn reduced(self, memory: u64, used: Duration) -> Self {
        Self {
            memory,
            cpu: self.cpu.saturating_sub(used),
            ..self
        }
    }
}

struct Shares {
    messages: u64,
    repositories: u64,
    retained: u64,
    jobs: u64,
}

impl Shares {
    fn of(total: u64) -> Self {
        // The largest message needs this much.
        let messages = (total / 32).clamp(32 * MIB, 256 * MIB);
        // The largest archive needs 128 MiB.
        let repositories = (total / 16 * 3).max((total / 4).min(128 * MIB));
        let retained = (total / 16).min(512 * MIB);
        // Under attack the server holds about 150 MiB that no budget counts.
        let code_and_connections = (total / 16 * 5 - repositories).max(24 * MIB);
        let jobs = total.saturating_sub(messages + repositories + retained + code_and_connections);
        Self {
            messages,
            repositories,
            retained,
            jobs: jobs.max(2 * SMALLEST_JOB),
        }
    }
}

/// How `-memory-limit` is divided.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MemoryPlan {
    /// For requests and replies on their way.
    pub(crate) messages: u64,
    /// For indexes, archives and downloads.
    pub(crate) repositories: u64,
    /// Up to this size the server keeps the memory that it has freed.
    pub(crate) spare: u64,
    pub(crate) workers: usize,
    pub(super) job: JobLimits,
    /// How many jobs at once may have all of `job.memory`.
    pub(super) full_allowances: usize,
    /// What each other job gets at its first attempt.
    pub(super) small_allowance: u64,
    /// What the workers together may hold between jobs, mostly parsed charts.
    pub(super) retained: u64,
}

impl MemoryPlan {
    fn new(total: u64, job: JobLimits, cores: usize) -> Self {
        // One for each core renders, and one more reads.
        let wanted = cores.max(2) as u64 + 1;
        let shares = Shares::of(total);
        let full = ((total / 2).min(shares.jobs - SMALLEST_JOB) / job.memory).clamp(1, wanted);
        let rest = shares.jobs - full * job.memory;
        let workers = wanted.min(full + (rest / SMALLEST_ALLOWANCE).max(1));
        Self {
            messages: shares.messages,
            repositories: shares.repositories,
            spare: (total / 16).min(64 * MIB),
            workers: workers as usize,
            job,
            full_allowances: full as usize,
            small_allowance: (rest / (workers - full).max(1)).min(job.memory),
            retained: shares.retained,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn plan(total_mib: u64, job_mib: u64, cores: usize) -> MemoryPlan {
        let flags = LimitFlags {
            memory_limit: None,
            job_memory: job_mib * MIB,
            job_cpu: Duration::from_secs(5),
        };
        let total = total_mib * MIB;
        MemoryPlan::new(total, flags.job_limits_within(total), cores)
    }

    #[test]
    fn a_gibibyte_has_room_for_one_whole_job() {
        let plan = plan(1024, 512, 8);
        assert_eq!(plan.job.memory, 512 * MIB);
        assert_eq!((plan.workers, plan.full_allowances), (3, 1));
        assert_eq!(plan.small_allowance, 48 * MIB);
    }

    #[test]
    fn the_message_names_the_flags_that_would_help() {
        let message = |total| plan(total, 512, 2).job.exceeded(Resource::Memory);
        for (total, ending) in [
            (512, "raise -memory-limit"),
            (1024, "raise -job-memory and -memory-limit"),
            (4096, "raise -job-memory"),
        ] {
            assert!(message(total).to_string().ends_with(ending), "{total}");
        }
    }

    #[test]
    fn sizes_are_read_as_people_and_kubernetes_write_them() {
        for text in ["1GiB", "1Gi", "1024 MiB", "1073741824"] {
            assert_eq!(size(text, 128), Ok(1 << 30), "{text}");
        }
        for text in ["", "512", "lots", "-1GiB"] {
            assert!(size(text, 128).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_parts_stay_within_the_whole(total in prop_oneof![128..1024u64, 1024..65536u64], job in 16..8192u64, cores in 1..128usize) {
            let plan = plan(total, job, cores);
            let small_jobs = (plan.workers - plan.full_allowances) as u64;
            let jobs = plan.full_allowances as u64 * plan.job.memory + small_jobs * plan.small_allowance;
            let parts = jobs + plan.retained + plan.repositories + plan.messages;
            assert!(plan.workers >= 2 && parts <= total * MIB / 16 * 15, "{plan:?}");
        }
    }
}
