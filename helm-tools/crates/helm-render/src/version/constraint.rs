//! Constraints such as `>=1.2, <2 || ^3.x`.

use super::{Shape, Version, VersionError, compare_prereleases, is_zero_padded};

pub(super) const MAX_BYTES: usize = 512;
pub(super) const MAX_GROUPS: usize = 32;

/// A set of versions: alternatives joined by `||`, each a list of comparisons that must all hold.
///
/// A pre-release matches only an alternative that itself names one, as `>=1.28.0-0` does.
#[derive(Debug, Clone)]
pub struct Constraint {
    groups: Vec<Vec<Comparison>>,
}

impl Constraint {
    /// Reads a constraint.
    pub fn parse(text: &str) -> Result<Self, VersionError> {
        if text.len() > MAX_BYTES {
            return Err(VersionError::ConstraintTooLong);
        }
        if text.matches("||").count() >= MAX_GROUPS {
            return Err(VersionError::TooManyGroups);
        }
        let groups = text.split("||").map(|group| {
            read_group(group).ok_or_else(|| VersionError::ImproperConstraint(group.to_owned()))
        });
        Ok(Self {
            groups: groups.collect::<Result<_, _>>()?,
        })
    }

    /// Whether `version` is in the set.
    pub fn matches(&self, version: &Version) -> bool {
        self.groups.iter().any(|group| {
            let admitted =
                !version.is_prerelease() || group.iter().any(|term| !term.prerelease.is_empty());
            admitted && group.iter().all(|term| term.holds(version))
        })
    }
}

#[derive(Debug, Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    Less,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come first.
const OPERATORS: [(&str, Operator); 11] = [
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::Tilde),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("=", Operator::Equal),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

fn skip_space(text: &str) -> &str {
    text.trim_ascii_start()
}

fn read_group(text: &str) -> Option<Vec<Comparison>> {
    let mut terms = Vec::new();
    let mut rest = skip_space(text);
    // Helm refuses `^1 2 - 3`: a hyphen range follows only a comma or another range.
    let mut range_allowed = true;
    loop {
        let operator = OPERATORS
            .iter()
            .find(|(spelling, _)| rest.starts_with(spelling));
        rest = skip_space(&rest[operator.map_or(0, |(spelling, _)| spelling.len())..]);
        let mut term =
            Comparison::read(operator.map_or(Operator::Equal, |found| found.1), &mut rest)?;
        let upper_bound = after_range_hyphen(rest).filter(|_| range_allowed && operator.is_none());
        if let Some(upper_bound) = upper_bound {
            rest = upper_bound;
            terms.push(Comparison {
                operator: Operator::AtLeast,
                ..term
            });
            term = Comparison::read(Operator::AtMost, &mut rest)?;
        }
        terms.push(term);

        let next = skip_space(rest);
        if next.is_empty() {
            return Some(terms);
        }
        let after_comma = next.strip_prefix(',');
        range_allowed = after_comma.is_some() || upper_bound.is_some();
        if !range_allowed && next.len() == rest.len() {
            return None;
        }
        rest = skip_space(after_comma.unwrap_or(next));
    }
}

fn after_range_hyphen(text: &str) -> Option<&str> {
    fn after_space(text: &str) -> Option<&str> {
        Some(skip_space(text)).filter(|rest| rest.len() < text.len())
    }
    after_space(after_space(text)?.strip_prefix('-')?)
}

#[derive(Debug, Clone)]
struct Comparison {
    operator: Operator,
    /// Zero from the first wildcard on.
    numbers: [u64; 3],
    /// How many of the numbers were given: 1 for `1` and `1.x.3`, 0 for `*`.
    given: usize,
    prerelease: Box<str>,
}

impl Comparison {
    fn read(operator: Operator, text: &mut &str) -> Option<Self> {
        let (shape, rest) = Shape::read(text, |byte| {
            matches!(byte, b'0'..=b'9' | b'x' | b'X' | b'*' | b'|')
        });
        let shape = shape.filter(|shape| !shape.prerelease.split('.').any(is_zero_padded))?;
        *text = rest;
        let given = shape
            .segments
            .iter()
            .take_while(|segment| !matches!(**segment, "" | "x" | "X" | "*"))
            .count();
        let mut numbers = [0; 3];
        for (number, digits) in numbers.iter_mut().zip(&shape.segments[..given]) {
            *number = digits.parse().ok()?;
        }
        Some(Self {
            operator,
            numbers,
            given,
            prerelease: shape.prerelease.into(),
        })
    }

    /// The `*` rows are odd because Helm's are: it reads `*` as 0.0.0 under most operators.
    fn holds(&self, version: &Version) -> bool {
        let prereleases = || compare_prereleases(version.prerelease(), &self.prerelease);
        let order = version.numbers.cmp(&self.numbers).then_with(prereleases);
        let leading = |count: usize| version.numbers[..count].cmp(&self.numbers[..count]);
        let within = |count: usize| order.is_ge() && leading(count).is_eq();
        match (self.operator, self.given) {
            (Operator::Less, _) => order.is_lt(),
            (Operator::AtLeast, _) => order.is_ge(),
            (Operator::Equal, 3) => order.is_eq(),
            (Operator::Greater, 0 | 3) => order.is_gt(),
            (Operator::Greater, given) => leading(given).is_gt(),
            (Operator::AtMost, 3) => order.is_le(),
            (Operator::AtMost, 0) => leading(2).is_le(),
            (Operator::AtMost, given) => leading(given).is_le(),
            (Operator::NotEqual, 1) => leading(1).is_ne(),
            (Operator::NotEqual, 2) => leading(2).is_ne() || prereleases().is_ne(),
            (Operator::NotEqual, _) => order.is_ne(),
            (Operator::Tilde, 3) if self.numbers == [0; 3] => order.is_ge(),
            (Operator::Equal | Operator::Tilde, given) => within(given.min(2)),
            (Operator::Caret, given) if self.numbers[0] > 0 || given == 1 => within(1),
            (Operator::Caret, given) if self.numbers[1] > 0 || given == 2 => within(2),
            (Operator::Caret, _) => within(3),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_choose_the_versions_that_helm_does() {
        for (constraint, inside, outside) in [
            ("1.9", "1.9.7", "1.10.0"),
            ("1.15.1", "v1.15.1+b", "1.15.2"),
            ("^1.0", "1.10.0", "2.0.0"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("~1.2.3", "1.2.9", "1.3.0"),
            ("*", "9.9.9", "1.0.0-rc.1"),
            (">=1.28.0-0", "v1.28.0-gke.1", "1.27.9"),
            (">=1.2-0, <2", "1.5.0-rc.1", "2.0.0"),
            (">1.2", "1.3.0", "1.2.9"),
            ("<=1.x", "1.99.0", "2.0.0"),
            ("!=1.2", "1.3.0", "1.2.5"),
            ("1.2 - 1.4.5 || 3.x", "3.1.0", "1.4.6"),
            ("> 1 < 3", "2.0.0", "1.5.0"),
        ] {
            let parsed = Constraint::parse(constraint).unwrap();
            assert!(
                parsed.matches(&Version::parse(inside).unwrap()),
                "{constraint} {inside}"
            );
            assert!(
                !parsed.matches(&Version::parse(outside).unwrap()),
                "{constraint} {outside}"
            );
        }
    }

    #[test]
    fn malformed_constraints_are_refused() {
        for text in [
            "", "latest", ">=1<2", "1,", "1 ||", "==1", "1.2.3.4", ">= 1 - 2", "1.2x",
        ] {
            assert!(Constraint::parse(text).is_err(), "{text}");
        }
    }
}
