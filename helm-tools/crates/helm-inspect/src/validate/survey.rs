//! What is known about a chart's keys whatever the values are, kept for as long as the chart.

use std::sync::{Arc, OnceLock};

use go_template::{Result, Table, WeakCache};
use helm_render::chart::Chart;

use super::declared::Examples;
use super::uses::{Uses, embedded_templates};
use super::vocabulary::Vocabulary;

static SURVEYS: WeakCache<Chart, Arc<Survey>> = WeakCache::new();

/// Each part is worked out when it is first needed.
#[derive(Default)]
pub(super) struct Survey {
    uses: OnceLock<Arc<Result<Uses>>>,
    vocabulary: OnceLock<Vocabulary>,
    pub(super) examples: Examples,
}

impl Survey {
    pub(super) fn of(chart: &Arc<Chart>) -> Arc<Self> {
        SURVEYS.get_or(chart, Arc::default)
    }

    /// Templates among the user's `values` can read further keys.
    pub(super) fn uses(&self, chart: &Chart, values: &Table) -> Arc<Result<Uses>> {
        let make = |values: &Table| Arc::new(Uses::of(chart, values));
        if embedded_templates(values).next().is_some() {
            return make(values);
        }
        self.uses.get_or_init(|| make(&Table::new())).clone()
    }

    pub(super) fn vocabulary(&self, chart: &Chart) -> &Vocabulary {
        self.vocabulary.get_or_init(|| Vocabulary::of(chart))
    }
}
