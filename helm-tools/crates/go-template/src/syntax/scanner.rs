//! Steps through a source: text, comments, delimiters and the words inside an action.

use std::fmt::Display;
use std::sync::LazyLock;

use bstr::ByteSlice;
use memchr::memmem::Finder;

use super::{Index, Span, locate};
use crate::{Error, ErrorKind, Result, unicode};

static OPENING: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("{{"));

pub(super) struct Scanner<'a> {
    name: &'a str,
    pub(super) source: &'a [u8],
    pub(super) position: usize,
}

#[inline]
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

impl<'a> Scanner<'a> {
    pub(super) fn new(name: &'a str, source: &'a [u8]) -> Self {
        Self {
            name,
            source,
            position: 0,
        }
    }

    #[inline]
    pub(super) fn at(&self) -> Index {
        self.position as Index
    }

    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.source[self.position..]
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<u8> {
        self.source.get(self.position).copied()
    }

    #[inline]
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text.as_bytes());
        if found {
            self.position += text.len();
        }
        found
    }

    /// Skips white space, and says whether there was any.
    #[inline]
    pub(super) fn skip_space(&mut self) -> bool {
        let start = self.position;
        while self.peek().is_some_and(is_space) {
            self.position += 1;
        }
        self.position > start
    }

    /// Takes the text up to the next action or the end, less what that action trims.
    pub(super) fn text(&mut self) -> Span {
        let start = self.position;
        if !self.rest().starts_with(b"{{") {
            self.position += OPENING.find(self.rest()).unwrap_or(self.rest().len());
        }
        let mut end = self.position;
        if self.opens_trimming() {
            while end > start && is_space(self.source[end - 1]) {
                end -= 1;
            }
        }
        Span {
            start: start as Index,
            end: end as Index,
        }
    }

    fn opens_trimming(&self) -> bool {
        matches!(self.rest(), [b'{', b'{', b'-', next, ..] if is_space(*next))
    }

    /// Enters the action at hand. Says false if it was a comment, which is then skipped.
    pub(super) fn open(&mut self) -> Result<bool> {
        self.position += if self.opens_trimming() { 4 } else { 2 };
        if !self.eat("/*") {
            return Ok(true);
        }
        self.position += self
            .rest()
            .find("*/")
            .ok_or_else(|| self.error("unclosed comment"))?
            + 2;
        if matches!(self.rest(), [space, b'-', ..] if is_space(*space)) {
            self.position += 1;
        }
        if self.close() {
            Ok(false)
        } else {
            Err(self.error("comment ends before closing delimiter"))
        }
    }

    /// Whether the action ends here.
    #[inline]
    pub(super) fn closes(&self) -> bool {
        match self.rest() {
            [b'}', b'}', ..] => true,
            [b'-', b'}', b'}', ..] => is_space(self.source[self.position - 1]),
            _ => false,
        }
    }

    /// Leaves the action, if it ends here.
    #[inline]
    pub(super) fn close(&mut self) -> bool {
        if !self.closes() {
            return false;
        }
        if !self.eat("}}") {
            self.position += 3;
            self.skip_space();
        }
        true
    }

    pub(super) fn expect_close(&mut self, context: &str) -> Result<()> {
        self.skip_space();
        if self.close() {
            Ok(())
        } else {
            Err(self.unexpected(context))
        }
    }

    /// The length of the letter, digit or `_` at hand; 0 if it is none.
    #[inline]
    pub(super) fn word_character(&self) -> usize {
        match self.peek() {
            Some(byte) if byte.is_ascii() => {
                usize::from(byte.is_ascii_alphanumeric() || byte == b'_')
            }
            _ => match bstr::decode_utf8(self.rest()) {
                (Some(rune), size) if unicode::is_alphanumeric(rune) => size,
                _ => 0,
            },
        }
    }

    /// Takes a name, which may be empty, and which must be properly set off from what follows.
    #[inline]
    pub(super) fn word(&mut self) -> Result<&'a [u8]> {
        let start = self.position;
        let plain = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        self.position += self.rest().iter().take_while(plain).count();
        if self.peek().is_some_and(|byte| !byte.is_ascii()) {
            while let size @ 1.. = self.word_character() {
                self.position += size;
            }
        }
        match self.rest() {
            [] | [b'.' | b',' | b'|' | b':' | b'(' | b')', ..] | [b'}', b'}', ..] => {}
            [byte, ..] if is_space(*byte) => {}
            rest => {
                let rune = rest.chars().next().unwrap_or_default();
                return Err(self.error(format_args!(
                    "bad character U+{:04X} {rune:?}",
                    u32::from(rune)
                )));
            }
        }
        Ok(&self.source[start..self.position])
    }

    /// Takes the name at hand, if a name starts here.
    pub(super) fn identifier(&mut self) -> Result<&'a [u8]> {
        let starts =
            self.word_character() > 0 && !self.peek().is_some_and(|byte| byte.is_ascii_digit());
        if starts { self.word() } else { Ok(&[]) }
    }

    /// The error for whatever is at hand.
    #[cold]
    pub(super) fn unexpected(&self, context: &str) -> Error {
        match self.rest() {
            [] => self.error("unclosed action"),
            _ if self.closes() => self.error(format_args!("unexpected \"}}}}\" in {context}")),
            rest => {
                let found = rest.chars().next().unwrap_or_default().to_string();
                self.error(format_args!("unexpected {found:?} in {context}"))
            }
        }
    }

    #[cold]
    pub(super) fn error(&self, message: impl Display) -> Error {
        self.error_at(self.at(), message)
    }

    #[cold]
    pub(super) fn error_at(&self, at: Index, message: impl Display) -> Error {
        self.place(Error::of_kind(ErrorKind::Syntax, message), at)
    }

    /// Gives an error its place, unless it has one.
    #[cold]
    pub(super) fn place(&self, error: Error, at: Index) -> Error {
        match error.location() {
            Some(_) => error,
            None => error.called_from(locate(self.name.as_bytes(), self.source, at as usize)),
        }
    }
}
