//! Renders a chart into manifests, as `helm template` does.
//!
//! ```
//! use std::sync::Arc;
//! use helm_render::chart::{Chart, File};
//! use helm_render::render::{Options, Selection, render};
//!
//! let chart = Chart::from_files([
//!     File::new("Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0}"),
//!     File::new("templates/space.yaml", "kind: {{ title \"namespace\" }}"),
//! ])?;
//! let rendered = render(&Arc::new(chart), &Default::default(), &Options::default())?;
//! let text = rendered.print(&Selection::default())?;
//! assert_eq!(text, b"---\n# Source: demo/templates/space.yaml\nkind: Namespace\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checks;
mod manifest;
mod objects;
mod options;
mod output;
mod sources;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use go_template::{Context, CycleGuard, Map, Table, TemplateSet};
pub use go_template::{Limit, Location};

pub use self::manifest::{Manifest, documents};
use self::objects::{KubeVersion, Release};
pub use self::options::Options;
pub use self::output::{Rendered, Selection};
use self::sources::Source;
pub use self::sources::{is_partial, parsed};
use crate::chart::Chart;
pub use crate::functions::FUNCTIONS;
use crate::functions::{Session, without_no_value};
pub use crate::problem::{Problem, ProblemKind};
use crate::trace::{Recorder, Trace};
use crate::values::{self, Instance, Resolved};

const NOTES: &str = "NOTES.txt";

/// Renders `chart` with the user's values laid over its own. Nothing here bounds its time or
/// memory, so run an untrusted chart in a process that has a ceiling.
pub fn render(
    chart: &Arc<Chart>,
    user_values: &Table,
    options: &Options,
) -> Result<Rendered, Problem> {
    let _cycles = CycleGuard::default();
    let session = Session::new(options);
    checks::release_name(&options.release_name)?;
    let kube_version = KubeVersion::parse(options.kube_version.as_deref())?;
    checks::installable(chart, &session)?;
    checks::kube_version(chart, &kube_version, &session)?;
    let release = Release::new(options, objects::capabilities(kube_version, options));

    let resolved = values::resolve(chart, user_values)?;
    if !options.skip_schema {
        checks::schema(&values::check_schema(&resolved), &session)?;
    }
    let rendered = render_resolved(
        &resolved,
        &release,
        &session,
        options.changed_since.as_deref(),
    )?;
    Ok(Rendered {
        warnings: session.take_warnings(),
        ..rendered
    })
}

/// The files under `crds/` of the chart, and of the subcharts that these values enable.
pub fn crds(chart: &Arc<Chart>, user_values: &Table) -> Result<Vec<Manifest>, Problem> {
    let root = values::resolve(chart, user_values)?.root;
    Ok(crd_files(&root, root.name()))
}

fn crd_files(instance: &Instance, path: &str) -> Vec<Manifest> {
    let own = (instance.chart.crds())
        .map(|file| Manifest::crd_file(format!("{path}/{}", file.name), &file.data));
    let below = (instance.subcharts.iter())
        .flat_map(|child| crd_files(child, &format!("{path}/charts/{}", child.name())));
    own.chain(below).collect()
}

fn render_resolved(
    resolved: &Resolved,
    release: &Release,
    session: &Session,
    earlier: Option<&Trace>,
) -> Result<Rendered, Problem> {
    let values = Map::over(resolved.values.clone());
    let contexts = release.contexts(&resolved.root, values.clone())?;
    let sources = sources::parse(&contexts, session)?;
    let mut templates = TemplateSet::default();
    for source in &sources {
        templates.add(&source.name, &source.template);
    }

    let recorder = session.recorder.as_ref();
    if let Some(recorder) = recorder {
        recorder.start(resolved.values.clone(), values);
        for chart in &contexts {
            // The path is `top/charts/child/charts/grandchild`.
            recorder.add_chart(
                &chart.dot,
                &Vec::from_iter(chart.path.split('/').step_by(2).skip(1)),
            );
        }
    }
    let context = Context::new(session).with_tracer(recorder.map(|recorder| recorder as _));
    let context = context.with_templates(&templates);
    let own_notes = format!("{}/templates/{NOTES}", resolved.root.metadata.name);
    let mut documents = Vec::new();
    let mut notes = None;
    let unchanged = earlier.map(|trace| trace.unchanged_files(&resolved.values));
    let mut unchanged = unchanged.unwrap_or_default();
    for Source {
        name,
        chart_context,
        ..
    } in &sources
    {
        let must_run = unchanged.get(name.as_bytes()).copied();
        if sources::is_partial(name) || must_run == Some(false) {
            continue;
        }
        let text = context.execute(name.as_bytes(), chart_context.dot(name)?);
        if let Some(recorder) = recorder {
            if text.is_err() {
                recorder.failed();
            }
            if must_run.is_none() && recorder.has_written() {
                unchanged.clear();
            }
        }
        match text.map(without_no_value) {
            Ok(text) if *name == own_notes => notes = Some(text),
            Ok(_) if name.ends_with(NOTES) => {}
            Ok(text) => documents.push((name.as_str(), text)),
            Err(error) => session.report(Problem {
                // A template nearly always fails on the value that it has just read.
                path: session.latest_read(),
                ..error.into()
            })?,
        }
    }
    let manifests = manifest::split(documents, session)?;
    let crds = crd_files(&resolved.root, resolved.root.name());
    if earlier.is_none() {
        let printed = manifests.iter().chain(&crds);
        let printed = printed.flat_map(|manifest| &manifest.documents).cloned();
        let all = printed.chain(session.take_documents()).collect();
        resolved.root.chart.documents.replace(all);
    }
    Ok(Rendered {
        manifests,
        crds,
        notes,
        warnings: Vec::new(),
        trace: Arc::new(recorder.map(Recorder::finish).unwrap_or_default()),
        random: session.is_random(),
    })
}
