//! Selectors and ranges of the kinds that run pods.

use go_template::Data;

use crate::fields::{list_at, text};
use crate::node::{Node, quoted};

const DEFAULT_DEADLINE_SECONDS: f64 = 600.0;
const MAX_USER_PRIORITY: f64 = 1e9;

pub(super) fn deployment(spec: Node<'_>) {
    selector(spec);
    let (deadline, ready) = (
        spec.get("progressDeadlineSeconds"),
        spec.get("minReadySeconds"),
    );
    let seconds = deadline.number().unwrap_or(DEFAULT_DEADLINE_SECONDS);
    if seconds <= ready.number().unwrap_or(0.0) {
        let given = if deadline.is_null() { ready } else { deadline };
        given.refuse(format_args!(
            "progressDeadlineSeconds, which is {seconds}, must be above minReadySeconds"
        ));
    }
}

/// A workload's selector must select something, and its own pods among that.
pub(super) fn selector(spec: Node<'_>) {
    let selector = spec.get("selector");
    if selector.get("matchLabels").is_zero() && selector.get("matchExpressions").is_zero() {
        selector.refuse("must select at least one label");
    }
    selects_template(spec);
}

fn selects_template(spec: Node<'_>) {
    let labels = spec.at("template.metadata.labels");
    for (key, wanted) in spec.at("selector.matchLabels").entries() {
        match labels.data.get(key) {
            Some(value) if text(value) == wanted.text() => {}
            Some(_) => labels.get(key).refuse(format_args!(
                "is {}, but the selector asks for {}; they must match",
                labels.get(key).shown(),
                wanted.shown()
            )),
            None => labels.refuse(format_args!(
                "must have the label {}, which the selector asks for",
                quoted(key)
            )),
        }
    }
    for expression in spec.at("selector.matchExpressions").items() {
        let value = labels.data.get(expression.get("key").text());
        let is_listed =
            value.is_some_and(|value: &Data| list_at(expression.data, "values").contains(value));
        let holds = match expression.get("operator").text() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            _ => true,
        };
        if !holds {
            expression.refuse("does not match the labels of the pod template");
        }
    }
}

pub(super) fn job(job: Node<'_>) {
    let spec = job.get("spec");
    if spec.get("manualSelector").is_true() {
        return selects_template(spec);
    }
    let generated = [
        "controller-uid",
        "job-name",
        "batch.kubernetes.io/controller-uid",
        "batch.kubernetes.io/job-name",
    ];
    if spec
        .at("selector.matchLabels")
        .entries()
        .any(|(key, _)| !generated.contains(&key))
    {
        spec.get("selector")
            .refuse("is made by the server: remove it, or set manualSelector: true");
    }
    for key in [generated[1], generated[3]] {
        let label = spec.at("template.metadata.labels").get(key);
        if !label.is_null() && label.text() != job.at("metadata.name").text() {
            label.refuse("must be the Job's name, unless manualSelector is true");
        }
    }
}

pub(super) fn autoscaler(spec: Node<'_>) {
    let (least, most) = (spec.get("minReplicas"), spec.get("maxReplicas"));
    if least
        .number()
        .zip(most.number())
        .is_some_and(|(least, most)| least > most)
    {
        least.refuse(format_args!(
            "{} is above maxReplicas, which is {}",
            least.shown(),
            most.shown()
        ));
    }
    let can_scale_from_zero = spec
        .get("metrics")
        .items()
        .any(|metric| matches!(metric.get("type").text(), "Object" | "External"));
    if least.number() == Some(0.0) && !can_scale_from_zero {
        least.refuse("may be 0 only with a metric of type Object or External");
    }
}

pub(super) fn scaling_rules(rules: Node<'_>) {
    if rules
        .get("policies")
        .data
        .as_list()
        .is_some_and(<[Data]>::is_empty)
    {
        rules
            .get("policies")
            .refuse("needs at least one policy; leave the key out for the default ones");
    }
}

pub(super) fn priority_class(class: Node<'_>) {
    let (name, value) = (class.at("metadata.name"), class.get("value"));
    if matches!(
        name.text(),
        "system-node-critical" | "system-cluster-critical"
    ) {
        return;
    }
    if name.text().starts_with("system-") {
        name.refuse("may not start with \"system-\"");
    }
    if value
        .number()
        .is_some_and(|value| f64::from(value as i64 as i32) > MAX_USER_PRIORITY)
    {
        value.refuse(format_args!("may be at most {MAX_USER_PRIORITY}"));
    }
}
