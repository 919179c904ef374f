//! Writes TOML in Helm's layout: plain keys first, then tables, indented by their depth.

use std::io::Write;

use go_template::{Result, Str, Value, fmt, nest};

use super::{LOCAL_DATE, LOCAL_DATETIME, LOCAL_TIME};
use crate::functions::time::{RFC_3339, Time, Zone};

pub(super) fn write(value: &Value) -> Result<Vec<u8>> {
    let mut writer = Writer {
        path: Vec::new(),
        out: Vec::new(),
    };
    match shape(value)? {
        Shape::Absent if value.is_nil() => {
            return Err("reflect: call of reflect.Value.Type on zero Value".into());
        }
        Shape::Absent if value.as_map().is_some() => {}
        Shape::Absent | Shape::Plain => writer.inline(value)?,
        Shape::Table => writer.body(value)?,
        Shape::Tables => return Err("toml: top-level values must be Go maps or structs".into()),
    }
    Ok(writer.out)
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Absent,
    Plain,
    Table,
    Tables,
}

fn shape(value: &Value) -> Result<Shape> {
    let outer = |value: &Value| match value {
        Value::Nil => Shape::Absent,
        Value::List(list) if list.is_nil() => Shape::Absent,
        Value::Map(map) if map.is_nil() => Shape::Absent,
        Value::Map(_) => Shape::Table,
        Value::Object(object) if object.json().is_none_or(|json| json.as_map().is_some()) => {
            Shape::Table
        }
        _ => Shape::Plain,
    };
    match value {
        Value::List(list) if list.iter().any(|item| outer(item) == Shape::Absent) => {
            Err("toml: cannot encode array with nil element".into())
        }
        Value::List(list)
            if !list.is_empty() && list.iter().all(|item| outer(item) == Shape::Table) =>
        {
            Ok(Shape::Tables)
        }
        other => Ok(outer(other)),
    }
}

/// The members of a map or a struct, with its tables last.
fn members(table: &Value) -> Result<Vec<(Str, Value, Shape)>> {
    let pairs = match table {
        Value::Map(map) => map.to_vec(),
        Value::Object(object) => {
            let exported = object.exported_fields().into_iter();
            exported.map(|(name, field)| (name.into(), field)).collect()
        }
        _ => Vec::new(),
    };
    let shaped = pairs
        .into_iter()
        .map(|(key, value)| shape(&value).map(|shape| (key, value, shape)));
    let mut members = shaped.collect::<Result<Vec<_>>>()?;
    members.sort_by_key(|member| matches!(member.2, Shape::Table | Shape::Tables));
    Ok(members)
}

struct Writer {
    path: Vec<Str>,
    out: Vec<u8>,
}

impl Writer {
    fn push(&mut self, text: impl AsRef<[u8]>) {
        self.out.extend_from_slice(text.as_ref());
    }

    fn indent(&mut self) {
        self.push("  ".repeat(self.path.len() - 1))
    }

    fn body(&mut self, table: &Value) -> Result<()> {
        for (key, value, shape) in members(table)? {
            self.path.push(key.clone());
            match shape {
                Shape::Absent => {}
                Shape::Plain => {
                    self.indent();
                    self.assignment(&key, &value)?;
                    self.push("\n");
                }
                Shape::Table => self.section(1, &value)?,
                Shape::Tables => value
                    .as_list()
                    .iter()
                    .flat_map(|list| list.iter())
                    .try_for_each(|table| self.section(2, table))?,
            }
            self.path.pop();
        }
        Ok(())
    }

    /// A header in that many brackets, and the table under it.
    fn section(&mut self, brackets: usize, table: &Value) -> Result<()> {
        if !self.out.is_empty() && (brackets == 2 || self.path.len() == 1) {
            self.push("\n");
        }
        self.indent();
        for (index, key) in self.path.clone().iter().enumerate() {
            self.push(if index == 0 { &"[["[..brackets] } else { "." });
            self.key(key);
        }
        self.push(&"]]\n"[2 - brackets..]);
        nest(|| self.body(table))
    }

    fn key(&mut self, key: &[u8]) {
        let bare = !key.is_empty()
            && key
                .iter()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
        if bare {
            self.push(key)
        } else {
            self.string(key)
        }
    }

    fn assignment(&mut self, key: &[u8], value: &Value) -> Result<()> {
        self.key(key);
        self.push(" = ");
        self.inline(value)
    }

    fn inline(&mut self, value: &Value) -> Result<()> {
        if let Some(time) = value.as_object::<Time>() {
            let marks =
                |name: &str| matches!(&time.zone, Zone::Fixed { name: ours, .. } if ours == name);
            let local = [LOCAL_DATETIME, LOCAL_DATE, LOCAL_TIME]
                .into_iter()
                .find(|(name, _)| marks(name));
            self.push(time.format(local.map_or(RFC_3339, |(_, layout)| layout)));
            return Ok(());
        }
        match (value, shape(value)?) {
            (_, Shape::Table) => nest(|| self.inline_table(value))?,
            (Value::String(text), _) => self.string(text),
            (Value::Float(number), _) => self.float(*number),
            (Value::Complex(..), _) => return Err("unsupported type: complex128".into()),
            (Value::Object(object), _) => self.inline(&object.json().unwrap_or_default())?,
            _ => match value.as_list() {
                Some(items) => nest(|| self.inline_array(&items))?,
                None => self.push(fmt::to_string(value)?),
            },
        }
        Ok(())
    }

    fn inline_array(&mut self, items: &[Value]) -> Result<()> {
        self.push("[");
        for (index, item) in items.iter().enumerate() {
            self.push(if index > 0 { ", " } else { "" });
            self.inline(item)?;
        }
        self.push("]");
        Ok(())
    }

    /// Helm leaves the comma before a last member that it then skips.
    fn inline_table(&mut self, table: &Value) -> Result<()> {
        let members = members(table)?;
        self.push("{");
        for (index, (key, value, shape)) in members.iter().enumerate() {
            if *shape != Shape::Absent {
                self.assignment(key, value)?;
                self.push(if index + 1 < members.len() { ", " } else { "" });
            }
        }
        self.push("}");
        Ok(())
    }

    fn float(&mut self, number: f64) {
        if !number.is_finite() {
            return self.push(number.to_string().to_lowercase());
        }
        let mut text = Vec::new();
        fmt::float(&mut text, number, b'g', None);
        if !text.iter().any(|byte| b".e".contains(byte)) {
            text.extend(b".0");
        }
        self.push(text)
    }

    fn string(&mut self, text: &[u8]) {
        self.out.push(b'"');
        for &byte in text {
            match b"\"\\\x08\t\n\x0c\r"
                .iter()
                .position(|&escaped| escaped == byte)
            {
                Some(index) => self.out.extend([b'\\', b"\"\\btnfr"[index]]),
                None if byte.is_ascii_control() => _ = write!(self.out, r"\u{byte:04x}"),
                None => self.out.push(byte),
            }
        }
        self.push("\"")
    }
}
