//! Ends this process when its job goes past a limit.
//!
//! Memory is what the system says is resident, so stacks, C libraries and fragmentation count. The
//! allocator checks it every few MiB and before each large allocation. A watchdog thread checks it
//! too, for code that does not allocate, and checks the CPU time.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Thread};
use std::time::Duration;

use mimalloc::MiMalloc;
use parking_lot::Mutex;

use super::limits::{JobLimits, Resource};
use super::usage::{cpu_time, resident};

const BYTES_BETWEEN_CHECKS: usize = 4 << 20;
const TICK: Duration = Duration::from_millis(10);

/// The resident bytes at which the job ends; 0 while no job runs, as always in the server.
static MAX_RESIDENT: AtomicU64 = AtomicU64::new(0);
/// The resident bytes above which the server keeps no freed memory; 0 in other processes.
static MAX_SPARE: AtomicU64 = AtomicU64::new(0);
/// The process's CPU time when the job began, and what the job may use.
static CPU: Mutex<Option<(Duration, Duration)>> = Mutex::new(None);
/// Ends the process.
static STOP: OnceLock<Box<dyn Fn(Resource) + Send + Sync>> = OnceLock::new();

thread_local! {
    static UNCHECKED_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// The program's global allocator, on which the memory limit of a job rests.
pub struct Allocator;

// SAFETY: each method passes its arguments to mimalloc unchanged, and `count` does not unwind.
#[expect(unsafe_code, reason = "GlobalAlloc is an unsafe trait")]
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size());
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size());
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(new_size);
        unsafe { MiMalloc.realloc(block, layout, new_size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[inline]
fn count(bytes: usize) {
    // A layout's size is at most isize::MAX, so this cannot overflow.
    let unchecked = UNCHECKED_BYTES.get() + bytes;
    if unchecked < BYTES_BETWEEN_CHECKS {
        UNCHECKED_BYTES.set(unchecked);
    } else {
        UNCHECKED_BYTES.set(0);
        check_memory(bytes as u64);
    }
}

#[cold]
fn check_memory(wanted: u64) {
    let spare = MAX_SPARE.load(Relaxed);
    if spare > 0 {
        set_purge_delay(resident().saturating_add(wanted) > spare);
    }
    let max = MAX_RESIDENT.load(Relaxed);
    if max > 0 && (wanted > max || resident_aiming_for(max - wanted) + wanted > max) {
        stop(Resource::Memory);
    }
}

fn stop(resource: Resource) {
    if let Some(stop) = STOP.get() {
        stop(resource);
    }
}

/// Above `bytes`, makes this process's resident size follow its live bytes, which are what the
/// server's budgets count. Otherwise a burst of large messages leaves it at more than twice that.
/// Below, freed memory is kept for the next call, which spares that its page faults.
pub(crate) fn return_freed_memory_above(bytes: u64) {
    MAX_SPARE.store(bytes, Relaxed);
}

fn set_purge_delay(is_large: bool) {
    let option = mimalloc::sys::mi_option_purge_delay;
    let milliseconds = if is_large { 0 } else { 1000 };
    if mimalloc::option_get(option) != milliseconds {
        // With no delay, mimalloc would never come back to what is already waiting.
        mimalloc::collect(true);
        mimalloc::option_set(option, milliseconds);
    }
}

/// The resident bytes. If they are above `aim`, freed memory is first given back to the system.
pub(super) fn resident_aiming_for(aim: u64) -> u64 {
    let bytes = resident();
    if bytes <= aim {
        return bytes;
    }
    mimalloc::collect(true);
    resident()
}

pub(crate) struct Watchdog(Thread);

impl Watchdog {
    /// `stop` must end the process. While a job runs, `tick` is told its CPU time now and then.
    pub(super) fn start(
        stop: impl Fn(Resource) + Send + Sync + 'static,
        tick: impl Fn(Duration) + Send + 'static,
    ) -> std::io::Result<Self> {
        STOP.get_or_init(|| Box::new(stop));
        let watch = move || {
            loop {
                thread::sleep(TICK);
                if !check(&tick) {
                    thread::park();
                }
            }
        };
        let handle = thread::Builder::new()
            .name("watchdog".into())
            .spawn(watch)?;
        Ok(Self(handle.thread().clone()))
    }

    /// The limits apply on top of what the process holds and has used so far.
    pub(crate) fn begin(&self, limits: JobLimits) {
        MAX_RESIDENT.store(resident().saturating_add(limits.memory), Relaxed);
        *CPU.lock() = Some((cpu_time(), limits.cpu));
        self.0.unpark();
    }

    /// Returns the job's CPU time. No tick follows.
    pub(crate) fn end(&self) -> Duration {
        let job = CPU.lock().take();
        MAX_RESIDENT.store(0, Relaxed);
        job.map_or(Duration::ZERO, |(began, _)| cpu_since(began))
    }
}

/// The share of its CPU time that the running job has used, for work that can stop early.
pub(crate) fn cpu_used() -> f64 {
    let job = *CPU.lock();
    job.map_or(0.0, |(began, allowed)| {
        cpu_since(began).div_duration_f64(allowed)
    })
}

fn cpu_since(began: Duration) -> Duration {
    cpu_time().saturating_sub(began)
}

/// Says whether a job is running. The lock is held throughout, so no finished job is stopped.
fn check(tick: impl Fn(Duration)) -> bool {
    let job = CPU.lock();
    let Some((began, allowed)) = *job else {
        return false;
    };
    let used = cpu_since(began);
    tick(used);
    if used > allowed {
        stop(Resource::Cpu);
    }
    check_memory(0);
    true
}

/// Makes the rest of a one-shot command a job, with a worker's limits and messages.
pub(crate) fn limit_this_process(limits: JobLimits) -> std::io::Result<Watchdog> {
    let stop = move |resource| {
        eprintln!("error: {}", limits.exceeded(resource));
        std::process::exit(1);
    };
    let watchdog = Watchdog::start(stop, |_| {})?;
    watchdog.begin(limits);
    Ok(watchdog)
}
