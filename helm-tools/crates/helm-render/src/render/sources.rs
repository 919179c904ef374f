//! The template files of a release, parsed once for each loaded chart.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use go_template::Template;

use super::functions::FUNCTIONS;
use super::objects::Scope;
use super::{Options, Problem, Session};
use crate::chart::File;

/// The parse of each of a chart's templates, kept with the chart.
struct Parses(Vec<OnceLock<Arc<Template>>>);

/// One template file.
pub(super) struct Source<'a> {
    /// Such as `parent/charts/child/templates/service.yaml`.
    pub(super) name: String,
    pub(super) scope: &'a Scope<'a>,
    pub(super) template: Arc<Template>,
}

/// Whether the file only holds definitions, and is not rendered itself.
pub(super) fn is_partial(name: &str) -> bool {
    name.rsplit('/')
        .next()
        .is_some_and(|base| base.starts_with('_'))
}

/// Parses every template, in Helm's order: the deepest and alphabetically last first, so that
/// where two define one name, the one nearest the top wins.
pub(super) fn parse<'a>(
    scopes: &'a [Scope<'a>],
    options: &Options,
    session: &Session,
) -> Result<Vec<Source<'a>>, Problem> {
    let mut files: Vec<(String, &Scope<'_>, &File, Arc<Parses>, usize)> = Vec::new();
    for scope in scopes {
        let chart = &scope.instance.chart;
        let parses =
            chart.extension(|| Parses(chart.templates().map(|_| OnceLock::new()).collect()));
        for (index, file) in chart.templates().enumerate() {
            if is_partial(&file.name) || !chart.metadata().is_library() {
                files.push((
                    format!("{}/{}", scope.path, file.name),
                    scope,
                    file,
                    parses.clone(),
                    index,
                ));
            }
        }
    }
    // Of two files with one name, the later counts.
    files.reverse();
    files.sort_by_cached_key(|(name, ..)| Reverse((name.matches('/').count(), name.clone())));
    files.dedup_by(|(name, ..), (other, ..)| name == other);

    // Parses are charged apart from the render, so that it costs the same with them cached.
    let mut size = 0;
    let mut sources = Vec::with_capacity(files.len());
    for (name, scope, file, parses, index) in files {
        let template = match parses.0[index].get() {
            Some(template) => template,
            None => {
                match Template::parse(&name, file.data.clone(), &FUNCTIONS, &options.budget()) {
                    Ok(template) => parses.0[index].get_or_init(|| Arc::new(template)),
                    Err(error) => {
                        session.report(error.into())?;
                        continue;
                    }
                }
            }
        };
        size += template.size();
        options.budget().reserve(size)?;
        sources.push(Source {
            name,
            scope,
            template: template.clone(),
        });
    }
    Ok(sources)
}
