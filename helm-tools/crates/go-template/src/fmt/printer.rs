//! Prints a value of any shape under one directive.

use bstr::ByteVec;

use super::scalar::Style;
use crate::{Object, Result, Value, nest};

/// Stands in for an address, which Go would print differently on each run.
const ADDRESS: &str = "0xc000000000";

pub(super) struct Printer<'a> {
    pub(super) out: &'a mut Vec<u8>,
    /// Inside `%!verb(...)`, where Go calls no `String` method.
    in_bad_verb: bool,
}

impl<'a> Printer<'a> {
    pub(super) fn new(out: &'a mut Vec<u8>) -> Self {
        Self {
            out,
            in_bad_verb: false,
        }
    }

    /// Prints an argument.
    pub(super) fn operand(&mut self, value: &Value, style: Style) -> Result<()> {
        match (value, style.verb) {
            (Value::Nil, 'v' | 'T') => style.padded(self.out, "<nil>"),
            (Value::Nil, verb) => self.out.push_str(format!("%!{verb}(<nil>)")),
            (_, 'T') => {
                _ = Style { verb: 's', ..style }.string(self.out, value.type_name().as_bytes())
            }
            (_, 'p') if matches!(value.kind(), "map" | "slice" | "ptr") => {
                style.padded(self.out, ADDRESS)
            }
            (Value::Bytes(_), 'w') => self.value(value, style, true)?,
            (_, 'p' | 'w') => self.bad_verb(value, style)?,
            _ => self.value(value, style, true)?,
        }
        Ok(())
    }

    fn value(&mut self, value: &Value, style: Style, outermost: bool) -> Result<()> {
        let suits = match value {
            Value::Nil => {
                self.out.push_str(if style.go_syntax {
                    "interface {}(nil)"
                } else {
                    "<nil>"
                });
                true
            }
            Value::Bool(truth) => {
                let suits = matches!(style.verb, 't' | 'v');
                if suits {
                    style.padded(self.out, if *truth { "true" } else { "false" });
                }
                suits
            }
            Value::Int(number) | Value::Int64(number) => {
                style.integer(self.out, (*number).into(), false)
            }
            Value::Uint(number) => style.integer(self.out, (*number).into(), true),
            Value::Byte(number) => style.integer(self.out, (*number).into(), true),
            Value::Float(number) => style.float(self.out, *number),
            Value::Complex(real, imaginary) => {
                let mut text = vec![b'('];
                let suits = style.float(&mut text, *real)
                    && Style {
                        plus: true,
                        ..style
                    }
                    .float(&mut text, *imaginary);
                if suits {
                    self.out.extend(text.iter().chain(b"i)"));
                }
                suits
            }
            Value::String(text) => style.string(self.out, text),
            Value::Bytes(bytes) if matches!(style.verb, 's' | 'q' | 'x' | 'X') => {
                return self.value(&Value::String((**bytes).clone()), style, false);
            }
            Value::Bytes(bytes) => {
                let name = if outermost {
                    "[]byte"
                } else {
                    value.type_name()
                };
                return self.items(name, ["[", "]"], style, bytes.iter(), |printer, byte| {
                    printer.value(&Value::Byte(*byte), style, false)
                });
            }
            Value::List(list) if style.go_syntax && list.is_nil() => return self.typed_nil(value),
            Value::Map(map) if style.go_syntax && map.is_nil() => return self.typed_nil(value),
            Value::List(list) => {
                return self.items(
                    value.type_name(),
                    ["[", "]"],
                    style,
                    list.iter(),
                    |printer, item| printer.value(item, style, false),
                );
            }
            Value::Map(map) => {
                return self.items(
                    value.type_name(),
                    ["map[", "]"],
                    style,
                    map.entries().iter(),
                    |printer, (key, item)| {
                        printer.value(&Value::String(key.clone()), style, false)?;
                        printer.out.push(b':');
                        printer.value(item, style, false)
                    },
                );
            }
            Value::Object(object) => self.object(&**object, style, outermost)?,
        };
        if suits {
            Ok(())
        } else {
            self.bad_verb(value, style)
        }
    }

    fn object(&mut self, object: &dyn Object, style: Style, outermost: bool) -> Result<bool> {
        let as_text = matches!(style.verb, 'v' | 's' | 'x' | 'X' | 'q')
            && !style.go_syntax
            && !self.in_bad_verb;
        if let Some(text) = as_text.then(|| object.string()).flatten() {
            return Ok(style.string(self.out, &text));
        }
        if let Some(number) = object.underlying().and_then(|value| value.as_integer()) {
            return Ok(style.integer(self.out, number, false));
        }
        let name = object.type_name();
        if name.starts_with('*') && !outermost {
            self.out.push_str(if style.go_syntax {
                format!("({name})({ADDRESS})")
            } else {
                ADDRESS.into()
            });
            return Ok(true);
        }
        if name.starts_with('*') {
            self.out.push(b'&');
        }
        self.items(
            name.trim_start_matches('*'),
            ["{", "}"],
            style,
            object.fields(),
            |printer, (field, value)| {
                if style.field_names || style.go_syntax {
                    printer.out.extend(field.bytes().chain([b':']));
                }
                printer.value(&value, style, false)
            },
        )?;
        Ok(true)
    }

    /// Prints a collection between its `brackets`, or as a Go literal of the type `name`.
    fn items<T>(
        &mut self,
        name: &str,
        brackets: [&str; 2],
        style: Style,
        items: impl IntoIterator<Item = T>,
        print: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let ([open, close], separator) = if style.go_syntax {
            (["{", "}"], ", ")
        } else {
            (brackets, " ")
        };
        if style.go_syntax {
            self.out.push_str(name);
        }
        self.out.push_str(open);
        nest(|| {
            items.into_iter().enumerate().try_for_each(|(index, item)| {
                if index > 0 {
                    self.out.push_str(separator);
                }
                print(self, item)
            })
        })?;
        self.out.push_str(close);
        Ok(())
    }

    fn typed_nil(&mut self, value: &Value) -> Result<()> {
        self.out.push_str(format!("{}(nil)", value.type_name()));
        Ok(())
    }

    /// Prints `%!verb(type=value)`.
    fn bad_verb(&mut self, value: &Value, style: Style) -> Result<()> {
        self.out
            .push_str(format!("%!{}({}=", style.verb, value.type_name()));
        self.in_bad_verb = true;
        self.value(value, Style { verb: 'v', ..style }, true)?;
        self.in_bad_verb = false;
        self.out.push(b')');
        Ok(())
    }
}
