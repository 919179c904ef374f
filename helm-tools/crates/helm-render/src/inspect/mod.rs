//! Answers about a chart that Helm does not give: where a value is, whether given values are
//! right, and what an upgrade changes.

mod browse;
mod comments;
mod diff;
mod nearest;
mod outline;
mod place;
mod schema;
mod validate;

pub use browse::{BrowseError, Query, browse};
pub use diff::{Area, Change, ChangeKind, Comparison, compare};
pub use validate::{Finding, Validation, validate};

/// `text` on one line, cut to `limit` characters.
fn excerpt(text: &str, limit: usize) -> String {
    let mut chars = text
        .trim()
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c });
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.push_str("...");
    }
    line
}
