//! `toYaml`, `fromYaml` and their kin.

use go_template::{
    Budget, Context, Data, Error, ErrorKind, Functions, Limit, List, Map, Result, Str, Value,
};

use super::{or_empty, or_error_list, or_error_map};
use crate::yaml;

/// How much YAML is read in one step, and what setting up a reader costs.
const BYTES_PER_STEP: usize = 8;
const START_STEPS: usize = 20;

pub(super) fn register(table: &mut Functions) {
    table
        .add("toYaml", |cx: &Context, value: Value| {
            or_empty(write(cx, &value, yaml::to_yaml))
        })
        .add("mustToYaml", |cx: &Context, value: Value| {
            write(cx, &value, yaml::to_yaml)
        })
        .add("toYamlPretty", |cx: &Context, value: Value| {
            or_empty(write(
                cx,
                &without_json(cx.budget(), &value)?,
                yaml::to_yaml_pretty,
            ))
        })
        .add("fromYaml", |cx: &Context, text: Str| {
            or_error_map(read(cx, &text, yaml::parse_map))
        })
        .add("fromYamlArray", |cx: &Context, text: Str| {
            or_error_list(read(cx, &text, yaml::parse_list))
        });
}

fn write(cx: &Context, value: &Value, emit: fn(&Budget, &Data) -> Result<Vec<u8>>) -> Result<Str> {
    emit(cx.budget(), &value.to_data(cx.budget())?).map(Str::from)
}

/// `toYamlPretty` does not go through JSON, so to it a nil collection is an empty one, and bytes
/// are numbers.
fn without_json(budget: &Budget, value: &Value) -> Result<Value> {
    budget.nest(|| {
        if let Some(map) = value.as_map() {
            let entries = map
                .to_vec()
                .into_iter()
                .map(|(key, item)| Ok((key, without_json(budget, &item)?)));
            return entries.collect::<Result<Map>>().map(Value::Map);
        }
        match value.as_list() {
            Some(items) => items
                .iter()
                .map(|item| without_json(budget, item))
                .collect::<Result<List>>()
                .map(Value::List),
            None => Ok(value.clone()),
        }
    })
}

fn read<T: Into<Data>>(
    cx: &Context,
    text: &[u8],
    parse: fn(&[u8]) -> Result<T, yaml::Error>,
) -> Result<Value> {
    let nodes = text
        .iter()
        .filter(|byte| matches!(byte, b',' | b'[' | b'{' | b':' | b'\n'))
        .count();
    cx.budget()
        .steps(START_STEPS + text.len() / BYTES_PER_STEP + nodes)?;
    let document = parse(text).map_err(|error| match error {
        yaml::Error::TooDeep => Error::of_kind(ErrorKind::Limit(Limit::Nesting), error),
        _ if error.is_limit() => Error::of_kind(ErrorKind::Limit(Limit::Bytes), error),
        _ => Error::new(error),
    })?;
    Ok(document.into().into())
}
