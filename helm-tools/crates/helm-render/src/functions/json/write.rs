//! Writes JSON with Go's escapes, number formats and key order.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use go_template::{Result, Str, Value, nest};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Compact,
    Pretty,
    /// Compact, with `<`, `>` and `&` left as they are.
    Raw,
}

pub(super) fn write(value: &Value, style: Style) -> Result<Str> {
    let mut writer = Writer {
        style,
        depth: 0,
        out: Vec::new(),
    };
    writer.value(value)?;
    Ok(writer.out.into())
}

struct Writer {
    style: Style,
    depth: usize,
    out: Vec<u8>,
}

impl Writer {
    fn value(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Nil => self.plain("null"),
            Value::Bool(truth) => self.plain(truth),
            Value::Int(number) | Value::Int64(number) => self.plain(number),
            Value::Uint(number) => self.plain(number),
            Value::Byte(number) => self.plain(number),
            Value::Float(number) => self.float(*number)?,
            Value::Complex(..) => return Err("json: unsupported type: complex128".into()),
            Value::String(text) => self.string(text),
            Value::Bytes(bytes) => self.string(BASE64_STANDARD.encode(bytes.as_bytes()).as_bytes()),
            Value::List(list) if list.is_nil() => self.plain("null"),
            Value::List(list) => self.members(*b"[]", list.iter().map(|item| (None, item)))?,
            Value::Map(map) if map.is_nil() => self.plain("null"),
            Value::Map(map) => self.members(
                *b"{}",
                map.entries()
                    .iter()
                    .map(|(key, item)| (Some(key.as_bytes()), item)),
            )?,
            Value::Object(object) => match object.json() {
                Some(stand_in) => self.value(&stand_in)?,
                None => {
                    let fields = object.exported_fields();
                    let members = fields
                        .iter()
                        .map(|(name, field)| (Some(name.as_bytes()), field));
                    self.members(*b"{}", members)?;
                }
            },
        }
        Ok(())
    }

    fn plain(&mut self, text: impl std::fmt::Display) {
        let _ = write!(self.out, "{text}");
    }

    fn float(&mut self, number: f64) -> Result<()> {
        match number.abs() {
            size if !size.is_finite() => Err(format!("json: unsupported value: {number}").into()),
            size => {
                let verb = if matches!(size, 0.0 | 1e-6..1e21) {
                    b'f'
                } else {
                    b'e'
                };
                go_template::fmt::float(&mut self.out, number, verb, None);
                // JSON writes e-7 where fmt writes e-07.
                if let [.., b'e', b'-', b'0', _] = self.out[..] {
                    self.out.swap_remove(self.out.len() - 2);
                }
                Ok(())
            }
        }
    }

    fn members<'v>(
        &mut self,
        [open, close]: [u8; 2],
        members: impl Iterator<Item = (Option<&'v [u8]>, &'v Value)>,
    ) -> Result<()> {
        self.out.push(open);
        self.depth += 1;
        let mut any = false;
        nest(|| {
            for (key, value) in members {
                if std::mem::replace(&mut any, true) {
                    self.out.push(b',');
                }
                self.new_line();
                if let Some(key) = key {
                    self.string(key);
                    self.out.extend_from_slice(if self.style == Style::Pretty {
                        b": "
                    } else {
                        b":"
                    });
                }
                self.value(value)?;
            }
            Result::<()>::Ok(())
        })?;
        self.depth -= 1;
        if any {
            self.new_line();
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self) {
        if self.style == Style::Pretty {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * self.depth, b' ');
        }
    }

    fn string(&mut self, text: &[u8]) {
        let html = self.style != Style::Raw;
        let is_special = |c: char| {
            matches!(c, ..' ' | '"' | '\\' | '\u{2028}' | '\u{2029}')
                || html && matches!(c, '<' | '>' | '&')
        };
        self.out.push(b'"');
        for chunk in text.utf8_chunks() {
            let mut rest = chunk.valid();
            while let Some((at, c)) = rest.char_indices().find(|(_, c)| is_special(*c)) {
                self.out.extend_from_slice(&rest.as_bytes()[..at]);
                match super::read::ESCAPES
                    .iter()
                    .find(|(_, meaning)| *meaning == c)
                {
                    Some((letter, _)) => self.out.extend([b'\\', *letter]),
                    None => self.plain(format_args!(r"\u{:04x}", u32::from(c))),
                }
                rest = &rest[at + c.len_utf8()..];
            }
            self.out.extend_from_slice(rest.as_bytes());
            self.out.extend(br"\ufffd".repeat(chunk.invalid().len()));
        }
        self.out.push(b'"');
    }
}
