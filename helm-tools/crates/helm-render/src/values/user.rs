//! The values that a user gives: files, `--set` and its kin, and JSON.

use std::borrow::Cow;
use std::io;

use bstr::ByteSlice;
use go_template::{Data, Str, Table};

use super::ValuesError;
use super::json::from_json;
use super::set::{self, Syntax};
use crate::chart::Chart;
use crate::yaml::{self};

/// Collects a user's values; what comes later wins. Helm applies all files, then `--set-json`,
/// `--set`, `--set-string`, `--set-file` and `--set-literal`, whatever their order on the command
/// line.
#[derive(Clone, Debug, Default)]
pub struct UserValues(Table);

impl UserValues {
    /// Adds a values file, as `-f` does. It may hold several documents.
    pub fn add_file(&mut self, text: &[u8]) -> Result<(), ValuesError> {
        self.add(read_file(text)?);
        Ok(())
    }

    /// Adds values that are parsed already.
    pub fn add(&mut self, values: Table) {
        overlay(&mut self.0, values);
    }

    /// Applies an argument of `--set`.
    pub fn set(&mut self, line: &str) -> Result<(), ValuesError> {
        set::apply(&mut self.0, line, Syntax::Typed)
    }

    /// Applies an argument of `--set-string`.
    pub fn set_string(&mut self, line: &str) -> Result<(), ValuesError> {
        set::apply(&mut self.0, line, Syntax::Strings)
    }

    /// Applies an argument of `--set-file`, whose files `read` reads.
    pub fn set_file(
        &mut self,
        line: &str,
        read: fn(&str) -> io::Result<Vec<u8>>,
    ) -> Result<(), ValuesError> {
        set::apply(&mut self.0, line, Syntax::Files(read))
    }

    /// Applies an argument of `--set-literal`.
    pub fn set_literal(&mut self, line: &str) -> Result<(), ValuesError> {
        set::apply(&mut self.0, line, Syntax::Literal)
    }

    /// Applies an argument of `--set-json`: assignments, or one object.
    pub fn set_json(&mut self, line: &str) -> Result<(), ValuesError> {
        if !line.trim_start().starts_with('{') {
            return set::apply(&mut self.0, line, Syntax::Json);
        }
        let object = serde_json::from_str(line).map_err(|error| Syntax::Json.error(error))?;
        self.add(from_json(&object));
        Ok(())
    }

    /// The result.
    pub fn into_table(self) -> Table {
        self.0
    }
}

/// Reads top-level keys such as `image.tag` as paths. A key that the chart's values hold literally,
/// such as `grafana.ini`, stays as it is, and so do all nested keys.
pub fn expand_dotted_keys(chart: &Chart, values: Table) -> Table {
    let defaults = chart.values().ok();
    let is_literal = |key: &Str| {
        let parts = key.split_str(".").count();
        parts == 1 || parts > set::MAX_NESTING || defaults.is_some_and(|d| d.contains_key(key))
    };
    let (mut expanded, dotted): (Table, Table) =
        values.into_iter().partition(|(key, _)| is_literal(key));
    for (path, value) in dotted {
        let keys = split_path(chart, &path.text());
        let nested = keys
            .into_iter()
            .rfold(value, |inner, key| Table::from([(key, inner)]).into());
        overlay(&mut expanded, nested.as_map().cloned().unwrap_or_default());
    }
    expanded
}

/// Splits at dots, except at `\.` and inside a dotted key that the defaults hold at that place.
fn split_path(chart: &Chart, path: &str) -> Vec<Str> {
    let escaped = path.replace(r"\.", "\0");
    let parts: Vec<_> = escaped
        .split('.')
        .map(|part| part.replace('\0', "."))
        .collect();
    let mut rest = parts.as_slice();
    let mut keys = Vec::new();
    let mut chart = Some(chart);
    let mut tables: Vec<&Table> = Vec::new();
    while !rest.is_empty() {
        tables.extend(
            chart
                .and_then(|chart| chart.values().ok())
                .map(|table| &**table),
        );
        let held = |count: &usize| {
            let key = rest[..*count].join(".");
            tables
                .iter()
                .any(|table| table.contains_key(key.as_bytes()))
        };
        let count = (2..=rest.len()).rfind(held).unwrap_or(1);
        let key = rest[..count].join(".");
        tables = tables
            .iter()
            .filter_map(|table| table.get(key.as_bytes())?.as_map())
            .collect();
        chart = chart
            .and_then(|chart| chart.subchart(&key))
            .map(|chart| &**chart);
        keys.push(key.into());
        rest = &rest[count..];
    }
    keys
}

/// Reads a values file, whose documents are laid over one another.
pub fn read_file(text: &[u8]) -> Result<Table, yaml::Error> {
    let mut values = Table::new();
    for (lines_before, document) in documents(text)? {
        let document = yaml::parse_map(&document).map_err(|mut error| {
            if let yaml::Error::Syntax { line, .. } = &mut error {
                *line += lines_before;
            }
            yaml::Error::of_encoding(text).unwrap_or(error)
        })?;
        overlay(&mut values, document);
    }
    Ok(values)
}

/// The number of lines before a document, and its text, which ends in a newline.
type Piece<'a> = (usize, Cow<'a, [u8]>);

/// Cuts a values file at lines that start with `---`, as Helm does before it parses anything.
fn documents(text: &[u8]) -> Result<Vec<Piece<'_>>, yaml::Error> {
    let mut documents = Vec::new();
    let mut start = 0;
    let mut lines_before = 0;
    for at in text
        .find_iter("---")
        .filter(|at| *at == 0 || text[at - 1] == b'\n')
    {
        let line = text[at..]
            .lines_with_terminator()
            .next()
            .unwrap_or_default();
        let trailer = line[3..].trim_ascii();
        if !trailer.is_empty() && !trailer.starts_with(b"#") {
            return Err(yaml::Error::Separator(trailer.to_str_lossy().into_owned()));
        }
        if at > start {
            documents.push((lines_before, Cow::Borrowed(&text[start..at])));
            lines_before += 1 + memchr::memchr_iter(b'\n', &text[start..at]).count();
            start = at + line.len();
        }
    }
    match &text[start..] {
        [] => {}
        last @ [.., b'\n'] => documents.push((lines_before, last.into())),
        last => documents.push((lines_before, [last, b"\n"].concat().into())),
    }
    Ok(documents)
}

/// Lays `over` on `base`: maps merge, and anything else replaces.
fn overlay(base: &mut Table, over: Table) {
    if base.is_empty() {
        *base = over;
        return;
    }
    for (key, value) in over {
        match (base.get_mut(&key).and_then(Data::as_map_mut), value) {
            (Some(inner), Data::Map(over)) => overlay(inner, std::sync::Arc::unwrap_or_clone(over)),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
