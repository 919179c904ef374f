//! Checks a user's values: what Helm would refuse, and what it would silently not do.

mod mentions;
mod traps;
mod unknown;
mod vocabulary;

use std::sync::Arc;

use go_template::Table;

pub(super) use self::unknown::unknown_keys;
use crate::chart::Chart;
use crate::render::{DEPRECATED, Options, Problem, ProblemKind, render};

/// The verdict on a user's values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Validation {
    /// What Helm would refuse. The values are valid if there are none.
    pub errors: Vec<Finding>,
    /// What Helm would accept, though it is probably not what was meant.
    pub warnings: Vec<Finding>,
}

/// One error or warning.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[schemars(description = "")]
pub struct Finding {
    /// The value's path; empty if unknown.
    pub path: String,
    /// What is wrong.
    pub message: String,
}

impl From<Problem> for Finding {
    fn from(problem: Problem) -> Self {
        let path = problem.path.clone().unwrap_or_default();
        Self {
            path,
            message: Problem {
                path: None,
                ..problem
            }
            .to_string(),
        }
    }
}

/// Renders `chart` with `values` and reports on them. `text` is the YAML that they were read
/// from, if any, which shows the traps of YAML itself. Only a limit or a bad option is an error.
pub fn validate(
    chart: &Arc<Chart>,
    values: &Table,
    text: &str,
    options: &Options,
) -> Result<Validation, Problem> {
    let options = Options {
        lenient: true,
        track_reads: true,
        ..options.clone()
    };
    let rendered = match render(chart, values, &options) {
        Ok(rendered) => rendered,
        Err(problem) if matches!(problem.kind, ProblemKind::Limit(_) | ProblemKind::Options) => {
            return Err(problem);
        }
        Err(problem) => {
            return Ok(Validation {
                errors: vec![problem.into()],
                warnings: Vec::new(),
            });
        }
    };
    let (mut errors, mut notices) = (Vec::new(), Vec::new());
    // Deprecation says nothing about the values.
    for problem in rendered
        .warnings
        .iter()
        .filter(|problem| problem.message != DEPRECATED)
    {
        if problem.is_refusal() {
            &mut errors
        } else {
            &mut notices
        }
        .push(problem.clone().into());
    }
    let (outline, budget) = (
        super::outline::Outline::parse(text.as_bytes()).ok(),
        options.budget(),
    );
    let mut warnings = unknown_keys(chart, values, &rendered, &budget)?;
    if let Some(outline) = &outline {
        // A key that only holds an anchor for other keys is not meant for the chart.
        let anchored = (0..outline.entries.len()).filter(|index| outline.entries[*index].anchored);
        let holders: std::collections::HashSet<_> = anchored
            .flat_map(|index| outline.lineage(Some(index)).take(2))
            .map(|index| outline.path(Some(index)).to_string())
            .collect();
        warnings.retain(|warning| {
            !holders.contains(&warning.path) || warning.message.contains(unknown::SUGGESTION)
        });
        warnings.extend(traps::in_text(chart, outline, &budget)?);
    }
    warnings.extend(traps::in_values(chart, values, &rendered, &budget)?);
    warnings.append(&mut notices);
    Ok(Validation { errors, warnings })
}
