//! Counts the bytes that this thread's values take and give back.
//!
//! Values count themselves, so no function can forget to charge for what it builds.

use std::cell::Cell;

thread_local! {
    static TAKEN: Cell<u64> = const { Cell::new(0) };
    static RETURNED: Cell<u64> = const { Cell::new(0) };
}

/// The thread's totals at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) taken: u64,
    pub(crate) returned: u64,
}

#[inline]
pub(crate) fn read() -> Reading {
    Reading {
        taken: TAKEN.get(),
        returned: RETURNED.get(),
    }
}

/// Bytes that stay counted until this is dropped.
#[derive(Debug, Default)]
pub(crate) struct Held(usize);

impl Held {
    #[inline]
    pub(crate) fn new(bytes: usize) -> Self {
        TAKEN.set(TAKEN.get() + bytes as u64);
        Self(bytes)
    }

    #[inline]
    pub(crate) fn grow(&mut self, bytes: usize) {
        TAKEN.set(TAKEN.get() + bytes as u64);
        self.0 += bytes;
    }

    /// Grows to `bytes`, unless it is that large already.
    #[inline]
    pub(crate) fn grow_to(&mut self, bytes: usize) {
        if bytes > self.0 {
            self.grow(bytes - self.0);
        }
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        RETURNED.set(RETURNED.get() + self.0 as u64);
    }
}

/// Runs one level of a recursion, on a new stack segment if this one is nearly full.
#[inline]
pub(crate) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, work)
}
