//! Which keys the text of a chart's templates names, whether or not a render gets there.

use bstr::ByteSlice;
use foldhash::HashSet;

use crate::chart::Chart;

/// The name that stands before a key at the top of a chart's values.
pub(super) const TOP: &[u8] = b"Values";

#[derive(Default)]
pub(super) struct Mentions<'a> {
    /// `a.b`, anywhere in a chain of fields.
    pairs: HashSet<(&'a [u8], &'a [u8])>,
    /// The `a` of each pair.
    parents: HashSet<&'a [u8]>,
    /// Keys that are taken from a value which the text does not name: `.a`, `$x.a`, `"a"`.
    loose: HashSet<&'a [u8]>,
    /// Keys that end a chain, so that their value is used as a whole.
    last: HashSet<&'a [u8]>,
}

impl<'a> Mentions<'a> {
    /// Looks at every file that may hold template text, since `tpl` can run any of them.
    pub(super) fn of(chart: &'a Chart) -> Self {
        let mut mentions = Self::default();
        let files = chart
            .with_descendants()
            .into_iter()
            .flat_map(Chart::raw_files);
        for file in
            files.filter(|file| !file.name.starts_with("crds/") && !file.name.ends_with(".md"))
        {
            for start in file.data.find_iter("{{") {
                // Stopping at the next opening keeps a file of nothing but openings linear.
                let rest = &file.data[start + 2..];
                let rest = &rest[..rest.find("{{").unwrap_or(rest.len())];
                let action = &rest[..rest.find("}}").unwrap_or(rest.len())];
                if !action
                    .trim_start_with(|c| c == '-' || c == ' ')
                    .starts_with(b"/*")
                {
                    mentions.add_action(action);
                }
            }
        }
        mentions
    }

    fn add_action(&mut self, action: &'a [u8]) {
        let is_chain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-\"".contains(byte);
        for word in action
            .split(|byte| !is_chain(byte))
            .filter(|word| word.len() > 1)
        {
            let is_quoted = word.starts_with(b"\"");
            let word = word.trim_with(|c| c == '"' || c == '-');
            let names: Vec<_> = word.split_str(".").collect();
            self.pairs
                .extend(names.windows(2).map(|pair| (pair[0], pair[1])));
            self.parents.extend(names.iter().rev().skip(1));
            match names[..] {
                [name] if is_quoted => drop(self.loose.insert(name)),
                [_, first, ..] if !names.contains(&TOP) => drop(self.loose.insert(first)),
                _ => {}
            }
            if is_quoted || names.len() > 1 {
                self.last.extend(names.last());
            }
        }
    }

    pub(super) fn has_pair(&self, parent: &[u8], key: &[u8]) -> bool {
        self.pairs.contains(&(parent, key))
    }

    /// Whether a template may take `key` from `parent` without naming the two together, as inside
    /// `with`. That needs the parent to be handed on, or to be found by a computed name.
    pub(super) fn may_take(&self, parent: &[u8], key: &[u8]) -> bool {
        self.loose.contains(key) && (self.last.contains(parent) || !self.parents.contains(parent))
    }

    pub(super) fn is_used_whole(&self, key: &[u8]) -> bool {
        self.last.contains(key)
    }
}
