//! The HTTP headers that repeat parts of a modern request for gateways, and must agree with it.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{RpcError, excerpt};

pub(crate) const PROTOCOL_VERSION: &str = "mcp-protocol-version";
pub(crate) const METHOD: &str = "mcp-method";
pub(crate) const NAME: &str = "mcp-name";

/// A request's headers, whatever holds them.
pub(crate) trait Headers {
    /// The value of the header with this lower-case name. It is an error if the header is repeated
    /// or is not ASCII.
    fn single(&self, name: &str) -> Result<Option<&str>, RpcError>;
}

pub(crate) fn mismatch(name: &str, problem: &str) -> RpcError {
    let message = format!("the {name} header {problem}");
    RpcError::new(RpcError::HEADER_MISMATCH, message)
}

/// Checks that a header's value is the one in the body.
pub(crate) fn expect(name: &str, found: Option<&str>, body: &str) -> Result<(), RpcError> {
    let problem = match found {
        Some(found) if found == body => return Ok(()),
        Some(found) => format!("is {:?}, but", excerpt(found)),
        None => "is missing;".to_owned(),
    };
    let problem = format!("{problem} the body has {:?}", excerpt(body));
    Err(mismatch(name, &problem))
}

/// The value of a header that may be written `=?base64?...?=`.
pub(crate) fn decoded<'a>(
    headers: &'a dyn Headers,
    name: &str,
) -> Result<Option<Cow<'a, str>>, RpcError> {
    let value = headers.single(name)?;
    let Some(encoded) = value.and_then(|value| value.strip_prefix("=?base64?")?.strip_suffix("?="))
    else {
        return Ok(value.map(Cow::Borrowed));
    };
    let bytes = BASE64_STANDARD.decode(encoded).ok();
    let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(|text| Some(text.into()))
        .ok_or_else(|| mismatch(name, "is not UTF-8 text in padded Base64"))
}

/// The arguments that a tool's schema marks with `x-mcp-header`.
#[derive(Debug, Default)]
pub(crate) struct MirroredArguments(Vec<Mirrored>);

#[derive(Debug)]
struct Mirrored {
    header: String,
    /// Where the argument is, as a JSON Pointer.
    pointer: String,
}

impl MirroredArguments {
    /// Fails on a mark for which clients would drop the whole tool.
    pub(crate) fn from_schema(schema: &Value) -> Result<Self, String> {
        let mut found = Self::default();
        found.collect(schema, "")?;
        Ok(found)
    }

    fn collect(&mut self, schema: &Value, parent: &str) -> Result<(), String> {
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            let pointer = format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"));
            self.collect(property, &pointer)?;
            let Some(mark) = property.get("x-mcp-header") else {
                continue;
            };
            let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
            let name = mark
                .as_str()
                .filter(|name| !name.is_empty() && name.chars().all(is_token))
                .ok_or_else(|| format!("the x-mcp-header of `{key}` is not a header name"))?;
            if !matches!(
                property["type"].as_str(),
                Some("string" | "integer" | "boolean")
            ) {
                return Err(format!(
                    "`{key}` has x-mcp-header, so it must be a string, an integer or a boolean"
                ));
            }
            let header = format!("mcp-param-{}", name.to_ascii_lowercase());
            if self.0.iter().any(|other| other.header == header) {
                return Err(format!("two arguments have the x-mcp-header {name}"));
            }
            self.0.push(Mirrored { header, pointer });
        }
        Ok(())
    }

    pub(crate) fn check(
        &self,
        headers: &dyn Headers,
        arguments: Option<&RawValue>,
    ) -> Result<(), RpcError> {
        if self.0.is_empty() {
            return Ok(());
        }
        let arguments: Value = super::parameter("arguments", arguments)?;
        for Mirrored { header, pointer } in &self.0 {
            let found = decoded(headers, header)?;
            match (arguments.pointer(pointer), found.as_deref()) {
                (None | Some(Value::Null), None) => {}
                (None | Some(Value::Null), Some(_)) => {
                    return Err(mismatch(header, "has no argument to match in the body"));
                }
                (Some(Value::Number(number)), Some(found))
                    if found.parse().ok() == number.as_f64() => {}
                (Some(Value::String(text)), found) => expect(header, found, text)?,
                (Some(other), found) => expect(header, found, &other.to_string())?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    impl Headers for Option<&str> {
        fn single(&self, name: &str) -> Result<Option<&str>, RpcError> {
            Ok(self.filter(|_| name == "mcp-param-zone"))
        }
    }

    #[test]
    fn a_nested_argument_must_match_its_header() {
        let zone = json!({"type": "string", "x-mcp-header": "Zone"});
        let schema = json!({"properties": {"a/b": {"properties": {"zone": zone}}}});
        let mirrored = MirroredArguments::from_schema(&schema).unwrap();
        for (value, header, agrees) in [
            (json!("west"), Some("west"), true),
            (json!("west"), Some("West"), false),
            (json!("west"), None, false),
            (json!(" é"), Some("=?base64?IMOp?="), true),
            (json!("a"), Some("=?base64?YQ?="), false),
            (json!(42), Some("42.0"), true),
            (json!(42), Some("43"), false),
            (json!(true), Some("true"), true),
            (json!(null), None, true),
            (json!(null), Some("west"), false),
        ] {
            let arguments = json!({"a/b": {"zone": value}});
            let arguments = serde_json::value::to_raw_value(&arguments).unwrap();
            let checked = mirrored.check(&header, Some(&arguments));
            assert_eq!(checked.is_ok(), agrees, "{arguments} {header:?}");
        }
    }

    #[test]
    fn marks_that_clients_reject_are_refused() {
        let marked = |kind, name| json!({"type": kind, "x-mcp-header": name});
        for properties in [
            json!({"a": marked("string", "")}),
            json!({"a": marked("string", "two words")}),
            json!({"a": marked("number", "A")}),
            json!({"a": marked("string", "A"), "b": marked("string", "a")}),
        ] {
            let schema = json!({"properties": properties});
            assert!(MirroredArguments::from_schema(&schema).is_err(), "{schema}");
        }
    }
}
