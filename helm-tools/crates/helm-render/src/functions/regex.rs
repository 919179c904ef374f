//! Searching and replacing with regular expressions.

use std::ops::Range;

use go_template::{Functions, List, Result, Str};

use super::recover;
use crate::regexp::Regexp;

pub(super) fn register(table: &mut Functions) {
    table
        .add("regexMatch", |pattern: Str, text: Str| {
            recover(is_match(pattern, text), |_| false)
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
        table.add(name, move |pattern: Str, text: Str, new: Str| {
            replace_all(&pattern, &text, &new, expand)
        });
    }
}

/// The first `limit` matches, or all if it is negative.
fn matches(regexp: &Regexp, text: &[u8], limit: isize) -> Vec<Range<usize>> {
    regexp
        .matches(text)
        .take(usize::try_from(limit).unwrap_or(usize::MAX))
        .collect()
}

fn is_match(pattern: Str, text: Str) -> Result<bool> {
    Ok(Regexp::get(&pattern.text())?.is_match(&text))
}

fn find(pattern: Str, text: Str) -> Result<Str> {
    let found = Regexp::get(&pattern.text())?.matches(&text).next();
    Ok(text.slice(found.unwrap_or_default()))
}

fn find_all(pattern: Str, text: Str, limit: isize) -> Result<List> {
    let found = matches(&*Regexp::get(&pattern.text())?, &text, limit);
    if found.is_empty() {
        return Ok(List::nil(&List::STRINGS));
    }
    Ok(List::strings(
        found.into_iter().map(|range| text.slice(range)),
    ))
}

fn split(pattern: Str, text: Str, limit: isize) -> Result<List> {
    let found = matches(&*Regexp::get(&pattern.text())?, &text, limit);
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

fn replace_all(pattern: &Str, text: &Str, new: &[u8], expand: bool) -> Result<Vec<u8>> {
    let regexp = Regexp::get(&pattern.text())?;
    let mut out = Vec::with_capacity(text.len());
    let mut copied = 0;
    for found in regexp.matches(text) {
        out.extend_from_slice(&text[copied..found.start]);
        copied = found.end;
        if expand {
            regexp.expand(&mut out, new, text, found.start);
        } else {
            out.extend_from_slice(new);
        }
    }
    out.extend_from_slice(&text[copied..]);
    Ok(out)
}

fn quote_meta(text: Str) -> Vec<u8> {
    let escape = |byte: u8| br"\.+*?()|[]{}^$".contains(&byte).then_some(b'\\');
    text.iter()
        .flat_map(|&byte| escape(byte).into_iter().chain([byte]))
        .collect()
}
