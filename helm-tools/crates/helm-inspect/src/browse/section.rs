//! A subtree of values.yaml as it is written, and its part of the schema.

use go_template::Data;

use super::{BrowseError, entry_at, heading, outline_of, write_subcharts};
use crate::comments::{line_end, line_start};
use crate::declaration::Declaration;
use crate::outline::{Outline, Shape};
use helm_render::values::{self, Step};
use helm_render::yaml;

pub(super) fn write(text: &mut String, declared: &Declaration<'_>) -> Result<(), BrowseError> {
    for layer in &declared.layers {
        let Some(default) = &layer.default else {
            continue;
        };
        let outline = outline_of(layer.chart)?;
        let written = match entry_at(&outline, declared, layer) {
            Some(None) => Some(outline.text.clone()),
            Some(Some(entry)) => as_written(&outline, entry),
            None => None,
        };
        let written = written.unwrap_or_else(|| as_yaml(&declared.path.0[layer.start..], default));
        add(text, &heading(declared, layer, "values.yaml"), &written);
    }
    write_subcharts(text, declared);
    for layer in &declared.layers {
        for excerpt in layer.schemas.iter().flat_map(|schemas| schemas.excerpts()) {
            add(
                text,
                &heading(declared, layer, "values.schema.json"),
                &to_yaml(&values::json_data(&excerpt)),
            );
        }
    }
    Ok(())
}

/// Writes the commented-out keys at and under `rest`, which continues the path of `declared`.
pub(super) fn write_examples(
    text: &mut String,
    declared: &Declaration<'_>,
    rest: &[Step],
) -> Result<(), BrowseError> {
    for layer in &declared.layers {
        let outline = outline_of(layer.chart)?;
        let wanted = [&declared.path.0[layer.start..], rest].concat();
        let is_wanted = |comment: &&_| {
            outline
                .example_path(comment)
                .is_some_and(|path| path.0.starts_with(&wanted))
        };
        let mut found = outline.comments.iter().filter(is_wanted);
        if let Some(first) = found.next() {
            let last = found.next_back().unwrap_or(first);
            let lines = line_start(&outline.text, first.span.start)..last.span.end;
            add(
                text,
                &heading(declared, layer, "values.yaml"),
                &format!("# It is only commented out:\n{}", &outline.text[lines]),
            );
        }
    }
    Ok(())
}

fn add(text: &mut String, heading: &str, body: &str) {
    if !text.is_empty() {
        text.push_str("---\n");
    }
    text.extend([heading, body.trim_end(), "\n"]);
}

/// The entry's lines under the keys that lead to it, or `None` if they share a line with other entries.
fn as_written(outline: &Outline, index: usize) -> Option<String> {
    let Outline { text, entries, .. } = outline;
    let mut lines = vec![text.get(entries[index].lines.clone())?];
    for outer in outline.lineage(Some(index)).map(|outer| &entries[outer]) {
        let start = line_start(text, outer.start);
        if !text.get(start..outer.start)?.trim().is_empty() || matches!(outer.step, Step::Index(_))
        {
            return None;
        }
        if outer.start != entries[index].start {
            let line = text.get(start..line_end(text, outer.start + 1))?;
            // A brace that opens here closes outside the entry.
            if line.chars().find(|c| "{#".contains(*c)) == Some('{') {
                return None;
            }
            lines.push(line);
        }
    }
    lines.reverse();
    let mut written = lines.concat();
    // What an alias stands for is written elsewhere, so it is added.
    if entries[index..entries[index].next]
        .iter()
        .any(|entry| matches!(entry.shape, Shape::Alias(_)))
    {
        let path = outline.path(Some(index));
        let values = Data::from(values::read_file(text.as_bytes()).ok()?);
        let value = path.find(&values)?;
        written = format!("{}\n# With its aliases spelt out:\n", written.trim_end());
        written.extend(
            as_yaml(&path.0, value)
                .lines()
                .map(|line| format!("# {line}\n")),
        );
    }
    Some(written)
}

/// `value` under the keys of `path`, for where the file's own text cannot be cut out.
fn as_yaml(path: &[Step], value: &Data) -> String {
    to_yaml(&path.iter().rfold(value.clone(), |inner, step| match step {
        Step::Key(key) => go_template::Table::from([(key.clone(), inner)]).into(),
        Step::Index(_) => vec![inner].into(),
    }))
}

fn to_yaml(data: &Data) -> String {
    match yaml::to_yaml(data) {
        Ok(text) => String::from_utf8_lossy(&text).into_owned(),
        Err(error) => format!("# It cannot be shown: {error}"),
    }
}
