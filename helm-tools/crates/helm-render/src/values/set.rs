//! The language of `--set`: `a.b[0]=1,c={x,y}`.

use std::fmt::Display;
use std::io;

use go_template::{Data, Table};

use super::json::json_data;
use super::{Step, ValuePath, ValuesError};

/// Helm's limit on the dots in one name.
pub(super) const MAX_NESTING: usize = 30;
const MAX_INDEX: usize = 65_536;

/// How the text after `=` is read.
#[derive(Clone, Copy)]
pub(super) enum Syntax {
    /// Booleans, null and integers are recognised.
    Typed,
    Strings,
    Json,
    /// Each value names a file, which this reads.
    Files(fn(&str) -> io::Result<Vec<u8>>),
    /// The rest of the line is one string, and nothing is escaped.
    Literal,
}

impl Syntax {
    pub(super) fn error(self, problem: impl Display) -> ValuesError {
        let flag = match self {
            Self::Typed => "--set",
            Self::Strings => "--set-string",
            Self::Json => "--set-json",
            Self::Files(_) => "--set-file",
            Self::Literal => "--set-literal",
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
        while !self.rest.is_empty() {
            let (path, has_value) = self.name()?;
            let names_item = matches!(path.0.last(), Some(Step::Index(_)));
            // Helm adds no item to a list if the line ends early: `a[0]`, and even `a[0].b=`.
            let ends_early = self.rest.is_empty()
                && !names_item
                && !matches!(self.syntax, Syntax::Json | Syntax::Literal);
            let value = has_value.then(|| self.value()).transpose()?;
            if path.0.first() == Some(&Step::Key("".into())) || !(has_value || names_item) {
                continue;
            }
            if let (Some(slot), Some(value)) =
                (place(root, &path, has_value && !ends_early)?, value)
            {
                *slot = value;
            }
        }
        Ok(())
    }

    /// Reads a name, and says whether `=` followed it before the line ended.
    fn name(&mut self) -> Result<(ValuePath, bool), String> {
        let stops = match self.syntax {
            Syntax::Literal => "=[.",
            _ => "=[.,",
        };
        let mut path = ValuePath::default();
        for _ in 0..=MAX_NESTING {
            let (key, mut stop) = self.until(stops);
            match stop {
                None if key.is_empty() => return Ok((path, false)),
                None => return Err(format!("key {key:?} has no value")),
                Some(',') => return Err(format!("key {key:?} has no value (cannot end with ,)")),
                _ if key.is_empty() && !path.0.is_empty() => {
                    return Err(format!("key map \"{path}\" has no value"));
                }
                _ => path.0.push(Step::Key(key.into())),
            }
            while stop == Some('[') && path.0.len() < crate::yaml::MAX_DEPTH {
                let (index, Some(_)) = self.until("]") else {
                    return Ok((path, false));
                };
                path.0.push(Step::Index(parse_index(&index)?));
                let extra;
                (extra, stop) = self.until("=[.");
                if !extra.is_empty() {
                    return Err(format!("unexpected data at end of array index: {extra:?}"));
                }
            }
            match stop {
                Some('.') => {}
                Some('[') => break,
                stop => return Ok((path, stop.is_some())),
            }
        }
        Err(format!(
            "a name is nested deeper than the limit of {MAX_NESTING} levels"
        ))
    }

    /// Reads a value, and the comma after it.
    fn value(&mut self) -> Result<Data, String> {
        match self.syntax {
            Syntax::Json => return self.json(),
            Syntax::Literal => return Ok(std::mem::take(&mut self.rest).into()),
            _ if self.rest.is_empty() => return Ok("".into()),
            _ => {}
        }
        if !self.skip('{') {
            let (text, _) = self.until(",");
            return self.scalar(text);
        }
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(",}");
            let stop = stop.ok_or("list must terminate with '}'")?;
            items.push(self.scalar(text)?);
            if stop == '}' {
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

    fn scalar(&self, text: String) -> Result<Data, String> {
        match self.syntax {
            Syntax::Typed => Ok(typed(text)),
            Syntax::Files(read) => read(&text)
                .map(|content| Data::String(content.into()))
                .map_err(|error| format!("cannot read {text:?}: {error}")),
            _ => Ok(text.into()),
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
                Some('\\') if !matches!(self.syntax, Syntax::Literal) => text.extend(chars.next()),
                Some(c) if !stops.contains(c) => text.push(c),
                stop => break stop,
            }
        };
        self.rest = chars.as_str();
        (text, stop)
    }
}

fn typed(text: String) -> Data {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    match text.parse::<i64>() {
        Ok(int) if text == "0" || !text.starts_with('0') => int.into(),
        _ if is("true") || is("false") => is("true").into(),
        _ if is("null") => Data::Null,
        _ => text.into(),
    }
}

fn parse_index(text: &str) -> Result<usize, String> {
    let index = text.parse().ok().filter(|index| *index <= MAX_INDEX);
    index.ok_or_else(|| format!("index {text:?} is not a number from 0 to {MAX_INDEX}"))
}

/// The slot at `path`, with the maps and lists that lead to it made as needed. There is none
/// past the end of a list, unless lists `may_grow`.
fn place<'a>(
    root: &'a mut Data,
    path: &ValuePath,
    may_grow: bool,
) -> Result<Option<&'a mut Data>, String> {
    let mut slot = root;
    for (position, step) in path.0.iter().enumerate() {
        let next = path.0.get(position + 1);
        let empty = || match next {
            Some(Step::Index(_)) => Data::from(Vec::new()),
            Some(Step::Key(_)) => Data::from(Table::new()),
            None => Data::Null,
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
                if *index >= items.len() && !may_grow {
                    return Ok(None);
                }
                items.resize(items.len().max(index + 1), Data::Null);
                let item = &mut items[*index];
                // In a list, a map replaces whatever is there; a list replaces only a gap.
                let wants_map = matches!(next, Some(Step::Key(_)));
                if *item == Data::Null || wants_map && item.as_map().is_none() {
                    *item = empty();
                }
                item
            }
        };
    }
    Ok(Some(slot))
}
