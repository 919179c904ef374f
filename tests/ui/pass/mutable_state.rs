use std::sync::atomic::{AtomicU64, Ordering};

use mcp_runtime::{State, mcp_tool};

#[derive(State)]
struct Tickets(AtomicU64);

/// Hands out the next ticket.
#[mcp_tool]
async fn next_ticket(tickets: &Tickets) -> u64 {
    tickets.0.fetch_add(1, Ordering::Relaxed)
}
