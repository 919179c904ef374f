//! Adds the repository's notes, such as the age of a cached answer, to a finished page.

use serde_json::value::RawValue;

use super::{Page, Pager, clip};
use crate::text::one_line;

/// The bytes that a note takes besides its text, in either form.
const OVERHEAD: usize = 16;

pub(crate) struct Notes(Vec<String>);

impl Pager {
    /// Shortens `notes` to a part of a page, and gives a pager that leaves room for them.
    pub(crate) fn beside(mut self, mut notes: Vec<String>) -> (Self, Notes) {
        let mut room = self.limit / 4;
        notes.retain_mut(|note| {
            if room < 2 * OVERHEAD {
                return false;
            }
            *note = one_line(note);
            clip(note, room - OVERHEAD);
            let size = (super::json::size(note) + OVERHEAD).min(room);
            room -= size;
            self.limit -= size;
            true
        });
        (self, Notes(notes))
    }
}

impl Notes {
    /// A comment line for each, after a line break.
    pub(crate) fn lines(&self) -> String {
        self.0
            .iter()
            .flat_map(|note| ["\n# Note: ", note])
            .collect()
    }
}

/// A tool's result.
pub(crate) trait WithNotes: Sized {
    fn with_notes(self, notes: &Notes) -> Self {
        if notes.0.is_empty() {
            self
        } else {
            self.add_notes(notes)
        }
    }

    fn add_notes(self, notes: &Notes) -> Self;
}

/// They come first, because the last line says how to get the next page.
impl WithNotes for String {
    fn add_notes(self, notes: &Notes) -> Self {
        format!("{}\n{self}", notes.lines().trim_start())
    }
}

/// Blocks of text.
impl WithNotes for Vec<String> {
    fn add_notes(mut self, notes: &Notes) -> Self {
        if let Some(first) = self.first_mut() {
            *first = std::mem::take(first).add_notes(notes);
        }
        self
    }
}

impl<T> WithNotes for Page<T> {
    fn add_notes(self, notes: &Notes) -> Self {
        let fields = self.text().strip_prefix('{').unwrap_or_default();
        let json = format!(r#"{{"notes":{},{fields}"#, serde_json::json!(notes.0));
        RawValue::from_string(json).map_or(self, |json| Self::of(&json))
    }
}

/// A result, and something for telemetry.
impl<T: WithNotes, U> WithNotes for (T, U) {
    fn add_notes(self, notes: &Notes) -> Self {
        (self.0.add_notes(notes), self.1)
    }
}
