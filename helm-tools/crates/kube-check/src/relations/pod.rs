//! References and amounts inside a pod.

use foldhash::{HashMap, HashSet};
use go_template::Data;

use crate::fields::{list_at, text_at};
use crate::finding::suggestion;
use crate::formats::Format;
use crate::node::{Node, for_repeats};
use crate::quantity::{quantity, thousandths};

const DEFAULT_GRACE_SECONDS: f64 = 30.0;
const VARIABLE_FIELDS: [&str; 9] = [
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
const FILE_FIELDS: [&str; 5] = [
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "metadata.labels",
    "metadata.annotations",
];
const PROFILES: &str = "runtime/default, unconfined or localhost/NAME";
const RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

pub(super) fn spec(pod: Node<'_>) {
    let containers = || {
        pod.get("containers")
            .items()
            .chain(pod.get("initContainers").items())
    };
    let names = containers().map(|container| container.get("name"));
    for_repeats(
        names,
        |name| Some(name.text()),
        |name| {
            name.refuse(format_args!(
                "another container is also named {}",
                name.shown()
            ))
        },
    );

    // Whether each volume is a claim. A StatefulSet adds one for each of its claim templates.
    let templates = list_at(pod.root().data, "spec.volumeClaimTemplates")
        .iter()
        .map(|claim| (text_at(claim, "metadata.name"), true));
    let is_claim = |volume: &Data| {
        volume
            .get("persistentVolumeClaim")
            .or(volume.get("ephemeral"))
            .is_some()
    };
    let own = list_at(pod.data, "volumes")
        .iter()
        .map(|volume| (text_at(volume, "name"), is_claim(volume)));
    let volumes: HashMap<_, _> = own.chain(templates).collect();
    let claims: HashSet<_> = list_at(pod.data, "resourceClaims")
        .iter()
        .map(|claim| text_at(claim, "name"))
        .collect();
    let grace = pod
        .get("terminationGracePeriodSeconds")
        .number()
        .unwrap_or(DEFAULT_GRACE_SECONDS);

    for container in containers() {
        for mount in container
            .get("volumeMounts")
            .items()
            .chain(container.get("volumeDevices").items())
        {
            let name = mount.get("name");
            match volumes.get(name.text()) {
                None => name.refuse(format_args!(
                    "the pod has no volume named {}{}",
                    name.shown(),
                    suggestion(name.text(), volumes.keys().copied())
                )),
                Some(false) if mount.data.get("devicePath").is_some() => name.refuse(
                    "a device must come from a persistentVolumeClaim or an ephemeral volume",
                ),
                Some(_) => {}
            }
        }
        for name in container
            .at("resources.claims")
            .items()
            .map(|claim| claim.get("name"))
        {
            if pod.release() >= 34 && !claims.contains(name.text()) {
                name.refuse(format_args!(
                    "the pod's resourceClaims have none named {}",
                    name.shown()
                ));
            }
        }
        for (_, handler) in container.get("lifecycle").entries() {
            let sleep = handler.at("sleep.seconds");
            if sleep
                .number()
                .is_some_and(|seconds| seconds > grace.max(1.0))
            {
                sleep.refuse(format_args!(
                    "may be at most the pod's terminationGracePeriodSeconds, which is {grace}"
                ));
            }
        }
        let proc_mount = container.at("securityContext.procMount");
        if pod.release() >= 33
            && proc_mount.text() == "Unmasked"
            && *pod.get("hostUsers").data != Data::Bool(false)
        {
            proc_mount.refuse("may be Unmasked only if the pod has hostUsers: false");
        }
    }
    host_ports(pod);
    if pod.release() >= 34 {
        pod_limits(pod);
    }
    for sysctl in pod.at("securityContext.sysctls").items() {
        if pod.get("hostNetwork").is_true()
            && matches!(
                sysctl.get("name").text().split_once(['.', '/']),
                Some(("net", _))
            )
        {
            sysctl
                .get("name")
                .refuse("a network parameter may not be set when hostNetwork is true");
        }
    }
}

/// A few annotations stand for fields, and are checked as those are.
pub(super) fn annotations(pod: Node<'_>) {
    for (key, value) in pod.at("metadata.annotations").entries() {
        let is_profile = || {
            matches!(value.text(), "runtime/default" | "unconfined")
                || value.text().starts_with("localhost/")
        };
        let (is_valid, wanted) = match key.split_once('/') {
            Some(("container.apparmor.security.beta.kubernetes.io", name)) => {
                let mut containers = list_at(pod.data, "spec.containers")
                    .iter()
                    .chain(list_at(pod.data, "spec.initContainers"));
                if !containers.any(|container| text_at(container, "name") == name) {
                    value.refuse("names a container that the pod does not have");
                }
                (is_profile() || value.is_zero(), PROFILES)
            }
            Some(
                ("seccomp.security.alpha.kubernetes.io", "pod")
                | ("container.seccomp.security.alpha.kubernetes.io", _),
            ) => (is_profile() || value.text() == "docker/default", PROFILES),
            Some(("controller.kubernetes.io", "pod-deletion-cost")) => {
                (value.text().parse::<i32>().is_ok(), "a whole number")
            }
            _ => continue,
        };
        if !is_valid {
            value.refuse(format_args!("{} must be {wanted}", value.shown()));
        }
    }
}

fn pod_limits(pod: Node<'_>) {
    for (name, most) in pod.at("resources.limits").entries() {
        for limit in pod
            .get("containers")
            .items()
            .map(|container| container.at("resources.limits").get(name))
        {
            if thousandths(limit.data)
                .zip(thousandths(most.data))
                .is_some_and(|(own, most)| own > most)
            {
                limit.refuse(format_args!(
                    "is above the pod's own limit, {}",
                    most.shown()
                ));
            }
        }
    }
}

fn host_ports(pod: Node<'_>) {
    let ports = || {
        pod.get("containers")
            .items()
            .flat_map(|container| container.get("ports").items())
            .filter(|port| !port.get("hostPort").is_zero())
    };
    for_repeats(
        ports(),
        |port| {
            Some((
                port.get("hostPort").number()?.to_bits(),
                port.get("protocol").text_or("TCP"),
                port.get("hostIP").text(),
            ))
        },
        |port| {
            port.get("hostPort")
                .refuse("another port of the pod takes the same host port")
        },
    );
    if pod.get("hostNetwork").is_true() {
        for port in ports()
            .filter(|port| port.get("hostPort").number() != port.get("containerPort").number())
        {
            port.get("hostPort")
                .refuse("must equal containerPort when hostNetwork is true");
        }
    }
}

pub(super) fn resources(requirements: Node<'_>) {
    let (limits, requests) = (requirements.get("limits"), requirements.get("requests"));
    let all = || limits.entries().chain(requests.entries());
    let is_extended = |name: &str| name.contains('/') && !name.contains("kubernetes.io/");
    let is_huge_pages = |name: &str| name.starts_with("hugepages-");
    for (name, amount) in all() {
        if name.contains('/') || is_huge_pages(name) {
            Format::QualifiedName.check_key(name, amount);
        } else if !RESOURCES.contains(&name) {
            amount.refuse(format_args!("is not a resource: those are cpu, memory, ephemeral-storage, hugepages-SIZE and names such as example.com/gpu{}", suggestion(name, RESOURCES)));
        }
        match quantity(amount.data) {
            Some(value) if value < 0.0 => amount.refuse("may not be negative"),
            Some(value) if is_extended(name) && value.fract() != 0.0 => {
                amount.refuse("must be a whole number")
            }
            _ => {}
        }
        if is_huge_pages(name) && !all().any(|(other, _)| matches!(other, "cpu" | "memory")) {
            amount.refuse("huge pages need cpu or memory beside them");
        }
    }
    for (name, request) in requests.entries() {
        // The server reads a null as an amount of zero.
        let amount = |data: &Data| {
            if *data == Data::Null {
                Some(0.0)
            } else {
                thousandths(data)
            }
        };
        let must_equal = is_extended(name) || is_huge_pages(name);
        let Some(limit) = limits.data.get(name) else {
            if must_equal {
                request.refuse("needs an equal limit, since this resource cannot be overcommitted");
            }
            continue;
        };
        let shown = || {
            if *limit == Data::Null {
                "null, which counts as 0".to_owned()
            } else {
                limits.get(name).shown()
            }
        };
        match amount(request.data).zip(amount(limit)) {
            Some((asked, limit)) if must_equal && asked != limit => {
                request.refuse(format_args!("must equal its limit, {}", shown()))
            }
            Some((asked, limit)) if asked > limit => request.refuse(format_args!(
                "the request {} is above its limit, {}; lower it, or raise the limit",
                request.shown(),
                shown()
            )),
            _ => {}
        }
    }
}

pub(super) fn variable_source(source: Node<'_>) {
    // The server still takes this old name of `spec.nodeName`.
    if source.at("fieldRef.fieldPath").text() != "spec.host" {
        field_path(source, &VARIABLE_FIELDS);
    }
}

pub(super) fn downward_file(file: Node<'_>) {
    field_path(file, &FILE_FIELDS);
}

fn field_path(source: Node<'_>, allowed: &[&str]) {
    let path = source.at("fieldRef.fieldPath");
    match path
        .text()
        .strip_suffix("']")
        .and_then(|path| path.split_once("['"))
    {
        Some(("metadata.labels", key)) => Format::QualifiedName.check_key(key, path),
        Some(("metadata.annotations", key)) => Format::AnyCaseQualifiedName.check_key(key, path),
        _ if path.text().is_empty() || allowed.contains(&path.text()) => {}
        _ => path.refuse(
            path.not_among(
                &[
                    allowed,
                    &["metadata.labels['KEY']", "metadata.annotations['KEY']"],
                ]
                .concat(),
            ),
        ),
    }
}

pub(super) fn resource_field(selector: Node<'_>) {
    let (resource, divisor) = (selector.get("resource"), selector.get("divisor"));
    let name = match resource.text().split_once('.') {
        Some(("limits" | "requests", name)) if RESOURCES.contains(&name) || name.starts_with("hugepages-") => name,
        _ => return resource.refuse("must be limits.NAME or requests.NAME, for cpu, memory, ephemeral-storage or huge pages"),
    };
    let Some(value) = quantity(divisor.data).filter(|value| *value != 0.0) else {
        return;
    };
    if name == "cpu" && value != 1.0 && value != 0.001 {
        divisor.refuse("must be 1 or 1m for cpu");
    } else if name != "cpu"
        && !(0..=6).any(|power| value == 1000f64.powi(power) || value == 1024f64.powi(power))
    {
        divisor.refuse("must be 1, or one unit such as 1Mi or 1G");
    }
}

pub(super) fn projected(volume: Node<'_>) {
    let files = volume
        .get("sources")
        .items()
        .flat_map(|source| source.entries())
        .flat_map(|(_, source)| source.get("items").items());
    for_repeats(
        files.map(|file| file.get("path")),
        |path| Some(path.text()),
        |path| path.refuse(format_args!("another source also writes {}", path.shown())),
    );
}

pub(super) fn access_modes(spec: Node<'_>) {
    let modes = spec.get("accessModes");
    let is_single = |mode: Node<'_>| mode.text() == "ReadWriteOncePod";
    if modes.items().any(is_single) && !modes.items().all(is_single) {
        modes.refuse("may not have ReadWriteOncePod beside other modes");
    }
}
