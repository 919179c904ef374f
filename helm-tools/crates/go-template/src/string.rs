//! Go's string: immutable bytes that are cheap to clone and to slice.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::Arc;

use bstr::ByteSlice;

const INLINE: usize = 22;

/// `text`, or its first `limit` characters and `...` if it is longer.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]).into(),
        None => text.into(),
    }
}

/// An immutable byte string, usually but not always UTF-8.
///
/// It dereferences to `[u8]`, so [`bstr::ByteSlice`] supplies the text methods.
#[derive(Clone)]
pub struct Str(Repr);

#[derive(Clone)]
enum Repr {
    Inline {
        len: u8,
        bytes: [u8; INLINE],
    },
    Shared {
        start: u32,
        buffer: Arc<Vec<u8>>,
        end: usize,
    },
}

impl Str {
    /// The empty string.
    pub const fn new() -> Self {
        Self(Repr::Inline {
            len: 0,
            bytes: [0; INLINE],
        })
    }

    /// The string's bytes.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline { len, bytes } => &bytes[..usize::from(*len)],
            Repr::Shared { start, buffer, end } => &buffer[*start as usize..*end],
        }
    }

    /// The string as text, with U+FFFD for bytes that are not UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        self.as_bytes().to_str_lossy()
    }

    /// A part of the string, sharing its memory.
    ///
    /// # Panics
    /// If the range is out of bounds.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let part = &self.as_bytes()[range.clone()];
        if let Repr::Shared { start, buffer, .. } = &self.0
            && part.len() > INLINE
            && let Ok(start) = u32::try_from(*start as usize + range.start)
        {
            let end = start as usize + part.len();
            return Self(Repr::Shared {
                start,
                buffer: buffer.clone(),
                end,
            });
        }
        part.into()
    }

    /// `part` as a string; it shares this one's memory if it was borrowed from it, as by a trim.
    pub fn share(&self, part: &[u8]) -> Self {
        match part.as_ptr().addr().checked_sub(self.as_ptr().addr()) {
            Some(start) if start + part.len() <= self.len() => {
                self.slice(start..start + part.len())
            }
            _ => part.into(),
        }
    }
}

impl Default for Str {
    fn default() -> Self {
        Self::new()
    }
}

impl From<&[u8]> for Str {
    #[inline]
    fn from(source: &[u8]) -> Self {
        if source.len() > INLINE {
            return source.to_vec().into();
        }
        let mut bytes = [0; INLINE];
        bytes[..source.len()].copy_from_slice(source);
        Self(Repr::Inline {
            len: source.len() as u8,
            bytes,
        })
    }
}

impl From<Vec<u8>> for Str {
    fn from(bytes: Vec<u8>) -> Self {
        let end = bytes.len();
        if end <= INLINE {
            return bytes.as_slice().into();
        }
        Self(Repr::Shared {
            start: 0,
            buffer: Arc::new(bytes),
            end,
        })
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<&String> for Str {
    fn from(text: &String) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl Deref for Str {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl AsRef<[u8]> for Str {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Str {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl<T: AsRef<[u8]> + ?Sized> PartialEq<T> for Str {
    #[inline]
    fn eq(&self, other: &T) -> bool {
        self.as_bytes() == other.as_ref()
    }
}

impl Eq for Str {}

impl Ord for Str {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            // Most keys are short. They end in zeros, so as numbers they need no call of `memcmp`.
            (
                Repr::Inline {
                    len: left,
                    bytes: lefts,
                },
                Repr::Inline {
                    len: right,
                    bytes: rights,
                },
            ) => {
                let word = |bytes: &[u8; INLINE], at: usize| {
                    bytes[at..].first_chunk().copied().map(u64::from_be_bytes)
                };
                let at = |at| word(lefts, at).cmp(&word(rights, at));
                at(0)
                    .then_with(|| at(8))
                    .then_with(|| at(INLINE - 8))
                    .then(left.cmp(right))
            }
            _ => self.as_bytes().cmp(other.as_bytes()),
        }
    }
}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_bstr().fmt(f)
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_bstr().fmt(f)
    }
}
