//! The changes that the cluster accepts, and that may lose data, stop a service or widen access.

mod access;
mod storage;

use go_template::Data;
use kube_check::Step;
use kube_check::fields::{at, text_at};

use super::Concern;
use super::fields::is_crd_changed;
use super::lost::Lost;
use super::release::Upgrade;
use super::resource::{CRD, Resource};

/// The gravest first.
pub(super) fn find(upgrade: &Upgrade<'_>, lost: &[Lost]) -> Vec<Concern> {
    let mut risks = storage::risks(upgrade);
    risks.extend(lost.iter().map(|lost| lost.concern(upgrade)));
    risks.extend(
        upgrade
            .applied()
            .filter_map(|new| generated_secret(upgrade, new)),
    );
    risks.extend(
        upgrade
            .removed()
            .filter_map(|old| replacement(upgrade, old)),
    );
    risks.extend(
        upgrade
            .new
            .resources
            .values()
            .filter_map(|new| stale_crd(upgrade, new)),
    );
    risks.extend(
        upgrade
            .applied()
            .flat_map(|new| access::risks(upgrade, new)),
    );
    risks
}

/// The workloads whose pods are replaced because their template changes.
pub(super) fn restarts(upgrade: &Upgrade<'_>) -> Vec<String> {
    let restarts = |new: &&Resource| {
        let rolls = ["Deployment", "StatefulSet", "DaemonSet"]
            .iter()
            .any(|kind| new.is(kind))
            && text_at(&new.data, "spec.updateStrategy.type") != "OnDelete";
        let template = ["spec", "template"].map(|key| Step::Key(key.into()));
        let changes = |old: &Resource| {
            upgrade
                .installed
                .changed_fields(&old.data, &new.data)
                .iter()
                .any(|field| field.0.starts_with(&template))
        };
        rolls && upgrade.existing(&new.id).is_some_and(changes)
    };
    let named = upgrade
        .applied()
        .filter(restarts)
        .map(|new| upgrade.label(&new.id));
    named
        .map(|(name, namespace)| {
            if namespace.is_empty() {
                name
            } else {
                format!("{name} in {namespace}")
            }
        })
        .collect()
}

fn generated_secret(upgrade: &Upgrade<'_>, new: &Resource) -> Option<Concern> {
    let old = upgrade.predecessor(new).filter(|_| new.is("Secret"))?;
    let content = |secret: &Resource| {
        at(&upgrade.installed.stored(&secret.data), "data")
            .as_map()
            .cloned()
            .unwrap_or_default()
    };
    let (before, after) = (content(old), content(new));
    let other_draw = upgrade
        .new
        .resources
        .get(&(new.id.clone(), new.is_hook))
        .map(content)?;
    // A generated key under a new name replaces one that goes.
    let loses_keys = before.keys().any(|key| !after.contains_key(key));
    let generated = after.iter().filter(|(key, value)| {
        other_draw.get(*key) != Some(value) && (loses_keys || before.contains_key(*key))
    });
    let keys: Vec<_> = generated.map(|(key, _)| key.to_string()).collect();
    (!keys.is_empty()).then(|| {
        upgrade.concern(
            new,
            "data",
            format_args!(
                "the chart generates {} anew, while stored data and clients go on using the old",
                keys.join(", ")
            ),
            "give the current ones as values, or name an existing Secret",
        )
    })
}

fn replacement(upgrade: &Upgrade<'_>, old: &Resource) -> Option<Concern> {
    let new = upgrade
        .counterpart(old, upgrade.actual())
        .filter(|new| new.id != old.id)?;
    let (field, successor) = match () {
        () if new.id.kind != old.id.kind => ("kind", new.id.to_string()),
        () if new.id.name != old.id.name => ("metadata.name", new.id.to_string()),
        () => (
            "metadata.namespace",
            format!("one in the namespace {}", new.id.namespace),
        ),
    };
    let harm = if old.is_workload() {
        "its pods are deleted without waiting for the new ones"
    } else if old.is("Service") && *at(&old.data, "spec.type") == Data::from("LoadBalancer") {
        "its load balancer and address go"
    } else {
        return None;
    };
    Some(upgrade.concern(
        old,
        field,
        format_args!("it is replaced by {successor}: {harm}"),
        "keep the old name through the chart's values, or plan for downtime",
    ))
}

fn stale_crd(upgrade: &Upgrade<'_>, new: &Resource) -> Option<Concern> {
    if new.manifest.is_some() || !new.is(CRD) {
        return None;
    }
    let why = match upgrade.existing(&new.id) {
        Some(old) if is_crd_changed(old, new) => "it changed, and Helm does not upgrade crds/",
        Some(_) => return None,
        None => "it is new, and Helm installs crds/ only on a first install",
    };
    Some(upgrade.concern(
        new,
        "spec",
        why,
        "apply it first: kubectl apply --server-side",
    ))
}
