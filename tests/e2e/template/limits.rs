//! Real charts stay far inside the limits of a render.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use helm_render::chart::Chart;
use helm_render::render::{Limits, Options, ProblemKind, Usage, render};
use helm_render::values::UserValues;
use workspace_tests::process::workspace_root;

#[test]
#[ignore = "needs ../shared"]
fn every_sample_needs_under_a_quarter_of_each_limit() -> Result<()> {
    let full = Limits::default();
    let limits = Limits {
        steps: full.steps / 4,
        bytes: full.bytes / 4,
        depth: full.depth / 4,
        nesting: full.nesting / 4,
        keys: full.keys / 4,
        time: Duration::MAX,
    };
    let options = Options {
        limits,
        skip_schema: true,
        ..Options::default()
    };
    let folder = workspace_root().join("../shared/charts");
    let mut usages = Vec::new();
    for entry in std::fs::read_dir(&folder).context("the sample charts are missing")? {
        let archive = entry?.path();
        if archive
            .extension()
            .is_none_or(|extension| extension != "tgz")
        {
            continue;
        }
        let chart = Arc::new(Chart::from_path(&archive, None)?);
        let mut cases = vec![UserValues::default()];
        for file in std::fs::read_dir(folder.join("values").join(&chart.metadata().name))
            .into_iter()
            .flatten()
        {
            let mut values = UserValues::default();
            values.add_file(&std::fs::read(file?.path())?)?;
            cases.push(values);
        }
        for values in cases {
            match render(&chart, &values.into_table(), &options) {
                Ok(rendered) => usages.push(rendered.usage),
                Err(error) => assert!(
                    !matches!(error.kind, ProblemKind::Limit(_)),
                    "{}: {error}",
                    archive.display()
                ),
            }
        }
    }
    assert!(usages.len() > 200, "only {} cases rendered", usages.len());
    let most = usages.into_iter().reduce(|most, usage| Usage {
        steps: most.steps.max(usage.steps),
        bytes: most.bytes.max(usage.bytes),
        depth: most.depth.max(usage.depth),
        nesting: most.nesting.max(usage.nesting),
        keys: most.keys.max(usage.keys),
    });
    println!("the most that a sample needs: {most:?}");
    Ok(())
}
