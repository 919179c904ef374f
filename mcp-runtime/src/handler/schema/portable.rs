//! Rewrites what schemars generates into forms that no known client rejects.

use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// Rewrites `schema` and all below it. In an `input`, leaving a property out replaces `null`.
pub(super) fn rewrite(schema: &mut Value, input: bool) {
    if *schema == true {
        *schema = json!({});
    }
    let Value::Object(object) = schema else {
        return;
    };
    if input {
        forbid_null_in_optional_properties(object);
    }
    collapse_unit_variants(object);
    if object
        .get("format")
        .and_then(Value::as_str)
        .is_some_and(is_rust_number)
    {
        object.remove("format");
    }
    move_null_out_of_type(object);
    for (keyword, value) in object {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs", Value::Object(schemas)) => {
                schemas
                    .values_mut()
                    .for_each(|schema| rewrite(schema, input));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(|schema| rewrite(schema, input));
            }
            ("items" | "additionalProperties" | "unevaluatedProperties", schema) => {
                rewrite(schema, input);
            }
            _ => {}
        }
    }
}

fn is_rust_number(format: &str) -> bool {
    matches!(
        format.trim_end_matches(|c: char| c.is_ascii_digit()),
        "int" | "uint" | "float" | "double"
    )
}

fn forbid_null_in_optional_properties(object: &mut Object) {
    let required = object
        .get("required")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    let Some(Value::Object(properties)) = object.get_mut("properties") else {
        return;
    };
    for (name, property) in properties {
        if let Value::Object(property) = property
            && !required.iter().any(|required| required == name)
        {
            forbid_null(property);
        }
    }
}

fn forbid_null(schema: &mut Object) {
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    remove_null_type(schema);
    let Some(Value::Array(branches)) = schema.get_mut("anyOf") else {
        return;
    };
    if branches.len() > 1 {
        branches.retain(|branch| branch["type"] != "null");
    }
    if let [Value::Object(only)] = branches.as_mut_slice() {
        let only = std::mem::take(only);
        schema.remove("anyOf");
        for (keyword, value) in only {
            schema.entry(keyword).or_insert(value);
        }
    }
}

/// Takes `null` out of a type array, and says whether it was there.
fn remove_null_type(schema: &mut Object) -> bool {
    let Some(Value::Array(types)) = schema.get_mut("type") else {
        return false;
    };
    let Some(at) = types.iter().position(|kind| kind == "null") else {
        return false;
    };
    types.remove(at);
    if let [only] = types.as_mut_slice() {
        schema["type"] = only.take();
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    true
}

fn move_null_out_of_type(schema: &mut Object) {
    if remove_null_type(schema) {
        let mut inner = std::mem::take(schema);
        schema.extend(
            ["description", "default", "$defs"]
                .iter()
                .filter_map(|key| inner.remove_entry(*key)),
        );
        schema.insert("anyOf".into(), json!([inner, {"type": "null"}]));
    }
}

/// An enum with documented variants arrives as a `oneOf` of constants. Models and forms do better
/// with a plain `enum`, so the variants' docs move into the description.
fn collapse_unit_variants(schema: &mut Object) {
    let Some(Value::Array(branches)) = schema.get("oneOf") else {
        return;
    };
    let mut choices = Vec::new();
    let mut lines = Vec::from_iter(
        schema
            .get("description")
            .and_then(Value::as_str)
            .map(String::from),
    );
    for branch in branches {
        match (&branch["const"], &branch["enum"]) {
            (Value::String(choice), _) => {
                choices.push(json!(choice));
                lines.extend(
                    branch["description"]
                        .as_str()
                        .map(|doc| format!("- {choice}: {doc}")),
                );
            }
            (_, Value::Array(more)) if branch["type"] == "string" => choices.extend(more.clone()),
            _ => return,
        }
    }
    schema.remove("oneOf");
    schema.insert("type".into(), json!("string"));
    schema.insert("enum".into(), json!(choices));
    if !lines.is_empty() {
        schema.insert("description".into(), json!(lines.join("\n")));
    }
}
