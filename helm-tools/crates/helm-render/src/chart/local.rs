//! Local charts, which are read each time but parsed only when their bytes have changed.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::directory::{self, Content};
use super::limits::Usage;
use super::{Chart, LoadError};

/// Enough for the two sides of a diff, with a few dependencies beside them.
const KEPT: usize = 8;

/// The local charts that were loaded last, each with what it was made of.
#[derive(Default)]
pub struct LocalCharts(RefCell<VecDeque<Loaded>>);

struct Loaded {
    path: PathBuf,
    content: Content,
    chart: Arc<Chart>,
}

impl LocalCharts {
    /// What [`Chart::from_path`] gives.
    pub fn load(&self, path: &Path, root: Option<&Path>) -> Result<Arc<Chart>, LoadError> {
        let mut usage = Usage::default();
        let content = directory::read(path, root, &mut usage)?;
        let mut kept = self.0.borrow_mut();
        let position = kept.iter().position(|loaded| loaded.path == path);
        let earlier = position.and_then(|position| kept.remove(position));
        let chart = match earlier.filter(|earlier| earlier.content == content) {
            Some(earlier) => earlier.chart,
            None => Arc::new(Chart::load(content.files(&mut usage)?, usage)?),
        };
        kept.push_front(Loaded {
            path: path.into(),
            content,
            chart: chart.clone(),
        });
        kept.truncate(KEPT);
        Ok(chart)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chart_is_parsed_again_only_after_an_edit() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text);
        write("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
        write("values.yaml", "a: 1").unwrap();
        let charts = LocalCharts::default();
        let load = || charts.load(folder.path(), None).unwrap();
        assert!(Arc::ptr_eq(&load(), &load()));
        write("values.yaml", "a: 2").unwrap();
        assert_eq!(load().values().unwrap()[b"a".as_slice()], 2.0.into());
    }
}
