//! Go's `fmt` and the writing half of `strconv`.

mod directive;
mod float;
mod printer;
mod quote;
mod scalar;

pub use float::float;
pub use quote::quote;

use crate::{Result, Str, Value};
use printer::Printer;
use scalar::Style;

/// `fmt.Sprintf`.
pub(crate) fn sprintf(format: &[u8], arguments: &[Value]) -> Result<Str> {
    let mut out = Vec::with_capacity(format.len() + 24 * arguments.len());
    directive::expand(&mut Printer::new(&mut out), format, arguments)?;
    Ok(out.into())
}

/// `fmt.Sprint`, which puts a space between two operands where neither is a string.
pub(crate) fn sprint(arguments: &[Value]) -> Result<Str> {
    let apart =
        |left: &Value, right: &Value| left.as_string().is_none() && right.as_string().is_none();
    Ok(join(arguments, apart)?.into())
}

/// `fmt.Sprintln`.
pub(crate) fn sprintln(arguments: &[Value]) -> Result<Str> {
    let mut out = join(arguments, |_, _| true)?;
    out.push(b'\n');
    Ok(out.into())
}

/// The value as `%v` prints it.
pub fn to_string(value: &Value) -> Result<Str> {
    match value {
        Value::String(string) => Ok(string.clone()),
        _ => sprint(std::slice::from_ref(value)),
    }
}

fn join(arguments: &[Value], apart: fn(&Value, &Value) -> bool) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        if index > 0 && apart(&arguments[index - 1], argument) {
            out.push(b' ');
        }
        Printer::new(&mut out).operand(argument, Style::default())?;
    }
    Ok(out)
}
