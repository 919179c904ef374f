//! Small helpers for the text of results and reports.

/// A chart's text must not reach a terminal as control sequences, or a reader as a line of its own.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Such as "1 error" or "2 errors".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
