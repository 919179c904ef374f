//! `pattern` and `format`, where Helm's validator differs from the library's.

use std::sync::{Arc, LazyLock};

use jsonschema::{Keyword, ValidationError, ValidationOptions, Validator};
use serde_json::{Value as Json, json};

use super::fuel;
use crate::regexp::Regexp;
use crate::version::Version;

/// Helm knows these in every draft, and the library only in later ones.
const LATER_FORMATS: [&str; 7] = [
    "date",
    "time",
    "duration",
    "uuid",
    "json-pointer",
    "relative-json-pointer",
    "uri-template",
];

pub(super) fn register(mut options: ValidationOptions<'_>) -> ValidationOptions<'_> {
    for name in LATER_FORMATS {
        let validator: LazyLock<Option<Validator>, _> = LazyLock::new(move || {
            jsonschema::options()
                .should_validate_formats(true)
                .build(&json!({ "format": name }))
                .ok()
        });
        options = options.with_format(name, move |text: &str| {
            validator
                .as_ref()
                .is_none_or(|validator| validator.is_valid(&text.into()))
        });
    }
    options
        .with_format("uri", is_uri)
        .with_format("iri", is_uri)
        .with_format("uri-reference", is_uri_reference)
        .with_format("iri-reference", is_uri_reference)
        .with_format("hostname", is_hostname)
        .with_format("idn-hostname", |_: &str| true)
        .with_format("idn-email", |_: &str| true)
        .with_format("semver", |text: &str| Version::parse_strict(text).is_ok())
        .with_format("regex", is_regex)
        .with_keyword(PATTERN_KEYWORD, |_, pattern, _| {
            let source = pattern.as_str().unwrap_or_default().to_owned();
            let regexp =
                Regexp::get(&source).map_err(|e| ValidationError::schema(e.to_string()))?;
            Ok(Box::new(Pattern { source, regexp }))
        })
}

/// Stands in for `pattern`, so that the expression has Go's syntax and meaning.
pub(super) const PATTERN_KEYWORD: &str = "x-go-pattern";

struct Pattern {
    source: String,
    regexp: Arc<Regexp>,
}

impl<'i> Keyword<'i> for Pattern {
    fn validate(&self, instance: &'i Json) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) {
            return Ok(());
        }
        Err(ValidationError::custom(format!(
            "{instance} does not match '{}'",
            self.source
        )))
    }

    fn is_valid(&self, instance: &'i Json) -> bool {
        instance.as_str().is_none_or(|text| {
            fuel::burn(self.regexp.reading_cost(text.len()) as u64);
            self.regexp.is_match(text.as_bytes())
        })
    }
}

fn is_regex(text: &str) -> bool {
    let regexp = Regexp::get(text);
    fuel::burn(
        regexp
            .as_ref()
            .map_or_else(|error| error.cost, |regexp| regexp.compiling_cost()) as u64,
    );
    regexp.is_ok()
}

/// Go's URL parser takes nearly anything that has a scheme, blanks in a path included.
fn is_uri(text: &str) -> bool {
    text.split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    }) && parses_as_url(text)
}

fn is_uri_reference(text: &str) -> bool {
    !text.contains('\\') && parses_as_url(text)
}

fn parses_as_url(text: &str) -> bool {
    let before_query = text.split(['?', '#']).next().unwrap_or(text);
    let authority = before_query
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next());
    let host = authority
        .and_then(|authority| authority.rsplit(['@', ']']).next())
        .unwrap_or("");
    let port = host.split_once(':').map_or("", |(_, port)| port);
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    !text.contains(|c: char| c.is_ascii_control())
        && !host.contains([' ', '{', '}', '|', '\\', '^', '`'])
        && port.bytes().all(|byte| byte.is_ascii_digit())
        && before_query.split('%').skip(1).all(is_escape)
}

fn is_hostname(text: &str) -> bool {
    let name = text.strip_suffix('.').unwrap_or(text);
    name.len() <= 253
        && name.split('.').all(|label| {
            (1..=63).contains(&label.len())
                && label.trim_matches('-') == label
                && label
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        })
}
