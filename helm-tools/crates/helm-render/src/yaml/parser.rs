//! The only file that knows the parser library.
//!
//! Helm's YAML reader descends from libyaml, so libyaml's Rust translation accepts and refuses
//! nearly the same texts, in the same words. Its interface is C's; this file wraps it safely.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use libyaml_rs as sys;

use super::{Error, Event, MAX_DEPTH, Position, Scalar};

/// A pull parser over UTF-8, or UTF-16 with a byte-order mark. It holds one event at a time, and
/// refuses nesting past [`MAX_DEPTH`].
///
/// ```
/// use helm_render::yaml::{Event, Parser};
///
/// let mut parser = Parser::new("a: [b, c]".as_bytes());
/// let mut scalars = String::new();
/// loop {
///     match parser.next_event()? {
///         Event::Scalar(scalar) => scalars.push_str(scalar.text),
///         Event::End => break,
///         _ => {}
///     }
/// }
/// assert_eq!(scalars, "abc");
/// # Ok::<(), helm_render::yaml::Error>(())
/// ```
pub struct Parser<'r> {
    raw: Box<MaybeUninit<sys::yaml_parser_t>>,
    /// Always zeroed or filled by the library, both of which it can delete.
    event: MaybeUninit<sys::yaml_event_t>,
    /// An owned allocation, kept as a pointer because the library holds a copy of it.
    source: NonNull<Source<'r>>,
    depth: usize,
}

struct Source<'r> {
    reader: Box<dyn Read + 'r>,
    failure: Option<io::Error>,
}

impl<'r> Parser<'r> {
    /// Starts to parse. The reader needs no buffering of its own.
    pub fn new(reader: impl Read + 'r) -> Self {
        let source = Source {
            reader: Box::new(reader),
            failure: None,
        };
        let source = NonNull::from(Box::leak(Box::new(source)));
        let mut raw = Box::<sys::yaml_parser_t>::new_uninit();
        // SAFETY: the first call initialises `raw` and cannot fail; `source` lives until `drop`.
        unsafe {
            let _ = sys::yaml_parser_initialize(raw.as_mut_ptr());
            sys::yaml_parser_set_input(raw.as_mut_ptr(), fill, source.as_ptr().cast());
        }
        Self {
            raw,
            event: MaybeUninit::zeroed(),
            source,
            depth: 0,
        }
    }

    /// Reads the next event.
    pub fn next_event(&mut self) -> Result<Event<'_>, Error> {
        let mut kind = self.advance()?;
        if kind == sys::YAML_STREAM_START_EVENT {
            kind = self.advance()?;
        }
        // SAFETY: `kind` says which member of the union is live, and its strings stay allocated
        // until the next `advance`, which the returned borrow of `self` rules out.
        unsafe {
            let data = &self.event.assume_init_ref().data;
            Ok(match kind {
                sys::YAML_SCALAR_EVENT => {
                    let raw = &data.scalar;
                    let text = std::slice::from_raw_parts(raw.value, raw.length as usize);
                    Event::Scalar(Scalar {
                        text: std::str::from_utf8(text).map_err(io::Error::other)?,
                        plain: raw.style == sys::YAML_PLAIN_SCALAR_STYLE,
                        double_quoted: raw.style == sys::YAML_DOUBLE_QUOTED_SCALAR_STYLE,
                        tag: c_text(raw.tag),
                        anchor: c_text(raw.anchor),
                    })
                }
                sys::YAML_MAPPING_START_EVENT => Event::MappingStart {
                    anchor: c_text(data.mapping_start.anchor),
                },
                sys::YAML_SEQUENCE_START_EVENT => Event::SequenceStart {
                    anchor: c_text(data.sequence_start.anchor),
                },
                sys::YAML_MAPPING_END_EVENT => Event::MappingEnd,
                sys::YAML_SEQUENCE_END_EVENT => Event::SequenceEnd,
                sys::YAML_ALIAS_EVENT => Event::Alias(c_text(data.alias.anchor).unwrap_or("")),
                sys::YAML_DOCUMENT_START_EVENT => {
                    let version = data.document_start.version_directive.as_ref();
                    if version.is_some_and(|version| version.minor != 1) {
                        let problem = "found incompatible YAML document".to_owned();
                        return Err(Error::Syntax {
                            line: 0,
                            offset: 0,
                            problem,
                        });
                    }
                    Event::DocumentStart
                }
                sys::YAML_DOCUMENT_END_EVENT => Event::DocumentEnd,
                _ => Event::End,
            })
        }
    }

    /// Where the latest event starts and ends.
    pub fn span(&self) -> (Position, Position) {
        // SAFETY: all zeroes is a valid event.
        let event = unsafe { self.event.assume_init_ref() };
        (position(event.start_mark), position(event.end_mark))
    }

    fn advance(&mut self) -> Result<sys::yaml_event_type_t, Error> {
        // SAFETY: the parser is initialised; the event is valid before and after each call.
        let (error, kind) = unsafe {
            sys::yaml_event_delete(self.event.as_mut_ptr());
            let _ = sys::yaml_parser_parse(self.raw.as_mut_ptr(), self.event.as_mut_ptr());
            (
                (**self.raw.assume_init_ref()).error,
                self.event.assume_init_ref().type_,
            )
        };
        if error != sys::YAML_NO_ERROR {
            return Err(self.failure());
        }
        match kind {
            sys::YAML_MAPPING_START_EVENT | sys::YAML_SEQUENCE_START_EVENT => self.depth += 1,
            sys::YAML_MAPPING_END_EVENT | sys::YAML_SEQUENCE_END_EVENT => self.depth -= 1,
            _ => {}
        }
        if self.depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        Ok(kind)
    }

    #[cold]
    fn failure(&mut self) -> Error {
        // SAFETY: the library is not running, so nothing else uses `source`; problems are static.
        let (source, raw, problem) = unsafe {
            let raw = &**self.raw.assume_init_ref();
            (self.source.as_mut(), raw, c_text(raw.problem.cast()))
        };
        if let Some(failure) = source.failure.take() {
            return Error::Io(failure);
        }
        let at = position(raw.problem_mark);
        let context = position(raw.context_mark);
        // Helm counts from 1 for the scanner's errors only.
        let line = match at.line {
            0 => context.line,
            line => line + usize::from(raw.error == sys::YAML_SCANNER_ERROR),
        };
        let problem = problem
            .unwrap_or("unknown problem parsing YAML content")
            .to_owned();
        Error::Syntax {
            line,
            offset: context.offset,
            problem,
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: each of the three is valid, and is released here only.
        unsafe {
            sys::yaml_event_delete(self.event.as_mut_ptr());
            sys::yaml_parser_delete(self.raw.as_mut_ptr());
            drop(Box::from_raw(self.source.as_ptr()));
        }
    }
}

/// The library's request for more input; answers 1 for success.
unsafe fn fill(source: *mut c_void, buffer: *mut u8, size: u64, filled: *mut u64) -> i32 {
    // SAFETY: `source` is the pointer from `Parser::new`, and the library lends `size` writable
    // bytes, which are zeroed because a reader may look at them.
    let (source, buffer, filled) = unsafe {
        buffer.write_bytes(0, size as usize);
        let buffer = std::slice::from_raw_parts_mut(buffer, size as usize);
        (&mut *source.cast::<Source<'_>>(), buffer, &mut *filled)
    };
    loop {
        match source.reader.read(buffer) {
            Ok(count) => {
                *filled = size.min(count as u64);
                return 1;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => {
                source.failure = Some(error);
                return 0;
            }
        }
    }
}

/// `text` must be null, or end in a zero byte and outlive `'a`.
unsafe fn c_text<'a>(text: *const u8) -> Option<&'a str> {
    // SAFETY: by the caller's promise.
    (!text.is_null()).then(|| {
        unsafe { CStr::from_ptr(text.cast()) }
            .to_str()
            .unwrap_or("?")
    })
}

fn position(mark: sys::yaml_mark_t) -> Position {
    Position {
        offset: mark.index as usize,
        line: mark.line as usize,
        column: mark.column as usize,
    }
}
