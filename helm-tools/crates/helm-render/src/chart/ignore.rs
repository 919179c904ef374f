//! The rules of a .helmignore file.

use globset::{Candidate, GlobBuilder, GlobSet};

use super::LoadError;

/// Each rule is compiled, and tried on every path.
pub(super) const MAX_IGNORE_RULES: usize = 1_000;
pub(super) const MAX_IGNORE_BYTES: usize = 64 << 10;

/// Which paths of a chart directory are left out.
#[derive(Default)]
pub(super) struct IgnoreRules(Vec<Rule>);

struct Rule {
    /// A set of one: unlike a lone matcher, it compiles no regular expression for a plain pattern.
    pattern: GlobSet,
    /// Matched against the whole path, as opposed to its last part.
    anchored: bool,
    directories_only: bool,
    /// Helm's `!` does not bring a path back, as Git's does: it ignores all that does not match.
    negated: bool,
}

impl IgnoreRules {
    pub(super) fn parse(text: &str) -> Result<Self, LoadError> {
        let lines = text.lines().map(str::trim);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        if text.len() > MAX_IGNORE_BYTES || lines.clone().count() > MAX_IGNORE_RULES {
            return Err(LoadError::TooManyRules);
        }
        let rules = lines.map(|line| {
            Rule::parse(line)
                .map_err(|why| LoadError::Invalid(format!(".helmignore rule {line:?}: {why}")))
        });
        rules.collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn ignores(&self, path: &str, is_directory: bool) -> bool {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        if parent == "templates" && name.starts_with('.') {
            return true;
        }
        let path = Candidate::new(path);
        let name = Candidate::new(name);
        self.0.iter().any(|rule| {
            let matches = (is_directory || !rule.directories_only)
                && rule
                    .pattern
                    .is_match_candidate(if rule.anchored { &path } else { &name });
            matches != rule.negated
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self, String> {
        if line.contains("**") {
            return Err("double-star (**) syntax is not supported".to_owned());
        }
        let positive = line.strip_prefix('!').unwrap_or(line);
        let pattern = positive.strip_suffix('/').unwrap_or(positive);
        Ok(Self {
            pattern: go_glob(pattern.strip_prefix('/').unwrap_or(pattern))?,
            anchored: pattern.contains('/'),
            directories_only: positive.ends_with('/'),
            negated: line.starts_with('!'),
        })
    }
}

/// A pattern of Go's `filepath.Match`, which has no alternatives and negates a class with `^` only.
pub(crate) fn go_glob(pattern: &str) -> Result<GlobSet, String> {
    let escaped = pattern
        .replace('{', r"\{")
        .replace('}', r"\}")
        .replace("[!", "[/!")
        .replace("**", "*");
    let glob = GlobBuilder::new(&escaped)
        .literal_separator(true)
        .backslash_escape(true)
        .build();
    glob.and_then(|glob| GlobSet::new([glob]))
        .map_err(|error| error.kind().to_string())
}

#[cfg(test)]
mod tests {
    use super::IgnoreRules;

    #[test]
    fn rules_match_as_helms_do() {
        for (rule, path, is_directory, ignored) in [
            ("*.txt", "a/b.txt", false, true),
            ("/*.txt", "a/b.txt", false, false),
            ("/*.txt", "b.txt", false, true),
            ("a/*", "a/b/c", false, false),
            ("ci/", "x/ci", true, true),
            ("ci/", "ci", false, false),
            ("!*.yaml", "README.md", false, true),
            ("!*.yaml", "a.yaml", false, false),
            ("{a,b}", "a", false, false),
            ("[!a]", "b", false, false),
            ("[^a]", "b", false, true),
            ("# a\r\n\r\n  b \r\n", "b", false, true),
            ("", "templates/.hidden", false, true),
        ] {
            let rules = IgnoreRules::parse(rule).unwrap();
            assert_eq!(
                rules.ignores(path, is_directory),
                ignored,
                "{rule:?} on {path}"
            );
        }
    }

    #[test]
    fn rules_are_limited() {
        for text in ["a\n".repeat(1_001), "?".repeat(70_000)] {
            assert!(matches!(
                IgnoreRules::parse(&text),
                Err(crate::chart::LoadError::TooManyRules)
            ));
        }
    }

    #[test]
    fn malformed_rules_are_refused() {
        assert!(IgnoreRules::parse("a/**").is_err());
        assert!(IgnoreRules::parse("[a").is_err());
    }
}
