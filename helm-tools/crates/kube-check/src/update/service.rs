//! What an update may not change in a Service, and what the server keeps or drops by itself.

use go_template::Data;

use super::{Refusal, refusal};
use crate::fields::{at, list_at, text_at};
use crate::node::{is_zero, shown};
use crate::rules::slot;

/// The server drops these from a Service whose new type has no use for them, if they did not change.
pub(super) const DROPPED_WITH_TYPE: [&str; 9] = [
    "allocateLoadBalancerNodePorts",
    "clusterIP",
    "clusterIPs",
    "externalTrafficPolicy",
    "healthCheckNodePort",
    "ipFamilies",
    "ipFamilyPolicy",
    "loadBalancerClass",
    "nodePort",
];

/// A Service keeps what it was allocated, even where the new manifest clears it.
pub(super) fn keep_allocated(applied: &mut Data, live: &Data) {
    for key in ["clusterIP", "healthCheckNodePort"] {
        if at(applied, "spec").get(key).is_none_or(is_zero)
            && let Some(kept) = at(live, "spec").get(key)
        {
            *slot(applied, ["spec", key]) = kept.clone();
        }
    }
}

pub(super) fn refusals(old: &Data, live: &Data, applied: &Data) -> Vec<Refusal> {
    let both = |test: &dyn Fn(&Data) -> bool| test(live) && test(applied);
    let has_address = both(&|side| text_at(side, "spec.type") != "ExternalName");
    let is_load_balancer = both(&|side| text_at(side, "spec.type") == "LoadBalancer");
    let has_health_check =
        is_load_balancer && both(&|side| text_at(side, "spec.externalTrafficPolicy") == "Local");
    let mut refusals = Vec::new();
    for (field, is_fixed) in [
        ("spec.clusterIP", has_address),
        ("spec.loadBalancerClass", is_load_balancer),
        ("spec.healthCheckNodePort", has_health_check),
    ] {
        let (before, after) = (at(live, field), at(applied, field));
        if is_fixed && before != after {
            let was = if at(old, field) == before {
                shown(before)
            } else {
                "what the server allocated".to_owned()
            };
            let message = format!(
                "cannot change once set: it goes from {was} to {}",
                shown(after)
            );
            refusals.push(refusal(
                field,
                message,
                "keep what the Service has, or delete it first, which changes its addresses",
            ));
        }
    }
    if let [Some(before), Some(after)] =
        [live, applied].map(|side| list_at(side, "spec.ipFamilies").first())
        && has_address
        && before != after
        && text_at(live, "spec.clusterIP") != "None"
    {
        refusals.push(refusal(
            "spec.ipFamilies",
            format!("the first family cannot change from {}", shown(before)),
            "keep it, or delete the Service first",
        ));
    }
    let is_headless = both(&|side| text_at(side, "spec.clusterIP") == "None");
    let names_families = !is_zero(at(applied, "spec.ipFamilyPolicy"));
    if is_headless
        && !names_families
        && is_zero(at(old, "spec.ipFamilyPolicy"))
        && is_zero(at(live, "spec.selector"))
        && !is_zero(at(applied, "spec.selector"))
    {
        let message = "is refused on a cluster with one IP family: the server made this headless Service require both while it had no selector";
        refusals.push(refusal(
            "spec.selector",
            message.to_owned(),
            "delete the Service first",
        ));
    }
    refusals
}
