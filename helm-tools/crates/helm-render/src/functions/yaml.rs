//! `toYaml`, `fromYaml` and their kin.

use go_template::{
    Context, Data, Error, ErrorKind, Functions, Limit, List, Map, Result, Str, Value, nest,
};

use super::{Session, or_empty, or_error_list, or_error_map};
use crate::yaml;

pub(super) fn register(table: &mut Functions) {
    table
        .add("toYaml", |value: Value| {
            or_empty(write(&value, yaml::to_yaml))
        })
        .add("mustToYaml", |value: Value| write(&value, yaml::to_yaml))
        .add("toYamlPretty", |value: Value| {
            or_empty(write(&without_json(&value)?, yaml::to_yaml_pretty))
        })
        .add("fromYaml", |cx: &Context, text: Str| {
            or_error_map(read(cx, text, yaml::into_map))
        })
        .add("fromYamlArray", |cx: &Context, text: Str| {
            or_error_list(read(cx, text, yaml::into_list))
        });
}

fn write(value: &Value, emit: fn(&Data) -> Result<Vec<u8>>) -> Result<Str> {
    emit(&value.to_data()?).map(Str::from)
}

/// `toYamlPretty` does not go through JSON, so to it a nil collection is an empty one, and bytes
/// are numbers.
fn without_json(value: &Value) -> Result<Value> {
    nest(|| {
        if let Some(map) = value.as_map() {
            let entries = map
                .to_vec()
                .into_iter()
                .map(|(key, item)| Ok((key, without_json(&item)?)));
            return entries.collect::<Result<Map>>().map(Value::Map);
        }
        match value.as_list() {
            Some(items) => items
                .iter()
                .map(without_json)
                .collect::<Result<List>>()
                .map(Value::List),
            None => Ok(value.clone()),
        }
    })
}

fn read<T: Into<Data>>(
    cx: &Context,
    text: Str,
    expect: fn(Data) -> Result<T, yaml::Error>,
) -> Result<Value> {
    let document = Session::of(cx).document(text);
    let data = document.data().map_err(|error| match error {
        yaml::Error::TooDeep => Error::of_kind(ErrorKind::Limit(Limit::Nesting), error),
        _ => Error::new(error),
    })?;
    Ok(expect(data.clone()).map_err(Error::new)?.into().into())
}
