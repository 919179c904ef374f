//! Pages of text, each but the last with a line that says how to go on.

use super::{Pager, bad_offset};
use crate::HelmError;

/// How the last line of a page goes on, after saying that there is more.
const CONTINUATION: &str = ": call again with offset=";

/// An offset into documents is the document's number times this, plus a line within it.
pub(super) const DOCUMENT_STRIDE: usize = 100_000_000;

/// What the last line of a page says besides the offset.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footer<'a> {
    /// Empty for a result that is about no one version.
    pub(crate) version: &'a str,
    /// How to ask for less.
    pub(crate) advice: &'a str,
}

impl Footer<'_> {
    fn line(self, offset: usize, mid_line: bool) -> String {
        let (newline, more) = if mid_line {
            ("\n", "The line above goes on")
        } else {
            ("", "More follows")
        };
        let version = if self.version.is_empty() {
            String::new()
        } else {
            format!(" chart_version={}", self.version)
        };
        format!(
            "{newline}# {more}{CONTINUATION}{offset}{version} or {}",
            self.advice
        )
    }
}

/// Is given a text in parts, and keeps only what one page needs.
pub(crate) struct Window {
    pager: Pager,
    offset: usize,
    /// The bytes that still come before the page.
    ahead: usize,
    kept: String,
}

impl Window {
    /// Makes room for about `bytes` more of the text.
    pub(crate) fn expect(&mut self, bytes: usize) {
        self.kept.reserve(bytes.min(self.pager.limit));
    }

    pub(crate) fn push(&mut self, part: &str) {
        if self.is_full() {
            return;
        }
        // An offset inside a character is never reached.
        let Some(rest) = part.get(self.ahead..) else {
            self.ahead = self.ahead.checked_sub(part.len()).unwrap_or(usize::MAX);
            return;
        };
        self.ahead = 0;
        let wanted = (self.pager.limit - self.kept.len()).saturating_add(1);
        self.kept.push_str(&rest[..rest.ceil_char_boundary(wanted)]);
    }

    /// Whether the rest of the text makes no difference.
    pub(crate) fn is_full(&self) -> bool {
        self.kept.len() > self.pager.limit
    }

    pub(crate) fn page(mut self, footer: Footer<'_>) -> Result<String, HelmError> {
        if self.kept.is_empty() && self.offset > 0 {
            return Err(bad_offset(self.offset));
        }
        if !self.is_full() {
            return Ok(self.kept);
        }
        let room = self.pager.room(footer, self.offset + self.kept.len());
        let length = head(&self.kept, room).len();
        self.kept.truncate(length);
        Ok(continued(self.kept, self.offset + length, footer))
    }
}

impl Pager {
    /// Collects the page that starts at the byte `offset`.
    pub(crate) fn window(self, offset: usize) -> Window {
        Window {
            pager: self,
            offset,
            ahead: offset,
            kept: String::new(),
        }
    }

    /// The page of `text` that starts at the byte `offset`.
    pub(crate) fn text(
        self,
        text: &str,
        offset: usize,
        footer: Footer<'_>,
    ) -> Result<String, HelmError> {
        let mut window = self.window(offset);
        window.push(text);
        window.page(footer)
    }

    /// A page of whole documents, or of whole lines of a document that is larger than a page.
    ///
    /// The offset counts documents and lines, which random content of another length does not move.
    pub(crate) fn documents(
        self,
        documents: &[impl AsRef<str>],
        offset: usize,
        footer: Footer<'_>,
    ) -> Result<String, HelmError> {
        let documents: Vec<_> = documents.iter().map(AsRef::as_ref).collect();
        if offset == 0 && documents.iter().map(|text| text.len()).sum::<usize>() <= self.limit {
            return Ok(documents.concat());
        }
        let room = self.room(footer, documents.len() * DOCUMENT_STRIDE);
        let (first, skipped) = (offset / DOCUMENT_STRIDE, offset % DOCUMENT_STRIDE);
        let mut page = String::new();
        for (number, line) in lines(documents.get(first).unwrap_or(&""), room)
            .enumerate()
            .skip(skipped)
        {
            if page.len() + line.len() > room {
                return Ok(continued(page, first * DOCUMENT_STRIDE + number, footer));
            }
            page.push_str(line);
        }
        if page.is_empty() {
            return Err(bad_offset(offset));
        }
        for (number, document) in documents.iter().enumerate().skip(first + 1) {
            if page.len() + document.len() > room {
                return Ok(continued(page, number * DOCUMENT_STRIDE, footer));
            }
            page.push_str(document);
        }
        Ok(page)
    }

    fn room(self, footer: Footer<'_>, largest_offset: usize) -> usize {
        self.limit
            .saturating_sub(footer.line(largest_offset, true).len())
            .max(32)
    }
}

/// Whether a page of text has another after it.
pub(crate) fn is_continued(page: &str) -> bool {
    page.lines()
        .next_back()
        .is_some_and(|line| line.contains(CONTINUATION))
}

fn continued(page: String, offset: usize, footer: Footer<'_>) -> String {
    let line = footer.line(offset, !page.ends_with('\n'));
    page + &line
}

/// As much of `text` as fits: up to a line's end, else a list item's, else a character's.
fn head(text: &str, room: usize) -> &str {
    let fitting = &text[..text.floor_char_boundary(room)];
    if fitting.len() == text.len() {
        return text;
    }
    let after = |mark: &str| fitting.rfind(mark).map(|position| position + mark.len());
    &fitting[..after("\n").or_else(|| after(", ")).unwrap_or(fitting.len())]
}

/// The lines of `text`, those longer than `room` in several parts.
fn lines(text: &str, room: usize) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').flat_map(move |mut rest| {
        std::iter::from_fn(move || {
            let part = head(rest, room);
            rest = &rest[part.len()..];
            Some(part).filter(|part| !part.is_empty())
        })
    })
}
