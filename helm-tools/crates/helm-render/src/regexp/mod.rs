//! Go's regular expressions, on the `regex` crate's engines.

mod error;
mod translate;

use std::cell::LazyCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use bstr::ByteSlice;
use regex_automata::util::syntax;
use regex_automata::{Input, meta};

pub use error::RegexpError;
pub(crate) use translate::translate;

/// The largest compiled expression, in bytes.
const MAX_SIZE: usize = 16 << 20;
/// The cache starts afresh when it holds more bytes than this.
const MAX_CACHE_SIZE: usize = 8 << 20;

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Cache {
    compiled: HashMap<Box<str>, Arc<Regexp>, foldhash::fast::RandomState>,
    size: usize,
}

/// A compiled expression in Go's syntax.
pub struct Regexp {
    regex: meta::Regex,
    /// The name of each group from the first on; empty for an unnamed one.
    group_names: Vec<String>,
}

impl Regexp {
    /// Compiles `pattern`, or takes it from a cache that all renders share.
    pub fn get(pattern: &str) -> Result<Arc<Self>, RegexpError> {
        let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = cache().compiled.get(pattern) {
            return Ok(found.clone());
        }
        let regexp = Arc::new(Self::compile(pattern)?);
        // A search's scratch space stays with the expression, so count it too.
        let size = pattern.len() + regexp.regex.memory_usage() + (32 << 10);
        let mut cache = cache();
        if cache.size + size > MAX_CACHE_SIZE {
            *cache = Cache::default();
        }
        cache.size += size;
        cache.compiled.insert(pattern.into(), regexp.clone());
        Ok(regexp)
    }

    fn compile(pattern: &str) -> Result<Self, RegexpError> {
        let translation = translate(pattern)?;
        // Charts search a few short strings with each expression: automata would cost more to
        // build than they save.
        let config = meta::Config::new()
            .nfa_size_limit(Some(MAX_SIZE))
            .utf8_empty(false)
            .auto_prefilter(false)
            .hybrid(false)
            .dfa(false)
            .onepass(false);
        let regex = meta::Builder::new()
            .configure(config)
            .syntax(syntax::Config::new().utf8(false))
            .build(&translation.pattern)
            .map_err(|error| match error.syntax_error() {
                Some(_) => RegexpError::new("unknown class or too deep nesting", pattern),
                None => RegexpError::too_large(),
            })?;
        Ok(Self {
            regex,
            group_names: translation.group_names,
        })
    }

    /// Whether it matches anywhere in `text`.
    pub fn is_match(&self, text: &[u8]) -> bool {
        self.regex.is_match(text)
    }

    /// The matches in `text`, without an empty one that touches the match before it.
    pub(crate) fn matches<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let inside_character = |at: usize| text.get(at).is_some_and(|byte| byte & 0xC0 == 0x80);
        self.regex
            .find_iter(text)
            .map(|found| found.range())
            .filter(move |found| !(found.is_empty() && inside_character(found.start)))
    }

    /// Appends `template` with `$1`, `${name}` and `$$` expanded for the match at `start` of `text`.
    pub(crate) fn expand(&self, out: &mut Vec<u8>, mut template: &[u8], text: &[u8], start: usize) {
        let captures = LazyCell::new(|| {
            let mut captures = self.regex.create_captures();
            self.regex
                .search_captures(&Input::new(text).range(start..), &mut captures);
            captures
        });
        while let Some((literal, reference)) = template.split_once_str("$") {
            out.extend_from_slice(literal);
            let Some((name, rest)) = split_reference(reference) else {
                out.push(b'$');
                template = reference.strip_prefix(b"$").unwrap_or(reference);
                continue;
            };
            template = rest;
            let group = match name.parse::<usize>() {
                Ok(number) if name == "0" || !name.starts_with('0') => captures.get_group(number),
                _ => (1..)
                    .zip(&self.group_names)
                    .filter(|(_, known)| *known == name)
                    .find_map(|(number, _)| captures.get_group(number)),
            };
            out.extend_from_slice(group.map_or(&[][..], |span| &text[span.range()]));
        }
        out.extend_from_slice(template);
    }
}

/// Splits `name...` or `{name}...` into the name and what follows.
fn split_reference(text: &[u8]) -> Option<(&str, &[u8])> {
    let braced = text.strip_prefix(b"{");
    let body = braced.unwrap_or(text);
    let valid = body.utf8_chunks().next()?.valid();
    let name = valid
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .next()
        .filter(|name| !name.is_empty())?;
    let rest = &body[name.len()..];
    Some((
        name,
        if braced.is_some() {
            rest.strip_prefix(b"}")?
        } else {
            rest
        },
    ))
}
