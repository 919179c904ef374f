//! Wider RBAC, and new privileges for pods.

use std::collections::{BTreeMap, BTreeSet};

use go_template::Data;
use kube_check::fields::{at, list_at, text_at};

use crate::diff::Concern;
use crate::diff::release::Upgrade;
use crate::diff::resource::Resource;

const REVIEW: &str = "check that you mean to grant this";
/// How many resources one risk names. The role's changes have them all.
const MAX_NAMED: usize = 6;
/// What is named first, since it leads to more access.
const SENSITIVE: [&str; 8] = [
    "*",
    "secrets",
    "pods/exec",
    "serviceaccounts/token",
    "clusterroles",
    "clusterrolebindings",
    "roles",
    "rolebindings",
];

pub(super) fn risks(upgrade: &Upgrade<'_>, new: &Resource) -> Option<Concern> {
    let old = upgrade.predecessor(new);
    let (field, why) = if is_role(new) {
        ("rules", wider_rules(upgrade, old, new)?)
    } else if new.is("RoleBinding") || new.is("ClusterRoleBinding") {
        wider_binding(upgrade, old, new)?
    } else {
        let had = old.map(privileges).unwrap_or_default();
        let gained: Vec<_> = privileges(new)
            .into_iter()
            .filter(|privilege| !had.contains(privilege))
            .collect();
        let lifted = old.map(|old| {
            restrictions(old)
                .difference(&restrictions(new))
                .map(|restriction| format!("no longer {restriction}"))
                .collect::<Vec<_>>()
        });
        let all = [gained, lifted.unwrap_or_default()].concat();
        (
            new.pod().filter(|_| !all.is_empty())?,
            format!("its pods get new privileges: {}", all.join(", ")),
        )
    };
    Some(upgrade.concern(new, field, why, REVIEW))
}

fn is_role(resource: &Resource) -> bool {
    resource.is("Role") || resource.is("ClusterRole")
}

fn words<'a>(rule: &'a Data, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    list_at(rule, key).iter().map(kube_check::fields::text)
}

/// Whether the list `key` of `rule` covers `wanted`, by RBAC's wildcards. `pods/*` is none.
fn allows(rule: &Data, key: &str, wanted: &str) -> bool {
    let subresource = wanted.split_once('/').map(|(_, subresource)| subresource);
    words(rule, key).any(|word| match key {
        _ if word == wanted || word == "*" => true,
        "resources" => subresource.is_some() && word.strip_prefix("*/") == subresource,
        "nonResourceURLs" => word
            .strip_suffix('*')
            .is_some_and(|start| wanted.starts_with(start)),
        _ => false,
    })
}

fn wider_rules(upgrade: &Upgrade<'_>, old: Option<&Resource>, new: &Resource) -> Option<String> {
    // A role without a predecessor may be a part of one that goes.
    let reaches =
        |role: &&Resource| role.is("ClusterRole") || role.id.namespace == new.id.namespace;
    let gone = upgrade
        .removed()
        .filter(|role| old.is_none() && is_role(role));
    let granted: Vec<_> = old
        .into_iter()
        .chain(gone)
        .filter(reaches)
        .flat_map(|role| list_at(&role.data, "rules"))
        .collect();
    let mut gained = BTreeMap::<_, BTreeSet<_>>::new();
    for rule in list_at(&new.data, "rules") {
        let names: Vec<_> = words(rule, "resourceNames").collect();
        let covers_names = |old: &Data| {
            list_at(old, "resourceNames").is_empty()
                || !names.is_empty()
                    && names
                        .iter()
                        .all(|name| words(old, "resourceNames").any(|own| own == *name))
        };
        let resources = words(rule, "apiGroups").flat_map(|group| {
            words(rule, "resources").map(move |resource| ("resources", Some(group), resource))
        });
        for (key, group, resource) in resources
            .chain(words(rule, "nonResourceURLs").map(|url| ("nonResourceURLs", None, url)))
        {
            let covering: Vec<_> = granted
                .iter()
                .filter(|old| {
                    group.is_none_or(|group| allows(old, "apiGroups", group))
                        && allows(old, key, resource)
                        && covers_names(old)
                })
                .collect();
            for verb in words(rule, "verbs")
                .filter(|verb| !covering.iter().any(|old| allows(old, "verbs", verb)))
            {
                gained
                    .entry((
                        !SENSITIVE.contains(&resource),
                        resource,
                        group.unwrap_or_default(),
                    ))
                    .or_default()
                    .insert(verb);
            }
        }
    }
    let named = gained
        .iter()
        .take(MAX_NAMED)
        .map(|((_, resource, group), verbs)| {
            let dot = if group.is_empty() { "" } else { "." };
            format!(
                "{resource}{dot}{group} ({})",
                Vec::from_iter(verbs.iter().copied()).join(" ")
            )
        });
    let more = gained
        .len()
        .checked_sub(MAX_NAMED)
        .filter(|more| *more > 0)
        .map(|more| format!("{more} more"));
    (!gained.is_empty()).then(|| {
        format!(
            "it newly grants {}",
            named.chain(more).collect::<Vec<_>>().join(", ")
        )
    })
}

fn wider_binding(
    upgrade: &Upgrade<'_>,
    old: Option<&Resource>,
    new: &Resource,
) -> Option<(&'static str, String)> {
    let (kind, name) = (
        text_at(&new.data, "roleRef.kind"),
        text_at(&new.data, "roleRef.name"),
    );
    let role = upgrade
        .actual()
        .values()
        .find(|role| role.is(kind) && role.id.name == name);
    let Some(old) = old.filter(|old| {
        role.is_some() || at(&old.data, "roleRef.name") == at(&new.data, "roleRef.name")
    }) else {
        // A role that is new too is a risk of its own, which says what it grants.
        let scope = if new.is("ClusterRoleBinding") {
            " in the whole cluster"
        } else {
            ""
        };
        return role
            .is_none_or(|role| upgrade.existing(&role.id).is_some())
            .then(|| {
                (
                    "roleRef",
                    format!("it newly grants the {kind} {name}{scope}"),
                )
            });
    };
    let is_renamed = |subject: &Data| {
        let account = upgrade.actual().values().find(|account| {
            account.is("ServiceAccount") && account.id.name == text_at(subject, "name")
        });
        account
            .and_then(|account| upgrade.predecessor(account))
            .is_some_and(|before| {
                list_at(&old.data, "subjects")
                    .iter()
                    .any(|had| text_at(had, "name") == before.id.name)
            })
    };
    let describe =
        |subject: &Data| format!("{} {}", text_at(subject, "kind"), text_at(subject, "name"));
    let namespace = |subject| {
        Some(text_at(subject, "namespace"))
            .filter(|own| !own.is_empty())
            .unwrap_or(&new.id.namespace)
    };
    let had: BTreeSet<_> = list_at(&old.data, "subjects")
        .iter()
        .map(|subject| (describe(subject), namespace(subject)))
        .collect();
    let added = list_at(&new.data, "subjects").iter().filter(|subject| {
        !had.contains(&(describe(subject), namespace(subject))) && !is_renamed(subject)
    });
    let added: Vec<_> = added.map(describe).collect();
    (!added.is_empty()).then(|| {
        (
            "subjects",
            format!("it newly grants the {kind} {name} to {}", added.join(", ")),
        )
    })
}

fn pod_spec(resource: &Resource) -> &Data {
    resource
        .pod()
        .map_or(&Data::Null, |pod| at(&resource.data, pod))
}

/// Each container's security context, with its pod's.
fn contexts(resource: &Resource) -> impl Iterator<Item = (&Data, &Data)> {
    let pod = pod_spec(resource);
    let containers = list_at(pod, "containers")
        .iter()
        .chain(list_at(pod, "initContainers"));
    containers.map(|container| (at(container, "securityContext"), at(pod, "securityContext")))
}

/// A container's own setting, or else its pod's.
fn setting<'a>((own, pod): (&'a Data, &'a Data), key: &str) -> &'a Data {
    Some(at(own, key))
        .filter(|value| **value != Data::Null)
        .unwrap_or(at(pod, key))
}

fn privileges(resource: &Resource) -> BTreeSet<String> {
    let pod = pod_spec(resource);
    let is_on = |value: &Data| *value == Data::Bool(true);
    let mut found: BTreeSet<_> = ["hostNetwork", "hostPID", "hostIPC"]
        .into_iter()
        .filter(|key| is_on(at(pod, key)))
        .map(str::to_owned)
        .collect();
    let host_paths = list_at(pod, "volumes")
        .iter()
        .map(|volume| text_at(volume, "hostPath.path"));
    found.extend(
        host_paths
            .filter(|path| !path.is_empty())
            .map(|path| format!("hostPath {path}")),
    );
    for port in list_at(pod, "containers")
        .iter()
        .flat_map(|container| list_at(container, "ports"))
    {
        found.extend(
            kube_check::quantity(at(port, "hostPort"))
                .filter(|port| *port > 0.0)
                .map(|port| format!("hostPort {port}")),
        );
    }
    for context in contexts(resource) {
        found.extend(is_on(at(context.0, "privileged")).then(|| "privileged".to_owned()));
        found.extend(
            (*setting(context, "runAsUser") == Data::Float(0.0)).then(|| "runAsUser 0".to_owned()),
        );
        found.extend(
            (text_at(setting(context, "seccompProfile"), "type") == "Unconfined")
                .then(|| "seccomp Unconfined".to_owned()),
        );
        found.extend(words(context.0, "capabilities.add").map(|name| format!("capability {name}")));
    }
    found
}

/// The restrictions that hold for every container.
fn restrictions(resource: &Resource) -> BTreeSet<&'static str> {
    let all = |holds: &dyn Fn((&Data, &Data)) -> bool| {
        resource.pod().is_some() && contexts(resource).all(holds)
    };
    let is_not_root = |context: (&Data, &Data)| {
        *setting(context, "runAsNonRoot") == Data::Bool(true)
            || kube_check::quantity(setting(context, "runAsUser")) > Some(0.0)
    };
    let restrictions = [
        ("kept from running as root", all(&is_not_root)),
        (
            "kept from escalating privileges",
            all(&|context| *at(context.0, "allowPrivilegeEscalation") == Data::Bool(false)),
        ),
        (
            "dropping all capabilities",
            all(&|context| {
                words(context.0, "capabilities.drop").any(|name| name.eq_ignore_ascii_case("all"))
            }),
        ),
    ];
    restrictions
        .into_iter()
        .filter(|(_, holds)| *holds)
        .map(|(restriction, _)| restriction)
        .collect()
}
