//! `eq`, `ne`, `lt`, `le`, `gt` and `ge`.

use std::rc::Rc;

use crate::{Error, Functions, Rest, Result, Value};

pub(super) fn register(all: &mut Functions) {
    // `gt` and `ge` are negations, as in Go, which makes them true of NaN.
    all.add("eq", equals_any)
        .add("ne", |left: Value, right: Value| {
            equal(&left, &right).map(|equal| !equal)
        })
        .add("lt", |left: Value, right: Value| less(&left, &right))
        .add("ge", |left: Value, right: Value| {
            less(&left, &right).map(|less| !less)
        })
        .add("le", |left: Value, right: Value| at_most(&left, &right))
        .add("gt", |left: Value, right: Value| {
            at_most(&left, &right).map(|at_most| !at_most)
        });
}

fn equals_any(left: Value, candidates: Rest<Value>) -> Result<bool> {
    if candidates.is_empty() {
        return Err("missing argument for comparison".into());
    }
    for candidate in candidates.iter() {
        if equal(&left, candidate)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn equal(left: &Value, right: &Value) -> Result<bool> {
    if let Some((left, right)) = left.as_integer().zip(right.as_integer()) {
        return Ok(left == right);
    }
    Ok(match (left, right) {
        (Value::String(left), Value::String(right)) => left == right,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::Float(left), Value::Float(right)) => left == right,
        (Value::Complex(a, b), Value::Complex(c, d)) => (a, b) == (c, d),
        (Value::Nil, other) | (other, Value::Nil) => is_nil(other),
        _ if left.kind() != right.kind() => return Err(incompatible(left, right)),
        _ if is_nil(left) || is_nil(right) => is_nil(left) == is_nil(right),
        (Value::Object(one), Value::Object(other)) if left.kind() == "ptr" => {
            Rc::ptr_eq(one, other)
        }
        (Value::Object(one), Value::Object(other)) => {
            let mut same = one.type_name() == other.type_name() && one.string() == other.string();
            for ((_, left), (_, right)) in one.fields().iter().zip(other.fields()) {
                same = same && equal(left, &right)?;
            }
            same
        }
        _ => return Err(format!("non-comparable type {}", right.type_name()).into()),
    })
}

fn is_nil(value: &Value) -> bool {
    match value {
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.is_nil(),
        _ => value.is_nil(),
    }
}

fn less(left: &Value, right: &Value) -> Result<bool> {
    if let Some((left, right)) = left.as_integer().zip(right.as_integer()) {
        return Ok(left < right);
    }
    match (left, right) {
        (Value::String(left), Value::String(right)) => Ok(left < right),
        (Value::Float(left), Value::Float(right)) => Ok(left < right),
        _ if left.kind() == right.kind() || left.is_nil() || right.is_nil() => {
            Err("invalid type for comparison".into())
        }
        _ => Err(incompatible(left, right)),
    }
}

fn at_most(left: &Value, right: &Value) -> Result<bool> {
    Ok(less(left, right)? || equal(left, right)?)
}

fn incompatible(left: &Value, right: &Value) -> Error {
    format!(
        "incompatible types for comparison: {} and {}",
        left.type_name(),
        right.type_name()
    )
    .into()
}
