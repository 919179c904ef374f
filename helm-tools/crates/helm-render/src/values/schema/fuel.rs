//! Bounds the work of a validation. References let a small schema ask for exponential time or for
//! any depth of stack, and the validator has no limits of its own.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use jsonschema::{Keyword, ValidationError};
use serde_json::Value as Json;

/// The keyword that is added to each subschema whose work has no small bound. Its value is the cost
/// of a visit, to which the size of the visited value is added.
pub(super) const KEYWORD: &str = "x-visit-cost";

pub(super) const BYTES_PER_STEP: u64 = 64;
const MAX_DECIDING_COST: u64 = 50_000_000;
/// Explaining keeps every error, so memory bounds it long before time does.
const MAX_EXPLAINING_COST: u64 = 500_000;
/// Address space only: pages that are never reached take no memory.
const STACK_BYTES: usize = 256 << 20;
/// Enough for the longest run of bare references, which no visit interrupts.
const STACK_RESERVE_BYTES: usize = 128 << 20;

thread_local! {
    static FUEL: Cell<u64> = const { Cell::new(u64::MAX) };
}

/// What the schemas of one release may still spend.
pub(super) struct Allowance {
    deciding: Cell<u64>,
    explaining: Cell<u64>,
}

impl Default for Allowance {
    fn default() -> Self {
        Self {
            deciding: MAX_DECIDING_COST.into(),
            explaining: MAX_EXPLAINING_COST.into(),
        }
    }
}

impl Allowance {
    pub(super) fn to_decide<T>(&self, work: impl FnOnce() -> T) -> Result<T, String> {
        spend(&self.deciding, work)
            .ok_or_else(|| format!("checking it exceeds the limit of {MAX_DECIDING_COST} steps"))
    }

    pub(super) fn to_explain<T>(&self, work: impl FnOnce() -> T) -> Result<T, String> {
        spend(&self.explaining, work).ok_or_else(|| {
            format!("the values break it, and saying where exceeds the limit of {MAX_EXPLAINING_COST} steps")
        })
    }
}

pub(super) fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES, STACK_BYTES, work)
}

struct Exhausted;

fn spend<T>(account: &Cell<u64>, work: impl FnOnce() -> T) -> Option<T> {
    FUEL.set(account.get());
    let outcome = with_deep_stack(|| panic::catch_unwind(AssertUnwindSafe(work)));
    account.set(FUEL.replace(u64::MAX));
    match outcome {
        Ok(result) => Some(result),
        Err(reason) if reason.is::<Exhausted>() => None,
        Err(reason) => panic::resume_unwind(reason),
    }
}

/// The compiled form of [`KEYWORD`].
pub(super) struct Visit(pub(super) u64);

impl<'i> Keyword<'i> for Visit {
    fn validate(&self, instance: &'i Json) -> Result<(), ValidationError<'i>> {
        self.is_valid(instance);
        Ok(())
    }

    fn is_valid(&self, instance: &'i Json) -> bool {
        burn(self.0 + extent(instance));
        true
    }
}

/// What a pass over a value costs. Only `uniqueItems` looks inside items without a visit.
fn extent(value: &Json) -> u64 {
    match value {
        Json::String(text) => text.len() as u64 / BYTES_PER_STEP,
        Json::Object(entries) => entries.len() as u64,
        Json::Array(items) => items.iter().map(deep_extent).sum(),
        _ => 0,
    }
}

fn deep_extent(value: &Json) -> u64 {
    match value {
        Json::Object(entries) => 1 + entries.values().map(deep_extent).sum::<u64>(),
        other => 1 + extent(other),
    }
}

/// Charges the running validation, and ends it if that was too much.
pub(super) fn burn(cost: u64) {
    FUEL.set(FUEL.get().saturating_sub(cost));
    if FUEL.get() == 0 || stacker::remaining_stack().is_some_and(|left| left < STACK_RESERVE_BYTES)
    {
        // Unwinding is the only way out of the validator. It prints nothing.
        panic::resume_unwind(Box::new(Exhausted));
    }
}
