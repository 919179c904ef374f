//! What extends the API: APIServices, and CRDs with their structural schemas.

use go_template::Data;

use crate::built_in::{self, Scope};
use crate::fields::{at, list_at, text_at};
use crate::node::Node;
use crate::{custom, schema};

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
const UNSUPPORTED: [&str; 8] = [
    "$ref",
    "$schema",
    "additionalItems",
    "definitions",
    "dependencies",
    "id",
    "patternProperties",
    "uniqueItems",
];

fn require_name(resource: Node<'_>, first: &'static str, second: &'static str) {
    let (name, wanted) = (
        resource.at("metadata.name"),
        format!(
            "{}.{}",
            resource.at(first).text(),
            resource.at(second).text()
        ),
    );
    if name.text() != wanted {
        name.refuse(format_args!(
            "must be {wanted:?}: {first}, a dot and {second}"
        ));
    }
}

pub(super) fn api_service(service: Node<'_>) {
    require_name(service, "spec.version", "spec.group");
}

pub(super) fn custom_resource_definition(definition: Node<'_>) {
    require_name(definition, "spec.names.plural", "spec.group");
    let group = definition.at("spec.group").text();
    let approval = definition
        .at("metadata.annotations")
        .get("api-approved.kubernetes.io");
    let is_protected = ["k8s.io", "kubernetes.io"].iter().any(|domain| {
        group
            .strip_suffix(domain)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    });
    if is_protected
        && !approval.text().starts_with("unapproved")
        && !approval.text().contains("://")
    {
        approval.refuse("is required in this group: the URL of its approval, or a reason that starts with \"unapproved\"");
    }
    let versions = definition.at("spec.versions");
    if versions
        .items()
        .filter(|version| version.get("storage").is_true())
        .count()
        != 1
    {
        versions.refuse("exactly one version must have storage: true");
    }
    for root in versions
        .items()
        .map(|version| version.at("schema.openAPIV3Schema"))
        .filter(|root| !root.is_null())
    {
        if !matches!(root.get("type").text(), "" | "object") {
            root.get("type")
                .refuse("must be object at the root of a schema");
        }
        structural(root, true);
    }
}

/// Checks a schema that describes a value. The walk of the CRD's own type has seen it if it `is_decoded`.
fn structural(node: Node<'_>, is_decoded: bool) {
    if !is_decoded && let Some(named) = schema::named("apiextensions.v1.JSONSchemaProps") {
        built_in::check_object(
            node,
            named,
            Scope {
                rules: true,
                unknown_fields: false,
            },
        );
    }
    let mut has_type = false;
    for (key, value) in node.entries().filter(|(_, value)| !value.is_null()) {
        match key {
            "type" if value.is_zero() => {}
            "type" => {
                has_type = true;
                if !TYPES.contains(&value.text()) {
                    value.refuse(value.not_among(&TYPES));
                } else if value.text() == "array" && node.get("items").data.as_map().is_none() {
                    node.get("items")
                        .refuse("is required for an array, as one schema");
                }
            }
            "properties" => value
                .entries()
                .for_each(|(_, property)| structural(property, true)),
            "items" if value.data.as_map().is_some() => structural(value, false),
            "additionalProperties" => additional_properties(node, value),
            "x-kubernetes-int-or-string" => has_type |= value.is_true(),
            "x-kubernetes-preserve-unknown-fields" if value.is_true() => has_type = true,
            "x-kubernetes-preserve-unknown-fields" => value.refuse("must be true, or left out"),
            "x-kubernetes-list-type" => merge_type(node, value, "array", &["atomic", "map", "set"]),
            "x-kubernetes-map-type" => merge_type(node, value, "object", &["atomic", "granular"]),
            "x-kubernetes-list-map-keys" => list_keys(node, value),
            "default" => custom::check_default(value, node.data),
            "allOf" | "anyOf" | "oneOf"
                if !at(node.data, "x-kubernetes-int-or-string").eq(&Data::Bool(true)) =>
            {
                for branch in value.items() {
                    for key in ["default", "description", "nullable", "type"] {
                        if !branch.get(key).is_zero()
                            && !matches!(branch.get(key).text(), "integer" | "string")
                        {
                            branch
                                .get(key)
                                .refuse("may not be set inside allOf, anyOf or oneOf");
                        }
                    }
                }
            }
            _ if UNSUPPORTED.contains(&key) && !value.is_zero() => {
                value.refuse("is not supported in a CRD's schema")
            }
            _ => {}
        }
    }
    if !has_type {
        node.get("type").refuse("is required, unless x-kubernetes-preserve-unknown-fields or x-kubernetes-int-or-string is true");
    }
}

fn additional_properties(node: Node<'_>, value: Node<'_>) {
    match value.data {
        Data::Map(_) => structural(value, false),
        Data::Bool(_) => {}
        _ => value.wrong_type("a schema, true or false"),
    }
    if !value.is_true() && !node.get("properties").is_zero() {
        value.refuse("may not stand beside properties");
    }
}

/// Checks `x-kubernetes-list-type` or `x-kubernetes-map-type`.
fn merge_type(node: Node<'_>, value: Node<'_>, of_type: &str, allowed: &[&str]) {
    if !allowed.contains(&value.text()) {
        value.refuse(value.not_among(allowed));
    } else if node.get("type").text() != of_type {
        value.refuse(format_args!("is only for the type {of_type}"));
    } else if value.text() == "map" && node.get("x-kubernetes-list-map-keys").is_zero() {
        node.get("x-kubernetes-list-map-keys")
            .refuse("is required for a list of type map");
    }
}

fn list_keys(node: Node<'_>, keys: Node<'_>) {
    if !keys.is_zero() && text_at(node.data, "x-kubernetes-list-type") != "map" {
        keys.refuse("needs x-kubernetes-list-type: map");
    }
    built_in::check_set(keys);
    for key in keys.items() {
        let property = at(node.data, "items.properties").get(key.text());
        let is_always_there = |property: &Data| {
            property.get("default").is_some()
                || list_at(node.data, "items.required").contains(key.data)
        };
        if !property.is_some_and(is_always_there) {
            key.refuse("must name a property of the items that is required or has a default");
        }
    }
}
