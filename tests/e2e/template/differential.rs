//! Compares generated templates with Helm: the same text, or a refusal from both.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use base64::Engine;
use helm_render::chart::{Chart, File};
use helm_render::render::{Options, Selection, render};
use workspace_tests::renderer::{Outcome, Renderer, visible};

use super::generator::{Generator, HELPERS, VALUES};

/// How many templates that we accept go into one run of Helm.
const BATCH: usize = 250;
const ENOUGH_TO_SHOW: usize = 10;

/// A chart that prints the output of each seed's template in base64, as its own document.
fn chart(seeds: &[u64]) -> Vec<File> {
    let mut files = vec![
        File::new("Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}"),
        File::new("values.yaml", VALUES),
        File::new("data.txt", "one\ntwo\n"),
        File::new("templates/_helpers.tpl", HELPERS),
    ];
    for seed in seeds {
        let wrapper = format!("out: '{{{{ include \"c/templates/_{seed}.tpl\" . | b64enc }}}}'");
        files.push(File::new(
            format!("templates/_{seed}.tpl"),
            Generator::template(*seed),
        ));
        files.push(File::new(format!("templates/{seed}.yaml"), wrapper));
    }
    files
}

fn ours(seeds: &[u64]) -> Result<Vec<u8>> {
    let chart = Arc::new(Chart::from_files(chart(seeds))?);
    Ok(render(&chart, &Default::default(), &Options::default())?.print(&Selection::default())?)
}

fn helms(seeds: &[u64]) -> Outcome {
    let files = chart(seeds)
        .into_iter()
        .map(|file| (file.name, file.data.to_string()));
    Renderer::Helm.chart(&files.collect::<Vec<_>>(), &[])
}

fn decoded(printed: &[u8]) -> String {
    let encoded = printed
        .split(|&byte| byte == b'\'')
        .nth(1)
        .unwrap_or_default();
    visible(
        &base64::prelude::BASE64_STANDARD
            .decode(encoded)
            .unwrap_or_default(),
    )
}

/// Describes each of `seeds` on which Helm differs, halving a batch until it finds them.
fn differences(seeds: &[u64]) -> Vec<String> {
    let (ours, helms) = (ours(seeds).map_err(|error| error.to_string()), helms(seeds));
    if ours.as_ref().ok() == helms.as_ref().ok() {
        return Vec::new();
    }
    if let [seed] = seeds {
        let [ours, helms] = [ours, helms].map(|outcome| outcome.map(|printed| decoded(&printed)));
        return vec![format!(
            "seed {seed}: {}\n  ours: {ours:?}\n  Helm: {helms:?}",
            Generator::template(*seed)
        )];
    }
    seeds
        .chunks(seeds.len().div_ceil(2))
        .flat_map(differences)
        .collect()
}

fn compare(seeds: Range<u64>) {
    // Helm stops at the first error, so each template that we refuse takes a run of its own.
    let (accepted, refused): (Vec<_>, Vec<_>) = seeds.partition(|seed| ours(&[*seed]).is_ok());
    println!(
        "{} templates render and {} are refused",
        accepted.len(),
        refused.len()
    );
    assert!(accepted.len() > refused.len() && !refused.is_empty());
    let mut found = Vec::new();
    for batch in accepted.chunks(BATCH).chain(refused.chunks(1)) {
        found.extend(differences(batch));
        if found.len() >= ENOUGH_TO_SHOW {
            break;
        }
    }
    assert!(found.is_empty(), "{}", found.join("\n\n"));
}

#[test]
#[ignore = "needs helm"]
fn generated_templates_render_as_in_helm() {
    compare(0..300);
}

mod opt_in {
    #[test]
    #[ignore = "needs helm, and takes minutes"]
    fn ten_thousand_generated_templates_render_as_in_helm() {
        super::compare(0..10_000);
    }
}
