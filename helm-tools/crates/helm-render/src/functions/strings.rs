//! Cutting, joining and quoting strings. Lengths and offsets count bytes, as in Go.

use bstr::ByteSlice;
use go_template::{Budget, Context, Functions, Map, Rest, Result, Str, Value, fmt};

use super::{cast, text};

pub(super) fn register(table: &mut Functions) {
    table
        .add("hello", || "Hello!")
        .add("toString", |cx: &Context, value: Value| {
            cast::string(cx.budget(), &value)
        })
        .add("toStrings", to_strings)
        .add("contains", |part: Str, text: Str| text.contains_str(part))
        .add("hasPrefix", |prefix: Str, text: Str| {
            text.starts_with(&prefix)
        })
        .add("hasSuffix", |suffix: Str, text: Str| {
            text.ends_with(&suffix)
        })
        .add("trim", |text: Str| {
            text.share(text.trim_with(char::is_whitespace))
        })
        .add("trimAll", trim_all)
        .add("trimall", trim_all)
        .add("trimPrefix", |prefix: Str, text: Str| {
            text.share(text.strip_prefix(&*prefix).unwrap_or(&text))
        })
        .add("trimSuffix", |suffix: Str, text: Str| {
            text.share(text.strip_suffix(&*suffix).unwrap_or(&text))
        })
        .add("trunc", trunc)
        .add("substr", substr)
        .add("repeat", repeat)
        .add("replace", replace)
        .add("indent", |cx: &Context, width: isize, text: Str| {
            indent(cx, b"", width, &text)
        })
        .add("nindent", |cx: &Context, width: isize, text: Str| {
            indent(cx, b"\n", width, &text)
        })
        .add(
            "plural",
            |one: Str, many: Str, count: isize| if count == 1 { one } else { many },
        )
        .add("quote", quote)
        .add("squote", squote)
        .add("cat", cat)
        .add("join", join)
        .add("splitList", |cx: &Context, separator: Str, text: Str| {
            split(cx, &separator, -1, &text)
        })
        .add("split", |cx: &Context, separator: Str, text: Str| {
            splitn(cx, separator, -1, text)
        })
        .add("splitn", splitn);
}

fn to_strings(cx: &Context, value: Value) -> Result<Value> {
    if value.type_name() == "[]string" {
        return Ok(value);
    }
    Ok(cast::strings(cx.budget(), &value)?.into())
}

fn trim_all(characters: Str, text: Str) -> Str {
    let characters: foldhash::HashSet<char> = text::runes(&characters).collect();
    text.share(text.trim_with(|c| characters.contains(&c)))
}

/// A negative length keeps the end of the text.
fn trunc(length: isize, text: Str) -> Str {
    let kept = length.unsigned_abs().min(text.len());
    text.slice(if length < 0 {
        text.len() - kept..text.len()
    } else {
        0..kept
    })
}

fn substr(start: isize, end: isize, text: Str) -> Result<Str> {
    let len = text.len() as isize;
    let end = if start >= 0 && !(0..=len).contains(&end) {
        len
    } else {
        end
    };
    let start = start.max(0);
    if start > end || end > len {
        return Err(format!(
            "runtime error: slice bounds out of range [{start}:{end}] with length {len}"
        )
        .into());
    }
    Ok(text.slice(start as usize..end as usize))
}

fn repeat_count(count: isize) -> Result<usize> {
    usize::try_from(count).map_err(|_| "strings: negative Repeat count".into())
}

fn repeat(cx: &Context, count: isize, text: Str) -> Result<Vec<u8>> {
    let count = repeat_count(count)?;
    cx.budget().reserve(text.len().saturating_mul(count))?;
    Ok(text.repeat(count))
}

fn replace(cx: &Context, old: Str, new: Str, text: Str) -> Result<Str> {
    if old.is_empty() {
        let ends = || std::iter::once(&b""[..]);
        return joined(
            cx.budget(),
            &new,
            ends().chain(text::rune_bytes(&text)).chain(ends()),
        );
    }
    if !text.contains_str(&old) {
        return Ok(text);
    }
    joined(cx.budget(), &new, text.split_str(&old))
}

fn indent(cx: &Context, opening: &[u8], width: isize, text: &[u8]) -> Result<Vec<u8>> {
    let width = repeat_count(width)?;
    let line_ends = || memchr::memchr_iter(b'\n', text);
    let size = width
        .saturating_mul(line_ends().count() + 1)
        .saturating_add(opening.len() + text.len());
    cx.budget().reserve(size)?;
    let mut out = Vec::with_capacity(size);
    out.extend_from_slice(opening);
    let mut start = 0;
    for end in line_ends().map(|at| at + 1).chain([text.len()]) {
        out.resize(out.len() + width, b' ');
        out.extend_from_slice(&text[start..end]);
        start = end;
    }
    Ok(out)
}

/// Writes each value that is not nil, with spaces between.
fn spaced(
    cx: &Context,
    values: &[Value],
    write: impl Fn(&mut Vec<u8>, &Value) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for (index, value) in values.iter().filter(|value| !value.is_nil()).enumerate() {
        if index > 0 {
            out.push(b' ');
        }
        write(&mut out, value)?;
        cx.budget().reserve(out.len())?;
    }
    Ok(out)
}

fn quote(cx: &Context, values: Rest<Value>) -> Result<Vec<u8>> {
    spaced(cx, &values, |out, value| {
        let text = cast::string(cx.budget(), value)?;
        cx.budget().reserve(text.len() * 4)?;
        out.reserve(text.len() + 2);
        fmt::quote(out, &text);
        Ok(())
    })
}

fn squote(cx: &Context, values: Rest<Value>) -> Result<Vec<u8>> {
    spaced(cx, &values, |out, value| {
        out.push(b'\'');
        out.extend_from_slice(&fmt::to_string(cx.budget(), value)?);
        out.push(b'\'');
        Ok(())
    })
}

fn cat(cx: &Context, values: Rest<Value>) -> Result<Vec<u8>> {
    spaced(cx, &values, |out, value| {
        fmt::to_string(cx.budget(), value).map(|text| out.extend_from_slice(&text))
    })
}

fn join(cx: &Context, separator: Str, items: Value) -> Result<Str> {
    let items = cast::strings(cx.budget(), &items)?;
    joined(cx.budget(), &separator, items.iter().map(Str::as_bytes))
}

/// Joins `pieces`, and stops as soon as the result outgrows the budget.
pub(super) fn joined(
    budget: &Budget,
    separator: &[u8],
    pieces: impl Iterator<Item = impl AsRef<[u8]>>,
) -> Result<Str> {
    let mut out = Vec::new();
    for (index, piece) in pieces.enumerate() {
        if index > 0 {
            out.extend_from_slice(separator);
        }
        budget.steps(1)?;
        budget.reserve(out.len() + piece.as_ref().len())?;
        out.extend_from_slice(piece.as_ref());
    }
    Ok(out.into())
}

/// Collects parts of `text`, and stops as soon as they outgrow the budget.
pub(super) fn collect_parts<'a>(
    budget: &Budget,
    text: &Str,
    parts: impl Iterator<Item = &'a [u8]>,
) -> Result<Vec<Str>> {
    let mut collected = Vec::new();
    for part in parts {
        budget.reserve(collected.len() * 2 * size_of::<Value>())?;
        collected.push(text.share(part));
    }
    Ok(collected)
}

/// Splits into at most `limit` parts, or all if it is negative. No separator splits characters.
fn split(cx: &Context, separator: &[u8], limit: isize, text: &Str) -> Result<Vec<Str>> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    if !separator.is_empty() {
        return collect_parts(cx.budget(), text, text.splitn_str(limit, separator));
    }
    let mut start = 0;
    let characters = text::rune_bytes(text)
        .take(limit)
        .zip(1..)
        .map(|(character, count)| {
            let part = if count == limit {
                &text[start..]
            } else {
                character
            };
            start += character.len();
            part
        });
    collect_parts(cx.budget(), text, characters)
}

fn splitn(cx: &Context, separator: Str, limit: isize, text: Str) -> Result<Map> {
    let map = Map::new(&Map::STRINGS, Default::default());
    for (index, part) in split(cx, &separator, limit, &text)?.into_iter().enumerate() {
        cx.budget().steps(1)?;
        map.insert(format!("_{index}").into(), part.into())?;
    }
    Ok(map)
}
