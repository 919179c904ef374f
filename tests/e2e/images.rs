//! Image discovery on the sample charts, against the containers in Helm's output.

#![cfg(test)]

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use go_template::{Data, Table};
use helm_inspect::images::{Answer, Found, Registry, Request, discover, list};
use helm_inspect::trace::{Traced, with_value};
use helm_render::chart::Chart;
use helm_render::render::{Manifest, Options, render};
use helm_render::values::{UserValues, ValuePath, data_json};
use helm_render::yaml;
use workspace_tests::process::workspace_root;

const POD_SPECS: [&[&str]; 3] = [
    &["spec"],
    &["spec", "template", "spec"],
    &["spec", "jobTemplate", "spec", "template", "spec"],
];

/// What Helm prints, unless it refuses the chart.
fn helm(archive: &Path, arguments: impl IntoIterator<Item = String>) -> Option<String> {
    let mut helm = Command::new("timeout");
    helm.args(["-s", "KILL", "120", "helm", "template"])
        .arg(archive)
        .args(arguments);
    let output = helm.output().expect("timeout is on PATH");
    assert!(
        matches!(output.status.code(), Some(0 | 1)),
        "helm did not run: {output:?}"
    );
    output
        .status
        .success()
        .then(|| String::from_utf8(output.stdout).unwrap())
}

fn containers(printed: &str) -> BTreeSet<String> {
    let documents = printed.split("\n---\n");
    let documents = documents.filter(|document| document.contains("ontainers"));
    containers_of(documents.map(|document| yaml::parse(document.as_bytes()).unwrap()))
}

fn containers_of(resources: impl Iterator<Item = Data>) -> BTreeSet<String> {
    let mut images = BTreeSet::new();
    for resource in resources {
        let specs = POD_SPECS
            .iter()
            .filter_map(|path| path.iter().try_fold(&resource, |data, key| data.get(key)));
        let lists = specs
            .flat_map(|spec| ["containers", "initContainers"].map(|key| spec.get(key)?.as_list()));
        images.extend(
            lists
                .flatten()
                .flatten()
                .filter_map(|container| Some(container.get("image")?.as_string()?.to_string())),
        );
    }
    images
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
}

/// `SAMPLE_CHARTS` names another folder of charts.
fn archives() -> Vec<PathBuf> {
    let folder = std::env::var_os("SAMPLE_CHARTS")
        .map_or_else(|| workspace_root().join("../shared/charts"), PathBuf::from);
    let is_archive = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "tgz");
    let mut archives = Vec::from_iter(files_in(&folder).filter(is_archive));
    archives.sort();
    archives
}

/// What `check` gives for each sample chart, on two threads.
pub(crate) fn for_samples<T: Send>(check: impl Fn(&Path, &Arc<Chart>) -> T + Sync) -> Vec<T> {
    let archives = Mutex::new(archives().into_iter());
    let next = || archives.lock().unwrap().next();
    let work = || {
        let load = |archive: &Path| Arc::new(Chart::from_path(archive, None).unwrap());
        Vec::from_iter(std::iter::from_fn(next).map(|archive| check(&archive, &load(&archive))))
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(work);
        work().into_iter().chain(other.join().unwrap()).collect()
    })
}

fn answer(chart: &Arc<Chart>, all: bool, registry: Option<Registry>) -> Answer {
    let traced = Traced::render(chart, &Table::new(), &Options::default()).unwrap();
    list(
        &traced,
        &Request {
            recursive: true,
            all,
            registry,
            cpu_used: None,
        },
    )
}

/// Every `false` in the defaults of the chart and its subcharts.
fn switches(chart: &Chart, prefix: &ValuePath) -> BTreeSet<ValuePath> {
    let mut found = BTreeSet::new();
    let mut pending = vec![(prefix.clone(), Data::Map(chart.values().unwrap().clone()))];
    while let Some((path, value)) = pending.pop() {
        match value {
            Data::Bool(false) => drop(found.insert(path)),
            Data::Map(table) => pending.extend(
                table
                    .iter()
                    .map(|(key, inner)| (path.key(key.clone()), inner.clone())),
            ),
            _ => {}
        }
    }
    for key in chart.subchart_keys() {
        found.extend(
            chart
                .subchart(key)
                .into_iter()
                .flat_map(|inner| switches(inner, &prefix.key(key))),
        );
    }
    found
}

/// The container images that Helm prints only with some switch on, each with the first such switch.
fn images_of_switches(archive: &Path, chart: &Arc<Chart>) -> Vec<(ValuePath, String)> {
    // Whole renders by our engine, which is much faster, pick the switches that Helm is asked about.
    let options = Options {
        lenient: true,
        skip_schema: true,
        ..Options::default()
    };
    let ours = |values: &Table| {
        let manifests = render(chart, values, &options).map(|rendered| rendered.manifests);
        containers_of(manifests.unwrap_or_default().iter().map(Manifest::data))
    };
    let mut known = ours(&Table::new());
    let mut found = Vec::new();
    for path in switches(chart, &ValuePath::default()) {
        if ours(&with_value(&Table::new(), &path, true.into())).is_subset(&known) {
            continue;
        }
        for image in containers(&helm(archive, [format!("--set={path}=true")]).unwrap_or_default())
        {
            // What no runtime can pull is a warning of ours, and no image.
            let is_image = image != "auto"
                && !image.ends_with(':')
                && !image.starts_with([':', '/'])
                && !image.is_empty();
            if known.insert(image.clone()) && is_image {
                found.push((path.clone(), image));
            }
        }
    }
    found
}

#[test]
#[ignore = "needs helm and ../shared"]
fn all_has_the_images_that_any_one_switch_gives() {
    let checked = for_samples(|archive, chart| {
        let listed = answer(chart, true, None).images;
        let given = images_of_switches(archive, chart).into_iter();
        Vec::from_iter(given.map(|(path, image)| {
            let is_listed = listed.iter().any(|listed| listed.full_image == image);
            (!is_listed).then(|| format!("{} {path}: {image}", chart.metadata().name))
        }))
    })
    .concat();
    let (total, missed) = (checked.len(), Vec::from_iter(checked.iter().flatten()));
    println!(
        "{} of {total} images that a switch gives; missed: {missed:#?}",
        total - missed.len()
    );
    assert!(total > 0 && missed.len() * 100 <= total * 2);
}

/// What becomes of a container image with the values for a registry.
#[derive(Clone, Debug, PartialEq)]
enum Relocated {
    Moved,
    NamedAsUnmoved,
    Fault(String),
}

fn relocated(archive: &Path, chart: &Arc<Chart>) -> Vec<Relocated> {
    const MIRROR: &str = "mirror.test/proxy";
    let name = &chart.metadata().name;
    let relocation = answer(chart, false, Registry::parse(MIRROR)).relocation;
    let relocation = relocation.unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, data_json(&relocation.values.into()).to_string()).unwrap();
    let Some(printed) = helm(archive, [format!("--values={}", file.path().display())]) else {
        let fault = |_| Relocated::Fault(format!("{name}: Helm refuses the values"));
        return Vec::from_iter(helm(archive, []).map(fault));
    };
    let images = containers(&printed).into_iter();
    Vec::from_iter(images.filter(|image| image != "auto").map(|image| {
        if image.starts_with(MIRROR) {
            Relocated::Moved
        } else if relocation.unmoved.contains(&image) {
            println!("{name}: no value moves {image}");
            Relocated::NamedAsUnmoved
        } else {
            Relocated::Fault(format!("{name}: {image}"))
        }
    }))
}

#[test]
#[ignore = "needs helm and ../shared"]
fn helm_renders_no_image_outside_the_registry_but_those_named() {
    let mut rest = for_samples(relocated).concat();
    let [moved, named] = [Relocated::Moved, Relocated::NamedAsUnmoved]
        .map(|wanted| rest.extract_if(.., |found| *found == wanted).count());
    println!("{moved} container images moved, {named} named as unmoved; faults: {rest:#?}");
    assert!(rest.is_empty() && moved > 5 * named);
}

/// Checks a chart with its defaults and with each values file, and counts the images compared.
fn check(archive: &Path, chart: &Arc<Chart>) -> usize {
    let files = files_in(
        &archive
            .with_file_name("values")
            .join(&chart.metadata().name),
    );
    let counts = [None].into_iter().chain(files.map(Some)).map(|file| {
        let mut values = UserValues::default();
        if let Some(file) = &file {
            values.add_file(&std::fs::read(file).unwrap()).unwrap();
        }
        let rendered = render(
            chart,
            &values.into_table(),
            &Options {
                lenient: true,
                ..Options::default()
            },
        )
        .unwrap();
        let found = discover(&rendered, true)
            .images
            .into_iter()
            .filter(|image| image.found == Found::Container);
        let ours: BTreeSet<_> = found.map(|image| image.full_image).collect();
        let flag = file
            .as_ref()
            .map(|file| format!("--values={}", file.display()));
        let mut helms = containers(&helm(archive, flag).unwrap_or_default());
        // This placeholder gets a warning, since something else fills it in.
        helms.remove("auto");
        assert_eq!(
            Vec::from_iter(helms.difference(&ours)),
            [""; 0],
            "{archive:?} with {file:?}"
        );
        helms.len()
    });
    counts.sum()
}

#[test]
#[ignore = "needs helm and ../shared"]
fn no_container_image_of_the_sample_charts_is_missed() {
    let compared: usize = for_samples(check).iter().sum();
    assert!(
        compared > 300,
        "only {compared} images were compared; is ../shared there?"
    );
}
