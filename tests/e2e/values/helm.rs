//! Asks Helm.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use go_template::{Data, Table};
use helm_render::chart::File;
use serde_json::Value as Json;

pub(super) fn chart_yaml(name: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
}

/// A template action that reports the text which `expression` gives.
pub(super) fn report(expression: &str) -> String {
    format!("# report:{{{{ {expression} | b64enc }}}}\n")
}

/// What the templates of the chart reported, or else Helm's error.
pub(super) fn reports(files: &[File], arguments: &[&str]) -> Result<Result<Vec<Vec<u8>>, String>> {
    let folder = tempfile::tempdir()?;
    for file in files {
        let path = folder.path().join(&file.name);
        std::fs::create_dir_all(path.parent().context("a file has a folder")?)?;
        std::fs::write(path, &file.data)?;
    }
    let mut helm = Command::new("helm");
    let output = helm
        .current_dir(&folder)
        .args(["template", "."])
        .args(arguments)
        .output();
    let output = output.context("helm must be on PATH")?;
    if !output.status.success() {
        return Ok(Err(String::from_utf8_lossy(&output.stderr).into_owned()));
    }
    let printed = String::from_utf8(output.stdout)?;
    let reports = printed
        .lines()
        .filter_map(|line| line.strip_prefix("# report:"));
    Ok(Ok(reports
        .map(|text| BASE64_STANDARD.decode(text))
        .collect::<Result<_, _>>()?))
}

/// What `expression` gives for each of `cases` as the dot, in one run.
pub(super) fn evaluate(expression: &str, cases: Vec<Json>) -> Result<Vec<Vec<u8>>> {
    let count = cases.len();
    let each = report(expression);
    let files = [
        File::new("Chart.yaml", chart_yaml("c")),
        File::new("cases.json", Json::from(cases).to_string()),
        File::new(
            "templates/t.yaml",
            format!("{{{{ range .Files.Get \"cases.json\" | fromJsonArray }}}}{each}{{{{ end }}}}"),
        ),
    ];
    let results = reports(&files, &[])?.map_err(anyhow::Error::msg)?;
    ensure!(
        results.len() == count,
        "Helm answered {} of {count} cases",
        results.len()
    );
    Ok(results)
}

/// Helm's JSON as values, in which every number is a float.
pub(super) fn table(json: &[u8]) -> Result<Table> {
    Ok(helm_render::values::from_json(&serde_json::from_slice(
        json,
    )?))
}

/// `data` as it comes back from JSON.
pub(super) fn with_floats(data: &Data) -> Data {
    match data {
        Data::Int(int) => Data::Float(*int as f64),
        Data::List(items) => items.iter().map(with_floats).collect::<Vec<_>>().into(),
        Data::Map(table) => table
            .iter()
            .map(|(key, item)| (key.clone(), with_floats(item)))
            .collect::<Table>()
            .into(),
        other => other.clone(),
    }
}

pub(super) fn expect_none(differences: &[String], cases: u64) -> Result<()> {
    let shown = differences
        .iter()
        .take(12)
        .cloned()
        .collect::<Vec<_>>()
        .join("\n");
    ensure!(
        differences.is_empty(),
        "{} of {cases} cases differ:\n{shown}",
        differences.len()
    );
    Ok(())
}
