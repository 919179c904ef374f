//! Semantic versions and version constraints, read and compared as Helm does.
//!
//! ```
//! use helm_render::version::{Constraint, Version};
//!
//! let version = Version::parse("v1.15")?;
//! assert_eq!(version.to_string(), "1.15.0");
//! assert!(Constraint::parse("^1.2")?.matches(&version));
//! # Ok::<(), helm_render::version::VersionError>(())
//! ```

mod constraint;

use std::cmp::Ordering;
use std::fmt;

pub use constraint::Constraint;

const MAX_VERSION_BYTES: usize = 256;

/// Why a version or a constraint could not be read. The messages are Helm's.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum VersionError {
    /// The text does not have the shape of a version.
    #[error("invalid semantic version")]
    Invalid,
    /// A number that must not start with a zero does.
    #[error("version segment starts with 0")]
    LeadingZero,
    /// A number does not fit 64 bits.
    #[error("error parsing version segment: strconv.ParseUint: parsing {0:?}: value out of range")]
    OutOfRange(String),
    /// The version is longer than Helm accepts.
    #[error("version string is too long (max {MAX_VERSION_BYTES} bytes)")]
    TooLong,
    /// The text does not have the shape of a constraint.
    #[error("improper constraint: {0:?}")]
    ImproperConstraint(String),
    /// The constraint is longer than Helm accepts.
    #[error("constraint string is too long (max {} bytes)", constraint::MAX_BYTES)]
    ConstraintTooLong,
    /// The constraint has more `||` alternatives than Helm accepts.
    #[error("too many constraint groups (max {})", constraint::MAX_GROUPS)]
    TooManyGroups,
}

/// A semantic version. Order and equality ignore build metadata and the way it was spelt.
#[derive(Debug, Clone)]
pub struct Version {
    numbers: [u64; 3],
    original: Box<str>,
    /// The lengths, with their `-` and `+`, of the two labels that end `original`.
    prerelease_len: u8,
    metadata_len: u8,
}

impl Version {
    /// Reads a version as Helm reads chart versions: a leading `v`, leading zeros and a missing
    /// minor or patch number are accepted.
    pub fn parse(text: &str) -> Result<Self, VersionError> {
        if text.len() > MAX_VERSION_BYTES {
            return Err(VersionError::TooLong);
        }
        let (shape, rest) = Shape::read(text, |byte| byte.is_ascii_digit());
        let shape = shape
            .filter(|_| rest.is_empty())
            .ok_or(VersionError::Invalid)?;
        let mut numbers = [0; 3];
        for (number, digits) in numbers.iter_mut().zip(shape.segments) {
            if !digits.is_empty() {
                *number = digits
                    .parse()
                    .map_err(|_| VersionError::OutOfRange(digits.to_owned()))?;
            }
        }
        if shape.prerelease.split('.').any(is_zero_padded) {
            return Err(VersionError::LeadingZero);
        }
        let marked_len = |label: &str| {
            if label.is_empty() {
                0
            } else {
                label.len() as u8 + 1
            }
        };
        Ok(Self {
            numbers,
            original: text.into(),
            prerelease_len: marked_len(shape.prerelease),
            metadata_len: marked_len(shape.metadata),
        })
    }

    /// Reads a version that follows SemVer 2.0.0 to the letter, as Helm reads OCI tags.
    pub fn parse_strict(text: &str) -> Result<Self, VersionError> {
        let version = Self::parse(text)?;
        let core = &text[..version.core_len()];
        if core.starts_with('v') || core.split('.').count() != 3 {
            Err(VersionError::Invalid)
        } else if core.split('.').any(is_zero_padded) {
            Err(VersionError::LeadingZero)
        } else {
            Ok(version)
        }
    }

    /// The first number.
    pub fn major(&self) -> u64 {
        self.numbers[0]
    }

    /// The second number.
    pub fn minor(&self) -> u64 {
        self.numbers[1]
    }

    /// The third number.
    pub fn patch(&self) -> u64 {
        self.numbers[2]
    }

    /// The label after `-`, or an empty string.
    pub fn prerelease(&self) -> &str {
        let start = self.core_len();
        self.original
            .get(start + 1..start + usize::from(self.prerelease_len))
            .unwrap_or("")
    }

    /// The label after `+`, or an empty string.
    pub fn metadata(&self) -> &str {
        let start = self.original.len() - usize::from(self.metadata_len);
        self.original.get(start + 1..).unwrap_or("")
    }

    /// Whether the version has a pre-release label.
    pub fn is_prerelease(&self) -> bool {
        self.prerelease_len > 0
    }

    /// The text that was parsed. `Display` gives the normal form instead.
    pub fn original(&self) -> &str {
        &self.original
    }

    fn core_len(&self) -> usize {
        self.original.len() - usize::from(self.prerelease_len) - usize::from(self.metadata_len)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(
            f,
            "{major}.{minor}.{patch}{}",
            &self.original[self.core_len()..]
        )
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.numbers
            .cmp(&other.numbers)
            .then_with(|| compare_prereleases(self.prerelease(), other.prerelease()))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

/// A release follows its pre-releases; among those, numbers come before words.
fn compare_prereleases(left: &str, right: &str) -> Ordering {
    fn identifiers(label: &str) -> impl Iterator<Item = Result<u64, &str>> {
        label.split('.').map(|part| part.parse().map_err(|_| part))
    }
    left.is_empty()
        .cmp(&right.is_empty())
        .then_with(|| identifiers(left).cmp(identifiers(right)))
}

fn is_zero_padded(part: &str) -> bool {
    part.len() > 1 && part.starts_with('0') && part.bytes().all(|byte| byte.is_ascii_digit())
}

/// The pieces of `v1.2.3-pre+meta`, each empty when absent. Versions and constraints share it.
struct Shape<'a> {
    segments: [&'a str; 3],
    prerelease: &'a str,
    metadata: &'a str,
}

impl<'a> Shape<'a> {
    /// Reads as much of `text` as has the shape, and returns the rest.
    fn read(text: &'a str, in_segment: fn(u8) -> bool) -> (Option<Self>, &'a str) {
        let run = |text: &str| text.bytes().take_while(|&byte| in_segment(byte)).count();
        let body = text.strip_prefix('v').unwrap_or(text);
        let (major, mut rest) = body.split_at(run(body));
        if major.is_empty() {
            return (None, text);
        }
        let minor = take_after('.', &mut rest, run);
        let patch = take_after('.', &mut rest, run);
        let prerelease = take_after('-', &mut rest, label_len);
        let metadata = take_after('+', &mut rest, label_len);
        (
            Some(Self {
                segments: [major, minor, patch],
                prerelease,
                metadata,
            }),
            rest,
        )
    }
}

/// Takes `mark` and the piece after it off `rest`, unless that piece is empty.
fn take_after<'a>(mark: char, rest: &mut &'a str, piece_len: impl Fn(&str) -> usize) -> &'a str {
    let Some(marked) = rest.strip_prefix(mark) else {
        return "";
    };
    let (piece, after) = marked.split_at(piece_len(marked));
    if !piece.is_empty() {
        *rest = after;
    }
    piece
}

/// The length of the dot-separated identifiers that start `text`.
fn label_len(text: &str) -> usize {
    let mut len = 0;
    for (at, byte) in text.bytes().enumerate() {
        if byte.is_ascii_alphanumeric() || byte == b'-' {
            len = at + 1;
        } else if byte != b'.' || at == 0 || len != at {
            break;
        }
    }
    len
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lenient_parsing_fills_in_what_is_missing() {
        let version = Version::parse("v01.2-rc.1+b-7").unwrap();
        assert_eq!(version.to_string(), "1.2.0-rc.1+b-7");
        assert_eq!((version.prerelease(), version.metadata()), ("rc.1", "b-7"));
        assert_eq!(version.original(), "v01.2-rc.1+b-7");
        let plain = Version::parse("3").unwrap();
        assert_eq!((plain.prerelease(), plain.metadata()), ("", ""));
    }

    #[test]
    fn malformed_versions_are_refused() {
        for text in [
            "",
            "v",
            "0.5.5.1",
            "1.",
            "1.2.3-",
            "1.2.3-a..b",
            "1.2.3-01",
            "1.2.3+",
            " 1",
            "V1",
            "1.x",
        ] {
            assert!(Version::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn strict_parsing_wants_three_plain_numbers() {
        assert!(Version::parse_strict("1.2.3-a.b+c.d").is_ok());
        for text in ["v1.2.3", "1.2", "1.2-a.b", "01.2.3"] {
            assert!(Version::parse_strict(text).is_err(), "{text}");
        }
    }

    #[test]
    fn order_follows_the_specification() {
        let ascending =
            "1.0.0-2 1.0.0-10 1.0.0-a 1.0.0-a.1 1.0.0-a.b 1.0.0-rc.1 1.0.0 1.9.0 1.10.0";
        let versions: Vec<_> = ascending
            .split(' ')
            .map(|text| Version::parse(text).unwrap())
            .collect();
        assert!(versions.is_sorted_by(|a, b| a < b));
        assert_eq!(Version::parse("v1+a"), Version::parse("1.0.0+b"));
    }
}
