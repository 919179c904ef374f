//! Asks the system what this process has used.

use std::time::Duration;

/// On Linux, mimalloc only estimates this. Pages of the program's file are shared and left out.
#[cfg(target_os = "linux")]
pub(super) fn resident() -> u64 {
    use std::fs::File;
    use std::os::unix::fs::FileExt;
    use std::sync::OnceLock;

    static STATM: OnceLock<Option<File>> = OnceLock::new();
    let read = |file: &File| {
        let mut line = [0; 160];
        let length = file.read_at(&mut line, 0).ok()?;
        let mut pages = str::from_utf8(&line[..length]).ok()?.split(' ').skip(1);
        let resident: u64 = pages.next()?.parse().ok()?;
        let shared: u64 = pages.next()?.parse().ok()?;
        Some(resident.saturating_sub(shared) * rustix::param::page_size() as u64)
    };
    let statm = STATM.get_or_init(|| File::open("/proc/self/statm").ok());
    let bytes = statm.as_ref().and_then(read);
    bytes.unwrap_or_else(|| process_info().1)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn resident() -> u64 {
    process_info().1
}

/// On Linux, mimalloc would open a file for each reading, and most jobs are shorter than its unit.
#[cfg(target_os = "linux")]
pub(super) fn cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    time.try_into().unwrap_or_default()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn cpu_time() -> Duration {
    process_info().0
}

/// The CPU time and the resident bytes. mimalloc asks each system in its own way.
#[expect(unsafe_code, reason = "mimalloc has no safe wrapper for this")]
fn process_info() -> (Duration, u64) {
    let [mut user_ms, mut system_ms, mut resident] = [0; 3];
    let unwanted = std::ptr::null_mut();
    // SAFETY: it writes through each pointer that is not null, and keeps none.
    unsafe {
        mimalloc::sys::mi_process_info(
            unwanted,
            &mut user_ms,
            &mut system_ms,
            &mut resident,
            unwanted,
            unwanted,
            unwanted,
            unwanted,
        );
    }
    let cpu = Duration::from_millis((user_ms + system_ms) as u64);
    (cpu, resident as u64)
}
