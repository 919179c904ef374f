//! Chooses among a chart's versions, and suggests what a caller may have meant.

use helm_render::version::{Constraint, Version};

use super::MANY_ITEMS;
use crate::HelmError;
use crate::blocking::blocking_if;

const SUGGESTIONS: usize = 5;
/// Of a version or a constraint.
pub(crate) const MAX_VERSION_BYTES: usize = 256;
/// Suggestions come from no more names than this.
const MAX_COMPARED: usize = 10_000;

/// The position in `versions` (newest first) of the one that `wanted` selects: the same text, else the
/// newest that satisfies it as a constraint. An empty `wanted` selects the latest stable version.
pub(super) fn version(chart: &str, versions: &[&str], wanted: &str) -> Result<usize, HelmError> {
    if wanted.len() > MAX_VERSION_BYTES {
        return Err(HelmError::InvalidArguments(format!(
            "the version or constraint is past the limit of {MAX_VERSION_BYTES} bytes"
        )));
    }
    blocking_if(versions.len() > MANY_ITEMS, || {
        position(chart, versions, wanted)
    })
}

fn position(chart: &str, versions: &[&str], wanted: &str) -> Result<usize, HelmError> {
    let newest = |accept: &dyn Fn(&Version) -> bool| {
        versions
            .iter()
            .position(|text| Version::parse(text).is_ok_and(|version| accept(&version)))
    };
    if let Some(exact) = versions.iter().position(|text| *text == wanted) {
        return Ok(exact);
    }
    let problem = match (wanted, versions.first()) {
        (_, None) => format!("{chart} has no versions"),
        ("" | "latest", Some(prerelease)) => match newest(&|version| !version.is_prerelease()) {
            Some(latest) => return Ok(latest),
            None => format!(
                "{chart} has only pre-releases; the newest is {prerelease}, which \
                 chart_version can select"
            ),
        },
        _ => match Constraint::parse(wanted)
            .map(|constraint| newest(&|version| constraint.matches(version)))
        {
            Ok(Some(found)) => return Ok(found),
            Ok(None) => format!(
                "{chart} has no version {wanted:?}; the nearest are {}",
                nearest_versions(versions, wanted)
            ),
            Err(_) => format!(
                "{wanted:?} is neither a version of {chart} nor a constraint such as \
                 ^1.2; the newest are {}",
                nearest_versions(versions, "")
            ),
        },
    };
    Err(HelmError::VersionNotFound(problem))
}

/// The versions around where `wanted` would be.
fn nearest_versions(versions: &[&str], wanted: &str) -> String {
    let first_named = wanted
        .trim_start_matches(|c: char| !c.is_ascii_digit())
        .split([' ', ',', '|'])
        .next();
    let position = Version::parse(
        first_named
            .unwrap_or_default()
            .trim_end_matches(['x', 'X', '*', '.']),
    )
    .map_or(0, |target| {
        versions.partition_point(|text| Version::parse(text).is_ok_and(|version| version > target))
    });
    let end = (position.saturating_sub(SUGGESTIONS / 2) + SUGGESTIONS).min(versions.len());
    versions[end.saturating_sub(SUGGESTIONS)..end].join(", ")
}

pub(super) fn unknown_chart<'a>(
    repository: impl std::fmt::Display,
    wanted: &str,
    names: impl Iterator<Item = &'a str>,
) -> HelmError {
    let nearest = nearest_names(wanted, names);
    HelmError::ChartNotFound(match nearest.as_str() {
        "" => format!("{repository} has no chart named {wanted:?}, nor any other"),
        _ => format!("{repository} has no chart named {wanted:?}; the nearest are {nearest}"),
    })
}

/// The few of `names` that most resemble `wanted`, as a list.
pub(crate) fn nearest_names<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    // Comparing takes time in proportion to both lengths.
    let wanted: String = wanted.chars().take(100).collect::<String>().to_lowercase();
    let likeness = |name: &str| {
        let contained = name.contains(&wanted) || wanted.contains(name);
        // The first measure finds typos, the second finds words in another order.
        let alike = strsim::normalized_damerau_levenshtein(name, &wanted)
            .max(strsim::sorensen_dice(name, &wanted));
        alike + if contained { 0.25 } else { 0.0 }
    };
    let names: Vec<_> = names
        .take(MAX_COMPARED)
        .filter(|name| name.len() < 256)
        .collect();
    let rank = || names.iter().map(|name| (likeness(name), *name)).collect();
    let mut ranked: Vec<_> = blocking_if(names.len() > 20, rank);
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked
        .iter()
        .take(SUGGESTIONS)
        .map(|(_, name)| *name)
        .collect::<Vec<_>>()
        .join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSIONS: [&str; 8] = [
        "2.0.0-rc.1",
        "v1.15.1",
        "1.10.0",
        "1.9.3",
        "1.9.0",
        "1.2.0",
        "1.1.0",
        "0.1.0",
    ];

    #[test]
    fn selects_exactly_or_by_constraint() {
        for (wanted, expected) in [
            ("", "v1.15.1"),
            ("latest", "v1.15.1"),
            ("1.9", "1.9.3"),
            ("1.9.0", "1.9.0"),
            ("^1.0", "v1.15.1"),
            ("1.15.1", "v1.15.1"),
            ("2.0.0-rc.1", "2.0.0-rc.1"),
            (">=0.0.0-0", "2.0.0-rc.1"),
        ] {
            assert_eq!(
                VERSIONS[version("app", &VERSIONS, wanted).unwrap()],
                expected,
                "{wanted}"
            );
        }
    }

    #[test]
    fn a_miss_names_the_neighbours() {
        let message =
            |versions: &[&str], wanted| version("app", versions, wanted).unwrap_err().to_string();
        assert!(message(&VERSIONS, "~1.5.0").ends_with("1.9.3, 1.9.0, 1.2.0, 1.1.0, 0.1.0"));
        assert!(message(&VERSIONS, "9.x").ends_with("2.0.0-rc.1, v1.15.1, 1.10.0, 1.9.3, 1.9.0"));
        assert!(message(&["1.0.0-rc.2", "1.0.0-rc.1"], "").contains("the newest is 1.0.0-rc.2"));
    }

    #[test]
    fn the_likeliest_name_comes_first() {
        let names = [
            "argo-cd",
            "grafana",
            "ingress-nginx",
            "istio-ingress",
            "redis",
        ];
        for (wanted, expected) in [
            ("argocd", "argo-cd"),
            ("Grafnaa", "grafana"),
            ("nginx", "ingress-nginx"),
            ("nginx-ingress", "ingress-nginx"),
        ] {
            assert!(
                nearest_names(wanted, names.into_iter()).starts_with(expected),
                "{wanted}"
            );
        }
    }
}
