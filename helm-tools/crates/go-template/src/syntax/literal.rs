//! Reads string, character and number literals.

use bstr::{ByteSlice, ByteVec};

use super::Number;
use super::scanner::Scanner;
use crate::number::{parse_float, parse_int, parse_uint};
use crate::{Result, Str};

impl<'a> Scanner<'a> {
    /// Takes the `"..."` or `` `...` `` at hand. `source` is what is being scanned.
    pub(super) fn string(&mut self, source: &Str) -> Result<Str> {
        let start = self.at();
        if self.eat("`") {
            let length = self
                .rest()
                .find_byte(b'`')
                .ok_or_else(|| self.error("unterminated raw quoted string"))?;
            let raw = &self.rest()[..length];
            self.position += length + 1;
            return Ok(if raw.contains(&b'\r') {
                raw.replace("\r", "").into()
            } else {
                source.share(raw)
            });
        }
        self.position += 1;
        let plain = self
            .rest()
            .iter()
            .position(|byte| matches!(byte, b'"' | b'\\' | b'\n' | 0x80..));
        if let Some(length) = plain.filter(|&length| self.rest()[length] == b'"') {
            self.position += length + 1;
            return Ok(source.slice(self.position - length - 1..self.position - 1));
        }
        let mut text = Vec::new();
        while !self.eat("\"") {
            match self
                .character(b'"')
                .map_err(|message| self.error_at(start, message))?
            {
                Character::Byte(byte) => text.push(byte),
                Character::Rune(rune) => text.push_char(rune),
            }
        }
        Ok(text.into())
    }

    /// Takes the `'x'` at hand.
    pub(super) fn rune(&mut self) -> Result<Number> {
        let start = self.at();
        self.position += 1;
        let empty = self.peek() == Some(b'\'');
        match self.character(b'\'') {
            Ok(Character::Byte(byte)) if self.eat("'") => Ok(Number::Int(byte.into())),
            Ok(Character::Rune(rune)) if !empty && self.eat("'") => {
                Ok(Number::Int(u32::from(rune).into()))
            }
            _ => Err(self.error_at(start, "malformed character constant")),
        }
    }

    /// Takes one character or escape of a literal that `mark` closes.
    fn character(&mut self, mark: u8) -> Result<Character, &'static str> {
        const BAD_ESCAPE: &str = "invalid escape in quoted string";
        let (length, digits, radix) = match self.rest() {
            [] | [b'\n', ..] => return Err("unterminated quoted string"),
            [b'\\', b'x', ..] => (4, 2, 16),
            [b'\\', b'u', ..] => (6, 4, 16),
            [b'\\', b'U', ..] => (10, 8, 16),
            [b'\\', b'0'..=b'7', ..] => (4, 3, 8),
            [b'\\', letter, ..] => {
                self.position += 2;
                return match b"abtnvfr".find_byte(*letter) {
                    Some(index) => Ok(Character::Byte(7 + index as u8)),
                    None if *letter == mark || *letter == b'\\' => Ok(Character::Byte(*letter)),
                    None => Err(BAD_ESCAPE),
                };
            }
            rest => {
                let (rune, size) = bstr::decode_utf8(rest);
                self.position += if rune.is_some() { size } else { 1 };
                return Ok(Character::Rune(rune.unwrap_or(char::REPLACEMENT_CHARACTER)));
            }
        };
        let code = self
            .rest()
            .get(length - digits..length)
            .and_then(|text| parse_uint(text, radix))
            .ok_or(BAD_ESCAPE)?;
        self.position += length;
        match length {
            4 => u8::try_from(code).ok().map(Character::Byte),
            _ => char::from_u32(code as u32).map(Character::Rune),
        }
        .ok_or(BAD_ESCAPE)
    }

    /// Takes the number at hand.
    pub(super) fn number(&mut self) -> Result<Number> {
        let start = self.position;
        let first = self.numeral();
        let number = match self.peek() {
            Some(b'+' | b'-') => {
                let imaginary = self.numeral().strip_suffix(b"i").and_then(parse_float);
                parse_float(first)
                    .zip(imaginary)
                    .map(|(real, imaginary)| Number::Complex(real, imaginary))
            }
            _ => read_number(first),
        };
        number
            .filter(|_| self.word_character() == 0)
            .ok_or_else(|| {
                let text = &self.source[start..self.position + self.word_character()];
                self.error_at(
                    start as u32,
                    format_args!("bad number syntax: {:?}", text.as_bstr()),
                )
            })
    }

    /// Takes as much as can belong to one real or imaginary number.
    fn numeral(&mut self) -> &'a [u8] {
        let start = self.position;
        self.eat_one_of("+-");
        let hexadecimal = self.eat("0x") || self.eat("0X");
        if !hexadecimal && self.eat("0") {
            self.eat_one_of("oObB");
        }
        let (digits, exponent) = if hexadecimal {
            ("0123456789abcdefABCDEF_.", "pP")
        } else {
            ("0123456789_.", "eE")
        };
        while self.eat_one_of(digits) {}
        if self.eat_one_of(exponent) {
            self.eat_one_of("+-");
            while self.eat_one_of("0123456789_") {}
        }
        self.eat("i");
        &self.source[start..self.position]
    }

    fn eat_one_of(&mut self, set: &str) -> bool {
        let found = self
            .peek()
            .is_some_and(|byte| set.as_bytes().contains(&byte));
        self.position += usize::from(found);
        found
    }
}

enum Character {
    Byte(u8),
    Rune(char),
}

fn read_number(text: &[u8]) -> Option<Number> {
    if let Some(imaginary) = text.strip_suffix(b"i") {
        return Some(Number::Complex(0.0, parse_float(imaginary)?));
    }
    let looks_fractional = text.find_byteset(".eEpP").is_some();
    match (parse_int(text, 0), parse_uint(text, 0)) {
        // Go takes a signed hexadecimal integer with an `e` in it for a float.
        (Some(number), None) if looks_fractional => Some(Number::Float(number as f64)),
        (Some(number), _) => Some(Number::Int(number)),
        (None, Some(number)) => Some(Number::Unsigned(number)),
        (None, None) => parse_float(text)
            .filter(|_| looks_fractional)
            .map(Number::Float),
    }
}
