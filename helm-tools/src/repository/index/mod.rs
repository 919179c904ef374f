//! A repository's index, in one buffer that takes a fraction of the file's size.
//!
//! The buffer is used as it is, so one from the disk cache needs no parsing. It holds all texts,
//! then a row for each version, then a record for each chart, and last where those two tables start.

mod download;
mod meter;
mod read;
mod tokens;
mod visit;
mod yaml;

use std::collections::HashSet;

use bytes::Bytes;
use helm_render::version::Version;

pub(super) use self::download::download;
use self::read::ReadError;
pub(super) use self::read::from_yaml;
pub(super) use self::visit::{Text, each};
use super::Release;

/// Two little-endian numbers: mostly the start and end of a text.
type Pair = [u8; 8];

fn pair(first: usize, second: usize) -> Pair {
    (first as u64 | (second as u64) << 32).to_le_bytes()
}

fn numbers(pair: Pair) -> (usize, usize) {
    let both = u64::from_le_bytes(pair);
    (both as u32 as usize, (both >> 32) as usize)
}

/// The texts of a row.
#[derive(Clone, Copy)]
enum Column {
    Version,
    Url,
    Digest,
    AppVersion,
    Description,
    /// With a space between them.
    Keywords,
    Created,
    /// Empty for false.
    Deprecated,
}

type Row = [Pair; 8];
/// A chart's name, the range of its rows, and the position among them of its current version.
type ChartRecord = [Pair; 3];

#[derive(Default)]
struct Builder {
    text: Vec<u8>,
    rows: Vec<Row>,
    charts: Vec<ChartRecord>,
}

fn slice(buffer: &[u8], range: Pair) -> &[u8] {
    let (start, end) = numbers(range);
    &buffer[start..end]
}

impl Builder {
    /// Stores `text`, unless `previous` already holds it, as it mostly does for a description.
    fn store(&mut self, text: &str, previous: Pair) -> Pair {
        if slice(&self.text, previous) == text.as_bytes() {
            return previous;
        }
        self.text.extend_from_slice(text.as_bytes());
        pair(self.text.len() - text.len(), self.text.len())
    }

    fn add_chart(&mut self, name: &str, mut rows: Vec<(Version, Row)>) {
        // Stable: of versions that differ only in build metadata, Helm takes the first.
        rows.sort_by(|a, b| b.0.cmp(&a.0));
        let mut seen = HashSet::with_capacity(rows.len());
        rows.retain(|(_, row)| seen.insert(slice(&self.text, row[Column::Version as usize])));
        if rows.is_empty() {
            return;
        }
        let current = rows
            .iter()
            .position(|(version, _)| !version.is_prerelease());
        let name = self.store(name, Pair::default());
        let range = pair(self.rows.len(), self.rows.len() + rows.len());
        self.charts
            .push([name, range, pair(current.unwrap_or(0), 0)]);
        self.rows.extend(rows.into_iter().map(|(_, row)| row));
    }

    fn finish(mut self) -> Vec<u8> {
        let mut buffer = self.text;
        self.charts.sort_by_key(|chart| slice(&buffer, chart[0]));
        self.charts.dedup_by_key(|chart| slice(&buffer, chart[0]));
        let [rows, charts] =
            [self.rows.as_flattened(), self.charts.as_flattened()].map(<[Pair]>::as_flattened);
        let starts = pair(buffer.len(), buffer.len() + rows.len());
        buffer.reserve_exact(rows.len() + charts.len() + starts.len());
        for part in [rows, charts, &starts] {
            buffer.extend_from_slice(part);
        }
        buffer
    }
}

/// A buffer that [`download`] made.
pub(super) struct Index(pub(super) Bytes);

/// The versions of one chart: at least one, newest first.
#[derive(Clone, Copy)]
pub(super) struct Listing<'a> {
    index: &'a Index,
    pub(super) name: &'a str,
    rows: &'a [Row],
    /// The position of the latest stable version, or failing that of the newest pre-release.
    pub(super) current: usize,
}

impl Index {
    fn tables(&self) -> (&[Row], &[ChartRecord]) {
        let Some((rest, starts)) = self.0.split_last_chunk() else {
            return (&[], &[]);
        };
        let (rows, charts) = numbers(*starts);
        (
            rest[rows..charts].as_chunks().0.as_chunks().0,
            rest[charts..].as_chunks().0.as_chunks().0,
        )
    }

    fn text(&self, range: Pair) -> &str {
        std::str::from_utf8(slice(&self.0, range)).unwrap_or_default()
    }

    fn listing(&self, [name, rows, current]: ChartRecord) -> Listing<'_> {
        let (start, end) = numbers(rows);
        Listing {
            index: self,
            name: self.text(name),
            rows: &self.tables().0[start..end],
            current: numbers(current).0,
        }
    }

    /// The buffer's size, which bounds the work of any look through it.
    pub(super) fn size(&self) -> usize {
        self.0.len()
    }

    /// Sorted by name.
    pub(super) fn charts(&self) -> impl Iterator<Item = Listing<'_>> {
        self.tables().1.iter().map(|chart| self.listing(*chart))
    }

    pub(super) fn chart(&self, name: &str) -> Option<Listing<'_>> {
        let charts = self.tables().1;
        let found = charts.binary_search_by_key(&name.as_bytes(), |chart| slice(&self.0, chart[0]));
        Some(self.listing(charts[found.ok()?]))
    }
}

impl<'a> Listing<'a> {
    fn get(self, position: usize, column: Column) -> &'a str {
        self.index.text(self.rows[position][column as usize])
    }

    pub(super) fn versions(self) -> Vec<&'a str> {
        let versions = (0..self.rows.len()).map(|position| self.get(position, Column::Version));
        crate::blocking::blocking_if(self.rows.len() > super::MANY_ITEMS, || versions.collect())
    }

    /// The URL and the digest of a version's archive; either may be empty.
    pub(super) fn archive(self, position: usize) -> (&'a str, &'a str) {
        (
            self.get(position, Column::Url),
            self.get(position, Column::Digest),
        )
    }

    pub(super) fn description(self) -> &'a str {
        self.get(self.current, Column::Description)
    }

    pub(super) fn keywords(self) -> &'a str {
        self.get(self.current, Column::Keywords)
    }

    pub(super) fn is_deprecated(self) -> bool {
        !self.get(self.current, Column::Deprecated).is_empty()
    }

    pub(super) fn release(self, position: usize) -> Release {
        let text = |column| self.get(position, column).to_owned();
        Release {
            name: self.name.to_owned(),
            version: text(Column::Version),
            app_version: text(Column::AppVersion),
            description: text(Column::Description),
            created: text(Column::Created),
            deprecated: !self.get(position, Column::Deprecated).is_empty(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::read::read;
    use super::*;

    fn parsed(text: &str) -> Result<Index, ReadError> {
        read(text.as_bytes(), "test", &|_| Ok(())).map(|buffer| Index(buffer.into()))
    }

    fn app(entries: &str) -> Index {
        parsed(&format!(
            "apiVersion: v1\nserverInfo: {{contextPath: /v1}}\nentries:\n  app:\n{entries}"
        ))
        .unwrap()
    }

    #[test]
    fn skips_the_entries_that_helm_skips() {
        let index = app("  - null
  - {name: app, version: 0.5.5.1}
  - {version: 3.0.0}
  - {name: a/b, version: 4.0.0}
  - {name: app, version: 5.0.0, type: plugin}
  - {name: app, version: 6.0.0, maintainers: [null]}
  - {name: app, version: 7.0.0, dependencies: [{name: a, alias: a.b}]}
  - {name: app, version: 1.0.0, dependencies: [{name: a}, {name: a}], maintainers: null}
  empty: []
  none:\n");
        assert_eq!(
            index.charts().map(Listing::versions).collect::<Vec<_>>(),
            [["1.0.0"]]
        );
    }

    #[test]
    fn scalars_keep_their_text() {
        let index = app("  - {name: app, version: 1.10, appVersion: 72551e2, deprecated: true}");
        let release = index.chart("app").unwrap().release(0);
        assert_eq!(
            (&*release.version, &*release.app_version, release.deprecated),
            ("1.10", "72551e2", true)
        );
    }

    #[test]
    fn follows_aliases_and_merges() {
        let index = app("  - &first {name: &name app, version: 1.0.0, description: Shared, urls: &urls [a.tgz, b.tgz]}
  - {name: *name, version: 2.0.0, urls: *urls}
  - {<<: *first, version: 3.0.0}");
        let chart = index.chart("app").unwrap();
        assert_eq!(chart.versions(), ["3.0.0", "2.0.0", "1.0.0"]);
        assert_eq!(
            (chart.archive(1).0, &*chart.release(0).description),
            ("a.tgz", "Shared")
        );
    }

    #[test]
    fn json_may_use_escapes_that_yaml_lacks() {
        let json = r#"{"entries": {"app": [{"name": "app", "version": "1.0.0", "description": "\ud83d\ude00"}]}, "apiVersion": "v1"}"#;
        assert_eq!(
            parsed(json)
                .unwrap()
                .chart("app")
                .unwrap()
                .release(0)
                .description,
            "😀"
        );
    }

    #[test]
    fn flow_style_is_not_taken_for_json() {
        for text in [
            "{apiVersion: v1, entries: {app: [{name: app, version: 1.0.0}]}}",
            r#"{"apiVersion": "v1", "entries": {"app": [{"name": "app", "version": 1.0.0},]}}"#,
        ] {
            assert_eq!(
                parsed(text).unwrap().chart("app").unwrap().versions(),
                ["1.0.0"]
            );
        }
    }

    #[test]
    fn builds_of_one_version_keep_their_order() {
        let entries = ["+2", "+1", "+3", "+2"]
            .map(|build| format!("  - {{name: app, version: 1.0.0{build}}}\n"));
        let index = app(&entries.concat());
        assert_eq!(
            index.chart("app").unwrap().versions(),
            ["1.0.0+2", "1.0.0+1", "1.0.0+3"]
        );
    }

    #[test]
    fn memory_is_reserved_before_it_is_used() {
        let entry = |minor| {
            format!(
                "  - {{name: app, version: 1.{minor}.0, urls: [{}{minor}]}}\n",
                "x".repeat(500)
            )
        };
        let text = format!(
            "apiVersion: v1\nentries:\n  app:\n{}",
            (0..2000).map(entry).collect::<String>()
        );
        let reserved = std::cell::Cell::new(0);
        let record = |bytes| {
            reserved.set(bytes);
            Ok(())
        };
        assert!(read(text.as_bytes(), "test", &record).unwrap().capacity() <= reserved.get());
        let refuse = |_| Err(crate::HelmError::Overloaded("busy".into()));
        assert!(matches!(
            read(text.as_bytes(), "test", &refuse),
            Err(ReadError::Memory(_))
        ));
    }

    #[test]
    fn a_file_saved_on_windows_loads() {
        let index = parsed(
            "\u{feff}apiVersion: v1\r\nentries:\r\n  app:\r\n  - name: app\r\n    version: 1.0.0",
        )
        .unwrap();
        assert_eq!(index.chart("app").unwrap().versions(), ["1.0.0"]);
    }

    #[test]
    fn other_documents_are_refused_and_not_quoted() {
        for text in [
            "",
            "<html>secret</html>",
            "secret: [",
            "{\"secret\": 1}",
            "apiVersion: v1\nentries: secret",
            "apiVersion: v1\nkind: secret",
        ] {
            let error = parsed(text).err().expect(text).to_string();
            assert!(!error.contains("secret"), "{error}");
        }
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let mut text = format!("apiVersion: v1\nl0: &l0 [{}]\n", "x".repeat(1000));
        for level in 1..12 {
            text += &format!(
                "l{level}: &l{level} [{}]\n",
                format!("*l{},", level - 1).repeat(9)
            );
        }
        assert!(matches!(parsed(&text), Err(ReadError::Limit(_))));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn yaml_and_json_list_each_version_once_newest_first(numbers in prop::collection::vec((0..12u8, 0..12u8), 1..30)) {
            let text = |(major, minor): &(u8, u8)| format!("{major}.{minor}.0");
            let entries: Vec<_> = numbers.iter().map(|n| serde_json::json!({"name": "app", "version": text(n)})).collect();
            let json = serde_json::json!({"apiVersion": "v1", "entries": {"app": entries}});
            let expected: Vec<_> = std::collections::BTreeSet::from_iter(&numbers).into_iter().rev().map(text).collect();
            for document in [json.to_string(), format!("---\n{json}")] {
                assert_eq!(parsed(&document).unwrap().chart("app").unwrap().versions(), expected);
            }
        }
    }
}
