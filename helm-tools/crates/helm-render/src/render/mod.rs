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
mod functions;
mod manifest;
mod objects;
mod options;
mod output;
mod problem;
mod session;
mod sources;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use go_template::{Budget, Context, CycleGuard, Map, ReadLog, Str, Table, TemplateSet};
pub use go_template::{Cancel, Limit, Limits, Location, Reads, Usage};

pub(crate) use self::checks::DEPRECATED;
pub use self::functions::FUNCTIONS;
pub use self::manifest::Manifest;
pub(crate) use self::manifest::documents;
use self::objects::{KubeVersion, Release, Scope};
pub use self::options::Options;
pub use self::output::{Rendered, Selection};
pub use self::problem::{Problem, ProblemKind, RenderError, Warning};
pub use self::session::Session;
use self::sources::Source;
use crate::chart::Chart;
use crate::values;

const NOTES: &str = "NOTES.txt";

/// Renders `chart` with the user's values laid over its own. It blocks, within the options' limits.
pub fn render(
    chart: &Arc<Chart>,
    user_values: &Table,
    options: &Options,
) -> Result<Rendered, RenderError> {
    let _cycles = CycleGuard::default();
    let session = Session::new(options);
    checks::release_name(&options.release_name)?;
    let kube_version = KubeVersion::parse(options.kube_version.as_deref())?;
    checks::installable(chart, &session)?;
    let resolved = values::resolve(chart, user_values, &options.budget())?;
    if !options.skip_schema {
        checks::schema(&resolved, &session)?;
    }
    checks::kube_version(chart, &kube_version, &session)?;

    let release = Release::new(
        options,
        objects::capabilities(kube_version, &options.api_versions),
    );
    let scopes = release.scopes(
        &resolved.root,
        Map::over(resolved.values.clone(), session.reads.clone()),
    )?;
    let sources = sources::parse(&scopes, options, &session)?;

    let budget = options.budget();
    let (notes, files): (Vec<_>, _) = execute(&sources, &budget, &session)?
        .into_iter()
        .partition(|(name, _)| name.ends_with(NOTES));
    let own_notes = format!("{}/templates/{NOTES}", chart.metadata().name);
    Ok(Rendered {
        manifests: manifest::collect(files, &budget, &session)?,
        crds: scopes.iter().flat_map(crds).collect(),
        notes: notes
            .into_iter()
            .find_map(|(name, text)| (name == own_notes).then_some(text)),
        warnings: session.take_warnings(),
        reads: session.reads.as_ref().map(ReadLog::reads),
        random: session.is_random(),
        usage: budget.usage(),
    })
}

/// Runs each file that is not a partial, and returns its name and text.
fn execute<'a>(
    sources: &'a [Source<'_>],
    budget: &Budget,
    session: &Session,
) -> Result<Vec<(&'a str, Str)>, Problem> {
    let mut templates = TemplateSet::default();
    for source in sources {
        templates.add(&source.name, &source.template);
    }
    let context = Context::new(budget, session);
    let context = context.with_templates(&templates);
    let mut files = Vec::new();
    for Source { name, scope, .. } in sources
        .iter()
        .filter(|source| !sources::is_partial(&source.name))
    {
        match context.execute(name.as_bytes(), scope.dot(name)?) {
            Ok(text) => files.push((name.as_str(), functions::without_no_value(text))),
            Err(error) => session.report(error.into())?,
        }
    }
    Ok(files)
}

fn crds<'a>(scope: &'a Scope<'_>) -> impl Iterator<Item = Manifest> + 'a {
    scope.instance.chart.crds().map(|file| Manifest {
        source: format!("{}/{}", scope.path, file.name),
        content: file.data.clone(),
        ..Manifest::default()
    })
}
