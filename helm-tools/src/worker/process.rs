//! The server's handle on one worker. Dropping it kills the worker, which is how a call is cancelled.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::ARGUMENT;
use super::limits::Resource;
use super::pool::WorkerStats;
use super::wire::{Outcome, Reply};
use crate::HelmError;
use crate::repository::Archive;

/// The local time zone, which templates see, and what Windows needs to start a program.
const INHERITED_VARIABLES: [&str; 3] = ["TZ", "TZDIR", "SystemRoot"];
#[cfg(target_os = "linux")]
const PIPE_BYTES: usize = 256 << 10;

/// Why a worker ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exit {
    Cancelled,
    Memory,
    Cpu,
    Crashed,
    Stalled,
    Grown,
}

impl Exit {
    /// In the order of the variants.
    pub(super) const LABELS: [&str; 6] =
        ["cancelled", "memory", "cpu", "crashed", "stalled", "grown"];
}

pub(super) enum Failure {
    Exceeded(Resource),
    Other(HelmError),
}

pub(super) struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// The digests of the archives that it has unpacked.
    archives: HashSet<String>,
    /// Its size after its latest job.
    pub(super) resident: u64,
    /// What its latest job has used.
    pub(super) cpu: Duration,
    /// How it is counted when it is dropped.
    pub(super) exit: Exit,
    stats: Arc<WorkerStats>,
}

impl Process {
    pub(super) fn start(program: &Path, stats: &Arc<WorkerStats>) -> io::Result<Self> {
        let inherited = INHERITED_VARIABLES.map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(program);
        command
            .arg(ARGUMENT)
            .env_clear()
            .envs(inherited.into_iter().flatten())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        // In a group of its own, it is spared a terminal's Ctrl-C, so calls can end in a shutdown.
        #[cfg(unix)]
        command.arg0("helm-tools").process_group(0);
        // CREATE_NO_WINDOW does the same, by giving it a hidden console of its own.
        #[cfg(windows)]
        command.creation_flags(0x0800_0000);
        let mut child = command.spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        // The default of 64 KiB would make the two sides take turns over an archive or a full page.
        #[cfg(target_os = "linux")]
        {
            let _ = rustix::pipe::fcntl_setpipe_size(&input, PIPE_BYTES);
            let _ = rustix::pipe::fcntl_setpipe_size(&output, PIPE_BYTES);
        }
        stats.processes.fetch_add(1, Relaxed);
        Ok(Self {
            child,
            input,
            output: BufReader::new(output),
            archives: HashSet::new(),
            resident: 0,
            cpu: Duration::ZERO,
            exit: Exit::Cancelled,
            stats: Arc::clone(stats),
        })
    }

    pub(super) fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub(super) fn holds(&self, archive: &Archive) -> bool {
        self.archives.contains(&archive.digest)
    }

    /// An idle worker may have been killed from outside.
    pub(super) fn is_alive(&mut self) -> bool {
        let is_alive = matches!(self.child.try_wait(), Ok(None));
        if !is_alive {
            self.exit = Exit::Crashed;
        }
        is_alive
    }

    /// Sends a request and its archives, and waits for the reply. After a failure it is of no use.
    pub(super) async fn run<T: DeserializeOwned>(
        &mut self,
        request: Vec<u8>,
        archives: &[&Archive],
    ) -> Result<Result<Outcome<T>, HelmError>, Failure> {
        self.cpu = Duration::ZERO;
        if let Ok(outcome) = self.exchange(request, archives).await {
            return Ok(outcome);
        }
        // It has normally ended already, and then this leaves its exit status as it is.
        let _ = self.child.start_kill();
        let status = self.child.wait().await;
        let code = status.as_ref().ok().and_then(|status| status.code());
        for (resource, exit) in [(Resource::Memory, Exit::Memory), (Resource::Cpu, Exit::Cpu)] {
            if code == Some(resource.exit_code()) {
                self.exit = exit;
                return Err(Failure::Exceeded(resource));
            }
        }
        self.exit = Exit::Crashed;
        let how = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        Err(Failure::Other(HelmError::crashed(how)))
    }

    async fn exchange<T: DeserializeOwned>(
        &mut self,
        request: Vec<u8>,
        archives: &[&Archive],
    ) -> io::Result<Result<Outcome<T>, HelmError>> {
        self.input.write_all(&request).await?;
        drop(request);
        for archive in archives {
            self.input.write_all(&archive.bytes).await?;
            self.archives.insert(archive.digest.clone());
            self.stats.cache.entries.fetch_add(1, Relaxed);
        }
        self.input.flush().await?;
        loop {
            let mut frame = vec![0; self.output.read_u32_le().await? as usize];
            self.output.read_exact(&mut frame).await?;
            match postcard::from_bytes(&frame).map_err(io::Error::other)? {
                Reply::Heartbeat(cpu) => self.note_cpu(cpu),
                Reply::Done {
                    outcome,
                    cpu,
                    resident,
                } => {
                    self.note_cpu(cpu);
                    self.stats.cache.bytes.fetch_add(resident, Relaxed);
                    self.stats.cache.bytes.fetch_sub(self.resident, Relaxed);
                    self.resident = resident;
                    return Ok(outcome);
                }
            }
        }
    }

    fn note_cpu(&mut self, cpu: Duration) {
        let added = cpu.saturating_sub(self.cpu).as_nanos() as u64;
        self.stats.cpu_nanos.fetch_add(added, Relaxed);
        self.cpu = cpu;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let stats = &self.stats;
        stats.processes.fetch_sub(1, Relaxed);
        stats.exits[self.exit as usize].fetch_add(1, Relaxed);
        stats.cache.bytes.fetch_sub(self.resident, Relaxed);
        stats
            .cache
            .entries
            .fetch_sub(self.archives.len() as u64, Relaxed);
    }
}
