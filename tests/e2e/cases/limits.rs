//! Functions that can make much from little, or that walk a value, stop at the render's limits.

use std::sync::Arc;

use helm_render::chart::{Chart, File};
use helm_render::render::{Limit, Limits, Options, Problem, ProblemKind, render};

const SET_UP: &str = r#"
{{- $text := repeat 100000 "a" }}{{ $lines := repeat 100000 "\n" }}{{ $list := until 5000 }}
{{- $cycle := dict }}{{ $_ := set $cycle "self" $cycle }}
{{- $other := dict }}{{ $_ := set $other "self" $other }}
{{- $wide := list 1 }}{{ range until 60 }}{{ $wide = list $wide $wide }}{{ end }}"#;

fn outcome(call: &str) -> Result<Vec<Problem>, Problem> {
    let chart = Chart::from_files([
        File::new("Chart.yaml", "{apiVersion: v2, name: case, version: 1.0.0}"),
        File::new(
            "templates/case.yaml",
            format!("{SET_UP}{{{{ $_ := {call} }}}}"),
        ),
    ]);
    let limits = Limits {
        steps: 300_000,
        bytes: 8 << 20,
        keys: 3,
        ..Limits::default()
    };
    let options = Options {
        limits,
        lenient: true,
        ..Options::default()
    };
    render(&Arc::new(chart.unwrap()), &Default::default(), &options)
        .map(|rendered| rendered.warnings)
}

fn limit_reached(call: &str) -> Limit {
    match outcome(call) {
        Err(problem) if let ProblemKind::Limit(limit) = problem.kind => limit,
        other => panic!("{call} met no limit: {other:?}"),
    }
}

#[test]
fn large_results_are_refused_before_they_are_built() {
    for call in [
        "repeat 9223372036854775807 $text",
        "indent 1000000 $lines",
        "nindent 9223372036854775807 $text",
        r#"replace "a" $text $text"#,
        r#"replace "" $text $text"#,
        "join $text $list",
        "wrapWith 1 $text $text",
        "until 9223372036854775807",
        "untilStep -9223372036854775807 9223372036854775807 1",
        "seq 1000000000000",
        "randAlphaNum 1000000000000",
        "randBytes 1000000000000",
        r#"regexReplaceAll "^a+" $text (repeat 1000 "$0")"#,
        r#"splitList "" (repeat 20 $text)"#,
        r#"fromJsonArray (print "[" (repeat 100000 "{},") "{}]")"#,
        r#"fromToml (repeat 100000 "[[a]]\n")"#,
        r#"regexMatch $text "a""#,
    ] {
        assert_eq!(limit_reached(call), Limit::Bytes, "{call}");
    }
}

#[test]
fn work_beyond_linear_is_counted() {
    for call in [
        "uniq $list",
        "deepEqual $wide $wide",
        "toJson $wide",
        "toToml $wide",
        r#"regexMatch (repeat 20 `(?i)\p{Any}`) "a""#,
        r#"list (regexMatch (repeat 5000 "(a)") $text) (regexMatch (repeat 5000 "(b)") $text)"#,
        r#"regexMatch "(a|b){900}c" $text"#,
        &format!("list {}", r#"(regexMatch "." "a") "#.repeat(4_000)),
        r#"regexFindAll ".*b|a" (trunc 2000 $text) -1"#,
        r#"regexReplaceAll (repeat 200 "()") "ab" (repeat 30000 "$a")"#,
        &format!("pluck $text {}", "$other ".repeat(300)),
        r#"printf (repeat 2000 "%[1]f") 1e308"#,
        r#"fromYaml (repeat 3 $lines)"#,
    ] {
        assert_eq!(limit_reached(call), Limit::Steps, "{call}");
    }
}

#[test]
fn work_is_counted_where_no_result_shows_it() {
    for call in [
        "toJson (list $text 1i)",
        "toToml (list $text 1i)",
        r#"toYaml (list $text (float64 "NaN"))"#,
        &format!("$other.{}", "a".repeat(200_000)),
    ] {
        let repeated = format!("0 }}}}{{{{ range 100 }}}}{{{{ $_ = {call} }}}}{{{{ end");
        assert_eq!(limit_reached(&repeated), Limit::Steps, "{call}");
    }
}

#[test]
fn many_matches_in_a_long_text_are_not_taken_for_a_runaway() {
    let call = r#"regexReplaceAll `"(\w+)"\s*` (repeat 2000 `"key"   : 1234, `) "$1""#;
    assert_eq!(outcome(call), Ok(Vec::new()));
}

#[test]
fn a_map_that_contains_itself_is_an_error_that_no_function_swallows() {
    for function in [
        "toJson",
        "toPrettyJson",
        "toYaml",
        "toYamlPretty",
        "toString",
        "quote",
        "deepCopy",
        "deepEqual $other",
        "merge $other",
    ] {
        assert_eq!(
            limit_reached(&format!("{function} $cycle")),
            Limit::Nesting,
            "{function}"
        );
    }
    assert_ne!(limit_reached("toToml $cycle"), Limit::Time);
    for function in ["fromJson", "fromYaml"] {
        assert_eq!(
            limit_reached(&format!("{function} (repeat 5000 \"[\")")),
            Limit::Nesting,
            "{function}"
        );
    }
}

#[test]
fn each_alias_of_a_subchart_pays_for_its_files() {
    let aliases: String = (0..200)
        .map(|number| format!("{{name: sub, version: 1.x, alias: a{number}}},"))
        .collect();
    let parent = format!("{{name: case, version: 1.0.0, dependencies: [{aliases}]}}");
    let chart = Chart::from_files([
        File::new("Chart.yaml", parent),
        File::new("charts/sub/Chart.yaml", "{name: sub, version: 1.0.0}"),
        File::new("charts/sub/crds/large.yaml", "#".repeat(1 << 20)),
    ]);
    let rendered = render(
        &Arc::new(chart.unwrap()),
        &Default::default(),
        &Options::default(),
    );
    assert_eq!(
        rendered.err().map(|problem| problem.kind),
        Some(ProblemKind::Limit(Limit::Bytes))
    );
}

#[test]
fn keys_and_hashes_are_counted() {
    for call in [
        r#"(genCA "a" 1)"#,
        r#"(genPrivateKey "rsa")"#,
        r#"(htpasswd "a" "b")"#,
    ] {
        assert_eq!(
            limit_reached(&format!("list {}", [call; 4].join(" "))),
            Limit::Keys,
            "{call}"
        );
    }
}
