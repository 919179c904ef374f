//! Cuts a long result into pages of at most `-max-result-bytes`.

use std::ops::Range;

use mcp_runtime::Json;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::HelmError;

/// How the last line of a page goes on, after saying that there is more.
const CONTINUATION: &str = ": call again with offset=";

/// The smallest page that holds its last line and some text.
pub(crate) const SMALLEST_PAGE: usize = 256;

/// An offset into documents is the document's number times this, plus a line within it.
const DOCUMENT_STRIDE: usize = 100_000_000;

#[derive(Clone, Copy)]
pub(crate) struct Pager {
    limit: usize,
}

/// What the last line of a page says besides the offset.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footer<'a> {
    /// Empty for a result that is about no one version.
    pub(crate) version: &'a str,
    /// How to ask for less.
    pub(crate) advice: &'a str,
}

impl Footer<'_> {
    fn line(self, offset: usize, mid_line: bool) -> String {
        let (newline, more) = if mid_line {
            ("\n", "The line above goes on")
        } else {
            ("", "More follows")
        };
        let version = if self.version.is_empty() {
            String::new()
        } else {
            format!(" chart_version={}", self.version)
        };
        format!(
            "{newline}# {more}{CONTINUATION}{offset}{version} or {}",
            self.advice
        )
    }
}

impl Pager {
    /// 0 means no limit.
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            limit: if limit == 0 { usize::MAX } else { limit },
        }
    }

    /// Shortens `text` to a small part of a page, and gives a pager that leaves room for it.
    pub(crate) fn beside(self, text: &mut String) -> Self {
        clip(text, self.limit / 8);
        Self {
            limit: self.limit - text.len(),
        }
    }

    /// The page of `text` that starts at the byte `offset`.
    pub(crate) fn text(
        self,
        text: &str,
        offset: usize,
        footer: Footer<'_>,
    ) -> Result<String, HelmError> {
        let rest = text
            .get(offset..)
            .filter(|rest| offset == 0 || !rest.is_empty())
            .ok_or_else(|| bad_offset(offset))?;
        if rest.len() <= self.limit {
            return Ok(rest.to_owned());
        }
        let page = head(rest, self.room(footer, text.len()));
        Ok(continued(page.to_owned(), offset + page.len(), footer))
    }

    /// A page of whole documents, or of whole lines of a document that is larger than a page.
    ///
    /// The offset counts documents and lines, which random content of another length does not move.
    pub(crate) fn documents(
        self,
        documents: &[impl AsRef<str>],
        offset: usize,
        footer: Footer<'_>,
    ) -> Result<String, HelmError> {
        let documents: Vec<_> = documents.iter().map(AsRef::as_ref).collect();
        if offset == 0 && documents.iter().map(|text| text.len()).sum::<usize>() <= self.limit {
            return Ok(documents.concat());
        }
        let room = self.room(footer, documents.len() * DOCUMENT_STRIDE);
        let (first, skipped) = (offset / DOCUMENT_STRIDE, offset % DOCUMENT_STRIDE);
        let mut page = String::new();
        for (number, line) in lines(documents.get(first).unwrap_or(&""), room)
            .enumerate()
            .skip(skipped)
        {
            if page.len() + line.len() > room {
                return Ok(continued(page, first * DOCUMENT_STRIDE + number, footer));
            }
            page.push_str(line);
        }
        if page.is_empty() {
            return Err(bad_offset(offset));
        }
        for (number, document) in documents.iter().enumerate().skip(first + 1) {
            if page.len() + document.len() > room {
                return Ok(continued(page, number * DOCUMENT_STRIDE, footer));
            }
            page.push_str(document);
        }
        Ok(page)
    }

    /// The page of `result` whose lists, taken as one, start at the item `offset`.
    pub(crate) fn json<T: Paged>(
        self,
        mut result: T,
        offset: usize,
    ) -> Result<Json<Page<T>>, HelmError> {
        if offset == 0 && size(&result) <= self.limit {
            return Ok(Json(Page {
                body: Body::Whole(result),
                next_offset: None,
            }));
        }
        let sizes: Vec<_> = result.lists().iter().map(|list| list.sizes()).collect();
        let count: usize = sizes.iter().map(Vec::len).sum();
        if offset >= count.max(1) {
            return Err(bad_offset(offset));
        }
        let limit = self.limit - format!(r#","nextOffset":{count}"#).len();
        // Without its items, but with a byte to spare for each list's last comma.
        let mut used = size(&result) + sizes.len()
            - sizes.iter().flatten().map(|size| size + 1).sum::<usize>();
        let fitting = sizes.iter().flatten().skip(offset).take_while(|size| {
            used += *size + 1;
            used <= limit
        });
        let end = offset + fitting.count().max(1);
        let mut before = 0;
        for (list, sizes) in result.lists().into_iter().zip(&sizes) {
            let [start, end] =
                [offset, end].map(|position| position.saturating_sub(before).min(sizes.len()));
            list.keep(start..end);
            before += sizes.len();
        }
        let body = if size(&result) <= limit {
            Body::Whole(result)
        } else {
            Body::Clipped(clipped(&result, limit))
        };
        Ok(Json(Page {
            body,
            next_offset: Some(end).filter(|end| *end < count),
        }))
    }

    /// Shortens an error that would overflow a page.
    pub(crate) fn error(self, mut error: HelmError) -> HelmError {
        if let Some(message) = error.unbounded_message() {
            clip(message, self.limit);
        }
        error
    }

    fn room(self, footer: Footer<'_>, largest_offset: usize) -> usize {
        self.limit
            .saturating_sub(footer.line(largest_offset, true).len())
            .max(32)
    }
}

/// Whether a page of text has another after it.
pub(crate) fn is_continued(page: &str) -> bool {
    page.lines()
        .next_back()
        .is_some_and(|line| line.contains(CONTINUATION))
}

fn bad_offset(offset: usize) -> HelmError {
    HelmError::InvalidArguments(format!(
        "no page starts at offset {offset}; repeat the earlier call with the offset that it gave, or start from 0"
    ))
}

fn continued(page: String, offset: usize, footer: Footer<'_>) -> String {
    let line = footer.line(offset, !page.ends_with('\n'));
    page + &line
}

/// As much of `text` as fits: up to a line's end, else a list item's, else a character's.
fn head(text: &str, room: usize) -> &str {
    let fitting = &text[..text.floor_char_boundary(room)];
    if fitting.len() == text.len() {
        return text;
    }
    let after = |mark: &str| fitting.rfind(mark).map(|position| position + mark.len());
    &fitting[..after("\n").or_else(|| after(", ")).unwrap_or(fitting.len())]
}

/// The lines of `text`, those longer than `room` in several parts.
fn lines(text: &str, room: usize) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').flat_map(move |mut rest| {
        std::iter::from_fn(move || {
            let part = head(rest, room);
            rest = &rest[part.len()..];
            Some(part).filter(|part| !part.is_empty())
        })
    })
}

fn clip(text: &mut String, limit: usize) {
    const MARK: &str = "… (cut short)";
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit - MARK.len()));
        text.push_str(MARK);
    }
}

/// For a single item that is larger than a page: its longest texts are cut short.
fn clipped(result: &impl Serialize, limit: usize) -> Value {
    fn clip_texts(value: &mut Value, longest: usize) {
        match value {
            Value::String(text) => clip(text, longest),
            Value::Array(items) => items.iter_mut().for_each(|item| clip_texts(item, longest)),
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|field| clip_texts(field, longest)),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(result).unwrap_or_default();
    let mut longest = limit / 2;
    // Never so short that a name or an image would be cut.
    while size(&value) > limit && longest >= SMALLEST_PAGE {
        clip_texts(&mut value, longest);
        longest /= 2;
    }
    value
}

fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

/// A JSON result whose lists can be spread over pages. Everything else is repeated on each.
pub(crate) trait Paged: Serialize {
    /// The lists, most important first.
    fn lists(&mut self) -> Vec<&mut dyn List>;
}

pub(crate) trait List {
    fn sizes(&self) -> Vec<usize>;
    fn keep(&mut self, range: Range<usize>);
}

impl<T: Serialize> List for Vec<T> {
    fn sizes(&self) -> Vec<usize> {
        self.iter().map(size).collect()
    }

    fn keep(&mut self, range: Range<usize>) {
        self.truncate(range.end);
        self.drain(..range.start);
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(bound = "T: JsonSchema")]
pub(crate) struct Page<T> {
    #[serde(flatten)]
    #[schemars(with = "T")]
    body: Body<T>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "usize")]
    pub(crate) next_offset: Option<usize>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<T> {
    Whole(T),
    Clipped(Value),
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FOOTER: Footer<'_> = Footer {
        version: "1.2.3",
        advice: "ask for less",
    };

    /// Follows a result's pages, and gives each without its last line.
    fn pages(limit: usize, page: impl Fn(usize) -> Result<String, HelmError>) -> Vec<String> {
        let (mut pages, mut offset) = (Vec::new(), 0);
        loop {
            let text = page(offset).unwrap();
            assert!(text.len() <= limit);
            let Some((body, rest)) = text.split_once(": call again with offset=") else {
                pages.push(text);
                return pages;
            };
            let body = body
                .strip_suffix("# More follows")
                .or(body.strip_suffix("\n# The line above goes on"));
            pages.push(body.unwrap().to_owned());
            offset = rest
                .strip_suffix(" chart_version=1.2.3 or ask for less")
                .unwrap()
                .parse()
                .unwrap();
        }
    }

    #[derive(Clone, Serialize)]
    struct Report {
        first: Vec<String>,
        second: Vec<String>,
    }

    impl Paged for Report {
        fn lists(&mut self) -> Vec<&mut dyn List> {
            vec![&mut self.first, &mut self.second]
        }
    }

    #[test]
    fn a_long_line_is_cut_between_items() {
        let text = ["some-chart"; 100].join(", ");
        let pages = pages(256, |offset| Pager::new(256).text(&text, offset, FOOTER));
        assert!(pages.len() > 1 && pages.iter().all(|page| page.starts_with("some-chart")));
    }

    #[test]
    fn an_offset_that_no_page_gave_is_refused() {
        let pager = Pager::new(256);
        assert!(pager.text("é", 1, FOOTER).is_err() && pager.text("é", 2, FOOTER).is_err());
        assert!(
            pager.documents(&["a\n"], 1, FOOTER).is_err()
                && pager.documents(&["a\n"], DOCUMENT_STRIDE, FOOTER).is_err()
        );
    }

    #[test]
    fn offsets_into_documents_survive_content_of_another_length() {
        let render = |call: usize| {
            let large = format!(
                "---\nkey: {}\n{}",
                "r".repeat(10 + call % 7),
                "line: text\n".repeat(60)
            );
            [
                format!("---\nsecret: {}\n", "r".repeat(call % 5)),
                large,
                "---\nlast: 1\n".to_owned(),
            ]
        };
        let calls = std::cell::Cell::new(0);
        let joined = pages(300, |offset| {
            Pager::new(300).documents(&render(calls.replace(calls.get() + 3)), offset, FOOTER)
        })
        .concat();
        assert_eq!(joined.replace('r', ""), render(0).concat().replace('r', ""));
    }

    #[test]
    fn an_item_larger_than_a_page_is_cut_short() {
        let report = Report {
            first: vec!["x".repeat(5000)],
            second: vec!["y".into()],
        };
        let Json(page) = Pager::new(1000).json(report, 0).unwrap();
        assert!(size(&page) <= 1000);
        assert_eq!(page.next_offset, Some(1));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn text_pages_join_to_the_whole(text in "([a-cé😀, ]{0,300}\n?){0,12}", limit in 256..600usize) {
            assert_eq!(pages(limit, |offset| Pager::new(limit).text(&text, offset, FOOTER)).concat(), text);
        }

        #[test]
        fn documents_stay_whole_where_they_fit(documents in prop::collection::vec("---\n([aé ]{0,200}\n){0,4}", 0..8)) {
            let pages = pages(500, |offset| Pager::new(500).documents(&documents, offset, FOOTER));
            assert_eq!(pages.concat(), documents.concat());
            for small in documents.iter().filter(|text| text.len() < 350) {
                assert!(pages.iter().any(|page| page.contains(small)));
            }
        }

        #[test]
        fn json_pages_hold_each_item_once(lists in prop::array::uniform2(prop::collection::vec("[a\"é]{0,60}", 0..20))) {
            let [first, second] = lists.clone();
            let (report, mut seen, mut next) = (Report { first, second }, [Vec::new(), Vec::new()], Some(0));
            while let Some(offset) = next {
                let Json(page) = Pager::new(256).json(report.clone(), offset).unwrap();
                assert!(size(&page) <= 256);
                let json = serde_json::to_value(&page).unwrap();
                for (seen, name) in seen.iter_mut().zip(["first", "second"]) {
                    seen.extend(serde_json::from_value::<Vec<String>>(json[name].clone()).unwrap());
                }
                next = page.next_offset;
            }
            assert_eq!(seen, lists);
        }
    }
}
