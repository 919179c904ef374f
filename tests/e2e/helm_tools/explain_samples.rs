//! `explain_chart` on public charts, judged by where Helm prints a marker.
//!
//! `SAMPLE_CHARTS` names another folder of archives, and `SEED` picks other values.

use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};
use go_template::{Data, Table};
use helm_inspect::trace::with_value;
use helm_render::chart::Chart;
use helm_render::render::{Options, documents, render};
use helm_render::values::{Step, ValuePath, data_json};
use helm_render::yaml;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::Value;
use workspace_tests::process::workspace_root;

use super::{HelmTools, only};

const MARKER: &str = "zqmarkerqz";
/// How many values of a chart are tried until one is printed, and how many of its fields are asked about.
const ATTEMPTS: usize = 12;
const FIELDS: usize = 3;

fn texts(path: ValuePath, data: &Data) -> Vec<(ValuePath, String)> {
    match data {
        Data::String(text) => vec![(path, text.to_string())],
        Data::Map(table) => table
            .iter()
            .flat_map(|(key, inner)| texts(path.key(key.clone()), inner))
            .collect(),
        Data::List(items) => (0..items.len())
            .flat_map(|index| texts(path.then(Step::Index(index)), &items[index]))
            .collect(),
        _ => Vec::new(),
    }
}

/// A random text among the defaults that is printed, and the values that set it to the marker.
fn marked(chart: &Arc<Chart>, rng: &mut StdRng) -> Option<(ValuePath, Table)> {
    let mut options = Options {
        lenient: true,
        skip_schema: true,
        trace: true,
        ..Options::default()
    };
    let defaults = render(chart, &Table::new(), &options)
        .ok()?
        .trace
        .values
        .clone();
    options.trace = false;
    let mut paths = texts(ValuePath::default(), &Data::Map(defaults));
    // A subchart's copy of a global cannot be set.
    paths.retain(|(path, _)| {
        !path.to_string().contains('[') && !path.to_string().contains(".global.")
    });
    paths.sample(rng, ATTEMPTS).find_map(|(path, _)| {
        let values = with_value(&Table::new(), path, MARKER.into());
        let rendered = render(chart, &values, &options).ok()?;
        let is_printed = rendered
            .manifests
            .iter()
            .any(|manifest| manifest.content.text().contains(MARKER));
        is_printed.then(|| (path.clone(), values))
    })
}

#[tokio::test]
#[ignore = "needs helm and ../shared"]
async fn the_marked_value_is_among_the_first_three() -> Result<()> {
    let folder = std::env::var("SAMPLE_CHARTS")
        .map_or(workspace_root().join("../shared/charts"), Into::into)
        .canonicalize()?;
    let mut rng = StdRng::seed_from_u64(std::env::var("SEED").map_or(Ok(1), |seed| seed.parse())?);
    let server =
        HelmTools::start(&["-local-charts", &folder.to_string_lossy(), "-job-cpu=1m"]).await;
    let mut archives = Vec::from_iter(
        std::fs::read_dir(&folder)?
            .flatten()
            .map(|entry| entry.path()),
    );
    archives.retain(|path| path.extension().is_some_and(|extension| extension == "tgz"));
    archives.sort();
    let mut asked = 0;
    let mut named = 0;
    let mut largest = 0;
    for archive in archives {
        let Some((path, values)) = marked(&Arc::new(Chart::from_path(&archive, None)?), &mut rng)
        else {
            continue;
        };
        let values = data_json(&values.into()).to_string();
        let mut helm = Command::new("helm");
        helm.arg("template").arg(&archive).args([
            "--skip-schema-validation",
            "--set-json",
            &values,
        ]);
        let mut fields = Vec::new();
        for document in documents(&helm.output()?.stdout) {
            let head = yaml::manifest_head(document)?;
            let printed = texts(ValuePath::default(), &yaml::parse(document)?).into_iter();
            let printed = printed.filter(|(_, text)| text.contains(MARKER));
            fields.extend(
                printed
                    .map(|(field, _)| (format!("{}/{}", head.kind, head.name), field.to_string())),
            );
        }
        for (resource, field) in fields.sample(&mut rng, FIELDS) {
            let chart = only(&format!("file://{}", archive.display()));
            let arguments = with!(chart, "values": values, "resource": resource, "field": field);
            let answer = server.call("explain_chart", arguments).await;
            let answer =
                answer.map_or_else(|error| Ok(error.into()), |text| text.parse::<Value>())?;
            asked += 1;
            largest = largest.max(answer.to_string().len());
            if (0..3).any(|rank| answer["values"][rank]["path"] == path.to_string()) {
                named += 1;
            } else {
                println!(
                    "{}: {path} in {resource} {field}: {answer}",
                    archive.display()
                );
            }
        }
    }
    println!("{named} of {asked} fields name their value; the largest answer has {largest} bytes");
    ensure!(asked > 0 && named * 100 >= asked * 97 && largest < 4096);
    Ok(())
}
