// Calls run concurrently and share their state, so what changes sits behind a lock or an atomic.

use std::sync::atomic::{AtomicU64, Ordering};

use mcp_runtime::{State, mcp_tool};

#[derive(State)]
struct Tickets(AtomicU64);

/// Hands out the next ticket.
#[mcp_tool]
async fn next_ticket(tickets: &mut Tickets) -> u64 {
    tickets.0.fetch_add(1, Ordering::Relaxed)
}

fn main() {}
