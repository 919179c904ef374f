//! The language of `--set`: `a.b[0]=1,c={x,y}`.

use std::fmt::Display;

use go_template::{Data, Table};

use super::json::json_data;
use super::{Step, ValuePath, ValuesError};

/// Helm's limit on the dots in one name.
pub(super) const MAX_NESTING: usize = 30;
const MAX_INDEX: usize = 65_536;

/// How the text after `=` is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    /// Booleans, null and integers are recognised.
    Typed,
    Strings,
    Json,
}

impl Syntax {
    pub(super) fn error(self, problem: impl Display) -> ValuesError {
        let flag = match self {
            Self::Typed => "--set",
            Self::Strings => "--set-string",
            Self::Json => "--set-json",
        };
        ValuesError::Set {
            flag,
            problem: problem.to_string(),
        }
    }
}

/// Carries out the assignments in `line`.
pub(super) fn apply(values: &mut Table, line: &str, syntax: Syntax) -> Result<(), ValuesError> {
    let mut root = Data::from(std::mem::take(values));
    let result = Line { rest: line, syntax }.assign_all(&mut root);
    *values = root.as_map_mut().map(std::mem::take).unwrap_or_default();
    result.map_err(|problem| syntax.error(problem))
}

struct Line<'a> {
    rest: &'a str,
    syntax: Syntax,
}

impl Line<'_> {
    fn assign_all(&mut self, root: &mut Data) -> Result<(), String> {
        while let Some(path) = self.name()? {
            let value = self.value()?;
            // Helm passes over an assignment to no name.
            if path.0.first() != Some(&Step::Key("".into())) {
                *place(root, &path)? = value;
            }
        }
        Ok(())
    }

    /// Reads up to and including `=`. A name that the line cuts off after `.` or `[` is dropped.
    fn name(&mut self) -> Result<Option<ValuePath>, String> {
        let mut path = ValuePath::default();
        for _ in 0..=MAX_NESTING {
            let (key, mut stop) = self.until("=[,.");
            match stop {
                None if key.is_empty() => return Ok(None),
                None => return Err(format!("key {key:?} has no value")),
                Some(',') => return Err(format!("key {key:?} has no value (cannot end with ,)")),
                _ if key.is_empty() && !path.0.is_empty() => {
                    return Err(format!("key map \"{path}\" has no value"));
                }
                _ => path.0.push(Step::Key(key.into())),
            }
            while stop == Some('[') && path.0.len() < crate::yaml::MAX_DEPTH {
                let (index, Some(_)) = self.until("]") else {
                    return Ok(None);
                };
                path.0.push(Step::Index(parse_index(&index)?));
                let extra;
                (extra, stop) = self.until("=[.");
                if !extra.is_empty() {
                    return Err(format!("unexpected data at end of array index: {extra:?}"));
                }
            }
            match stop {
                Some('=') => return Ok(Some(path)),
                Some('.') => {}
                Some(_) => break,
                None => return Ok(None),
            }
        }
        Err(format!(
            "a name is nested deeper than the limit of {MAX_NESTING} levels"
        ))
    }

    /// Reads a value, and the comma after it.
    fn value(&mut self) -> Result<Data, String> {
        if self.syntax == Syntax::Json {
            return self.json();
        }
        if !self.skip('{') {
            let (text, _) = self.until(",");
            return Ok(self.scalar(text));
        }
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(",}");
            items.push(self.scalar(text));
            if stop.ok_or("list must terminate with '}'")? == '}' {
                self.skip(',');
                return Ok(items.into());
            }
        }
    }

    fn json(&mut self) -> Result<Data, String> {
        self.rest = self.rest.trim_start();
        if self.skip(',') {
            return Ok(Data::Null);
        }
        // A bare number or word ends at the comma, which the JSON reader allows after it.
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter();
        let value = values
            .next()
            .transpose()
            .map_err(|error| error.to_string())?;
        self.rest = self.rest[values.byte_offset()..].trim_start();
        self.skip(',');
        Ok(value.as_ref().map_or(Data::Null, json_data))
    }

    fn scalar(&self, text: String) -> Data {
        let is = |word: &str| text.eq_ignore_ascii_case(word);
        match text.parse::<i64>() {
            _ if self.syntax == Syntax::Strings => text.into(),
            Ok(int) if text == "0" || !text.starts_with('0') => int.into(),
            _ if is("true") || is("false") => is("true").into(),
            _ if is("null") => Data::Null,
            _ => text.into(),
        }
    }

    fn skip(&mut self, c: char) -> bool {
        self.rest
            .strip_prefix(c)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    /// The text up to the first of `stops` that no backslash escapes, and that character.
    fn until(&mut self, stops: &str) -> (String, Option<char>) {
        let mut chars = self.rest.chars();
        let mut text = String::new();
        let stop = loop {
            match chars.next() {
                Some('\\') => text.extend(chars.next()),
                Some(c) if !stops.contains(c) => text.push(c),
                stop => break stop,
            }
        };
        self.rest = chars.as_str();
        (text, stop)
    }
}

fn parse_index(text: &str) -> Result<usize, String> {
    let index = text.parse().ok().filter(|index| *index <= MAX_INDEX);
    index.ok_or_else(|| format!("index {text:?} is not a number from 0 to {MAX_INDEX}"))
}

/// The slot at `path`, with the maps and lists that lead to it made as needed.
fn place<'a>(root: &'a mut Data, path: &ValuePath) -> Result<&'a mut Data, String> {
    let mut slot = root;
    for (position, step) in path.0.iter().enumerate() {
        let empty = || match path.0.get(position + 1) {
            Some(Step::Index(_)) => Data::from(Vec::new()),
            _ => Data::from(Table::new()),
        };
        let conflict = |kind| {
            let name = ValuePath(path.0[..position].to_vec());
            format!("cannot set {path}, because {name} is already set and is not a {kind}")
        };
        slot = match step {
            Step::Key(key) => {
                let table = slot.as_map_mut().ok_or_else(|| conflict("map"))?;
                table.entry(key.clone()).or_insert_with(empty)
            }
            Step::Index(index) => {
                let items = slot.as_list_mut().ok_or_else(|| conflict("list"))?;
                items.resize(items.len().max(index + 1), Data::Null);
                let item = &mut items[*index];
                // In a list, a map replaces whatever is there; a list replaces only a gap.
                let wants_map = matches!(path.0.get(position + 1), Some(Step::Key(_)));
                if *item == Data::Null || wants_map && item.as_map().is_none() {
                    *item = empty();
                }
                item
            }
        };
    }
    Ok(slot)
}
