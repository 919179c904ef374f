//! Feeds a YAML stream to serde without building a tree. Scalars keep their text, so that
//! `appVersion: 72551e2` is not a number.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;

use helm_render::yaml::MAX_DEPTH;
use serde::de::{self, DeserializeSeed, Visitor};

use super::ReadError;
use super::meter::Meter;
use super::tokens::{PIECE_BYTES, Token, Tokens};

/// What anchors and aliases may add up to. Generators use them for a shared list or two.
const MAX_ALIAS_BYTES: usize = 64 << 20;

pub(super) struct Stream<'r> {
    tokens: Tokens<'r>,
    meter: &'r Meter<'r>,
    /// The token that the next `deserialize_*` call starts from, and its text.
    token: Token,
    text: String,
    depth: usize,
    /// The tokens of anchored nodes, and where each anchor's are.
    tape: Vec<(Token, Box<str>)>,
    anchors: HashMap<String, Range<usize>>,
    /// Anchored nodes that are still open: name, depth and start on the tape.
    recording: Vec<(String, usize, usize)>,
    replaying: Range<usize>,
    alias_bytes: usize,
}

impl<'r> Stream<'r> {
    pub(super) fn new(source: impl Read + 'r, meter: &'r Meter<'r>) -> Result<Self, ReadError> {
        let mut stream = Self {
            tokens: Tokens::new(source, PIECE_BYTES),
            meter,
            token: Token::Null,
            text: String::new(),
            depth: 0,
            tape: Vec::new(),
            anchors: HashMap::new(),
            recording: Vec::new(),
            replaying: 0..0,
            alias_bytes: 0,
        };
        stream.advance()?;
        Ok(stream)
    }

    pub(super) fn line(&self) -> usize {
        self.tokens.line()
    }

    fn advance(&mut self) -> Result<Token, ReadError> {
        self.text.clear();
        self.token = self.next_token()?;
        match self.token {
            Token::Map | Token::List => self.depth += 1,
            Token::Close => self.depth -= 1,
            _ => {}
        }
        if let Some((_, depth, _)) = self.recording.last() {
            let before = self.alias_bytes;
            self.tape.push((self.token, self.text.as_str().into()));
            self.alias_bytes += self.text.len() + size_of::<(Token, Box<str>)>();
            if *depth == self.depth
                && let Some((name, _, start)) = self.recording.pop()
            {
                self.alias_bytes += name.len() + size_of::<(String, Range<usize>)>();
                self.anchors.insert(name, start..self.tape.len());
            }
            if !self.meter.keep(self.alias_bytes - before) {
                self.meter.outcome()?;
            }
        }
        if self.alias_bytes > MAX_ALIAS_BYTES || self.depth > MAX_DEPTH {
            return Err(ReadError::Limit(format!(
                "its aliases expand past the limit of {} MiB or {MAX_DEPTH} levels",
                MAX_ALIAS_BYTES >> 20
            )));
        }
        Ok(self.token)
    }

    /// Never an anchor or an alias.
    fn next_token(&mut self) -> Result<Token, ReadError> {
        loop {
            if let Some(position) = self.replaying.next() {
                let (token, text) = &self.tape[position];
                self.text.push_str(text);
                self.alias_bytes += text.len() + 8;
                return Ok(*token);
            }
            match self.tokens.next()? {
                (Token::Anchor, name) => {
                    let anchor = (name.to_owned(), self.depth, self.tape.len());
                    self.recording.push(anchor);
                }
                (Token::Alias, name) => {
                    let node = self.anchors.get(name);
                    self.replaying = node.ok_or(ReadError::Shape { line: 0 })?.clone();
                }
                (token, text) => {
                    self.text.push_str(text);
                    return Ok(token);
                }
            }
        }
    }

    fn next_item<'de, S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ReadError> {
        match self.advance()? {
            Token::Close => Ok(None),
            _ => seed.deserialize(self).map(Some),
        }
    }
}

impl<'de> de::Deserializer<'de> for &mut Stream<'_> {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match self.token {
            Token::Map => visitor.visit_map(self),
            Token::List => visitor.visit_seq(self),
            Token::Text => visitor.visit_str(&self.text),
            _ => visitor.visit_unit(),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        if self.token == Token::Null {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    // serde would read a list as a struct's fields in order.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        if self.token == Token::Map {
            visitor.visit_map(self)
        } else {
            Err(ReadError::Shape { line: 0 })
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de> de::SeqAccess<'de> for Stream<'_> {
    type Error = ReadError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ReadError> {
        self.next_item(seed)
    }
}

impl<'de> de::MapAccess<'de> for Stream<'_> {
    type Error = ReadError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ReadError> {
        self.next_item(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, ReadError> {
        self.advance()?;
        seed.deserialize(self)
    }
}
