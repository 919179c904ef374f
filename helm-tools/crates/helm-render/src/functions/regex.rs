//! Searching and replacing with regular expressions.

use std::ops::Range;
use std::sync::Arc;

use go_template::{Context, Functions, List, Result, Str, Value};

use super::recover;
use crate::regexp::{Reach, Regexp};

pub(super) fn register(table: &mut Functions) {
    table
        .add("regexMatch", |cx: &Context, pattern: Str, text: Str| {
            recover(is_match(cx, pattern, text), |_| false)
        })
        .add("mustRegexMatch", is_match)
        .add("regexQuoteMeta", quote_meta);
    table.add("regexFind", find).add("mustRegexFind", find);
    table
        .add("regexFindAll", find_all)
        .add("mustRegexFindAll", find_all);
    table.add("regexSplit", split).add("mustRegexSplit", split);
    for (name, expand) in [
        ("regexReplaceAll", true),
        ("mustRegexReplaceAll", true),
        ("regexReplaceAllLiteral", false),
        ("mustRegexReplaceAllLiteral", false),
    ] {
        table.add(
            name,
            move |cx: &Context, pattern: Str, text: Str, new: Str| {
                replace_all(cx, &pattern, &text, &new, expand)
            },
        );
    }
}

/// Compiles `pattern` and charges for one search of `text`, whether or not the cache had it.
fn prepare(cx: &Context, pattern: &Str, text: &[u8]) -> Result<Arc<Regexp>> {
    cx.budget().steps(pattern.len())?;
    let regexp = Regexp::charged(cx.budget(), &pattern.text())?;
    cx.budget().steps(regexp.cost(text))?;
    Ok(regexp)
}

/// The first `limit` matches, or all if it is negative.
fn matches(cx: &Context, regexp: &Regexp, text: &[u8], limit: isize) -> Result<Vec<Range<usize>>> {
    let mut all = Vec::new();
    let mut reach = Reach::new(regexp, text);
    for found in regexp
        .matches(text)
        .take(usize::try_from(limit).unwrap_or(usize::MAX))
    {
        cx.budget().steps(reach.cost(&found))?;
        cx.budget().reserve(all.len() * 2 * size_of::<Value>())?;
        all.push(found);
    }
    Ok(all)
}

fn is_match(cx: &Context, pattern: Str, text: Str) -> Result<bool> {
    Ok(prepare(cx, &pattern, &text)?.is_match(&text))
}

fn find(cx: &Context, pattern: Str, text: Str) -> Result<Str> {
    let found = prepare(cx, &pattern, &text)?.matches(&text).next();
    Ok(text.slice(found.unwrap_or_default()))
}

fn find_all(cx: &Context, pattern: Str, text: Str, limit: isize) -> Result<List> {
    let found = matches(cx, &*prepare(cx, &pattern, &text)?, &text, limit)?;
    if found.is_empty() {
        return Ok(List::nil(&List::STRINGS));
    }
    Ok(List::strings(
        found.into_iter().map(|range| text.slice(range)),
    ))
}

fn split(cx: &Context, pattern: Str, text: Str, limit: isize) -> Result<List> {
    let found = matches(cx, &*prepare(cx, &pattern, &text)?, &text, limit)?;
    if limit == 0 {
        return Ok(List::nil(&List::STRINGS));
    }
    // An empty match at either end of the text separates nothing.
    let separators = found
        .into_iter()
        .filter(|range| range.end > 0 && range.start < text.len());
    let mut parts = Vec::new();
    let mut start = 0;
    for separator in separators.take(usize::try_from(limit).map_or(usize::MAX, |limit| limit - 1)) {
        parts.push(text.slice(start..separator.start));
        start = separator.end;
    }
    if !text.is_empty() || !pattern.is_empty() {
        parts.push(text.slice(start..text.len()));
    }
    Ok(List::strings(parts))
}

fn replace_all(
    cx: &Context,
    pattern: &Str,
    text: &Str,
    new: &[u8],
    expand: bool,
) -> Result<Vec<u8>> {
    let regexp = prepare(cx, pattern, text)?;
    let mut out = Vec::with_capacity(text.len());
    let mut write = |piece: &[u8]| {
        cx.budget().steps(1)?;
        cx.budget()
            .reserve(out.len() + piece.len())
            .map(|()| out.extend_from_slice(piece))
    };
    let references = memchr::memchr_iter(b'$', new).count();
    let mut copied = 0;
    for found in matches(cx, &regexp, text, -1)? {
        write(&text[copied..found.start])?;
        copied = found.end;
        if expand {
            // Each reference is looked for among the groups.
            cx.budget().scan(references * pattern.len())?;
            regexp.expand(new, text, found).try_for_each(&mut write)?;
        } else {
            write(new)?;
        }
    }
    write(&text[copied..])?;
    Ok(out)
}

fn quote_meta(text: Str) -> Vec<u8> {
    let escape = |byte: u8| br"\.+*?()|[]{}^$".contains(&byte).then_some(b'\\');
    text.iter()
        .flat_map(|&byte| escape(byte).into_iter().chain([byte]))
        .collect()
}
