//! What Helm has no answer for: lenient renders, limits and caching.

use super::*;
use crate::chart::File;

fn chart(files: &[(&str, &str)]) -> Arc<Chart> {
    let metadata = [("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")];
    let files = metadata
        .iter()
        .chain(files)
        .map(|(name, text)| File::new(*name, *text));
    Arc::new(Chart::from_files(files).unwrap())
}

fn lenient() -> Options {
    Options {
        lenient: true,
        trace: true,
        ..Options::default()
    }
}

#[test]
fn a_lenient_render_reports_each_refusal_and_goes_on() {
    let chart = chart(&[
        (
            "Chart.yaml",
            "{apiVersion: v2, name: app, version: 1.0.0, kubeVersion: <1.20, dependencies: [{name: db}]}",
        ),
        ("values.yaml", "{port: high, auth: {}}"),
        (
            "values.schema.json",
            r#"{"properties": {"port": {"type": "integer"}}}"#,
        ),
        (
            "templates/a.yaml",
            "kind: A\nkey: '{{ required \"set it\" .Values.auth.key }}{{ range 2 }}{{ fail \"no\" }}{{ end }}'",
        ),
        ("templates/b.yaml", "{{ .Values.missing.key }}"),
        ("templates/c.yaml", "a: [\n---\nkind: C"),
        ("templates/d.yaml", "{{ if }}"),
    ]);
    assert!(render(&chart, &Table::new(), &Options::default()).is_err());

    let rendered = render(&chart, &Table::new(), &lenient()).unwrap();
    let kinds: Vec<_> = rendered
        .manifests
        .iter()
        .map(|manifest| manifest.kind.as_str())
        .collect();
    assert_eq!(kinds, ["A", "C"]);
    let warnings: Vec<_> = rendered
        .warnings
        .iter()
        .map(|warning| {
            (
                warning.kind,
                warning.path.as_deref(),
                warning.location().map(|place| place.line),
            )
        })
        .collect();
    let expected = [
        (ProblemKind::Chart, None, None),
        (ProblemKind::KubeVersion, None, None),
        (ProblemKind::Schema, Some("port"), None),
        (ProblemKind::Template, None, Some(1)),
        (ProblemKind::Template, Some("missing"), Some(1)),
        (ProblemKind::Raised, Some("auth.key"), Some(2)),
        (ProblemKind::Raised, None, Some(2)),
        (ProblemKind::Manifest, None, None),
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn a_render_leaves_nothing_in_the_cached_chart() {
    let template = "{{ $_ := set .Values.state \"runs\" (add1 .Values.state.runs) }}runs: {{ .Values.state.runs }}";
    let chart = chart(&[
        ("values.yaml", "state: {runs: 0}"),
        ("templates/a.yaml", template),
    ]);
    let [first, second] =
        [(); 2].map(|()| render(&chart, &Table::new(), &Options::default()).unwrap());
    assert_eq!(first.manifests[0].content, "runs: 1");
    assert_eq!(first.manifests, second.manifests);
}

#[test]
fn a_runaway_chart_meets_a_limit_even_in_a_lenient_render() {
    for (template, limit) in [
        ("{{ repeat 10000000000 \"a\" }}", Limit::Size),
        ("{{ tpl .Values.again . }}", Limit::Depth),
        ("{{ include .Template.Name . }}", Limit::Depth),
        (
            "{{ set .Values \"self\" .Values | toYaml }}",
            Limit::Nesting,
        ),
    ] {
        let chart = chart(&[
            ("values.yaml", "again: '{{ tpl .Values.again . }}'"),
            ("templates/a.yaml", template),
        ]);
        let error = render(&chart, &Table::new(), &lenient()).unwrap_err();
        assert_eq!(error.kind, ProblemKind::Limit(limit), "{template}");
    }
}

/// The kinds that a render with `values` has, if it leaves out what they do not change.
fn changed_kinds(files: &[(&str, &str)], values: &str) -> Vec<String> {
    let defaults = [("values.yaml", "{a: {up: false, b: 1}, c: 1}")];
    let chart = chart(&[&defaults, files].concat());
    let options = Options {
        changed_since: Some(render(&chart, &Table::new(), &lenient()).unwrap().trace),
        ..lenient()
    };
    let values = crate::yaml::parse_map(values.as_bytes()).unwrap();
    let manifests = render(&chart, &values, &options).unwrap().manifests;
    manifests
        .into_iter()
        .map(|manifest| manifest.kind)
        .collect()
}

#[test]
fn a_partial_render_runs_the_files_that_use_a_changed_value() {
    let files = [
        (
            "templates/a.yaml",
            "{{ if .Values.a.up }}kind: Tested{{ end }}",
        ),
        (
            "templates/b.yaml",
            "kind: Whole\nspec: {{ toJson .Values.a }}",
        ),
        (
            "templates/c.yaml",
            "kind: Beside\nspec: {{ with .Values.a }}{{ .b }}{{ end }}",
        ),
        (
            "templates/d.yaml",
            "kind: Included\nspec: {{ include \"x\" (dict \"v\" .Values.a) }}",
        ),
        ("templates/e.yaml", "kind: Failed{{ $_ := .Values.d.e }}"),
        (
            "templates/_x.tpl",
            "{{ define \"x\" }}{{ ternary 1 2 .v.up }}{{ end }}",
        ),
    ];
    assert_eq!(
        changed_kinds(&files, "a: {up: true}"),
        ["Included", "Tested", "Whole"]
    );
    assert_eq!(changed_kinds(&files, "a: {b: 2}"), ["Beside", "Whole"]);
    assert_eq!(changed_kinds(&files, "c: 2"), [""; 0]);
    assert_eq!(
        changed_kinds(&files, "d: {e: 1}"),
        ["Beside", "Failed", "Included", "Whole"]
    );
    let merged = [(
        "templates/a.yaml",
        "kind: Merged\nspec: {{ merge dict .Values.a | toJson }}",
    )];
    assert_eq!(changed_kinds(&merged, "a: {new: 1}"), ["Merged"]);
}

#[test]
fn a_partial_render_runs_the_files_that_change_values_for_others() {
    // Files run from the last name to the first.
    let files = [
        (
            "templates/c.yaml",
            "{{ $_ := set .Values \"kind\" (print \"K\" .Values.c) }}",
        ),
        (
            "templates/b.yaml",
            "{{ if .Values.a.up }}kind: Up{{ .Values.kind }}{{ end }}",
        ),
        ("templates/a.yaml", "kind: {{ .Values.kind }}"),
    ];
    assert_eq!(changed_kinds(&files, "a: {up: true}"), ["UpK1"]);
    assert_eq!(changed_kinds(&files, "c: 2"), ["K2"]);

    let files = [
        (
            "templates/b.yaml",
            "{{ if .Values.a.up }}{{ $_ := set .Values.a \"b\" 3 }}{{ end }}{{ $_ := set (deepCopy .Values.a) \"b\" .Values.c }}{{ if .Values.c }}{{ end }}",
        ),
        ("templates/a.yaml", "kind: K{{ .Values.a.b }}"),
    ];
    assert_eq!(changed_kinds(&files, "a: {up: true}"), ["K3"]);
    assert_eq!(
        changed_kinds(&files, "c: 2"),
        [""; 0],
        "only a copy changed"
    );
}

#[test]
fn a_change_to_what_from_yaml_gave_is_not_seen_by_the_next_call() {
    let read = "{{ $a := (fromYaml \"a: {kind: Read}\").a }}kind: {{ $a.kind }}{{ $_ := set $a \"kind\" \"Set\" }}";
    let chart = chart(&[("templates/a.yaml", read), ("templates/b.yaml", read)]);
    for _ in 0..2 {
        let rendered = render(&chart, &Table::new(), &Options::default()).unwrap();
        let kinds = rendered.manifests.iter().map(|manifest| &manifest.kind);
        assert_eq!(Vec::from_iter(kinds), ["Read", "Read"]);
    }
}

#[test]
fn only_kubernetes_1_has_a_release_to_check_against() {
    let minor = |version: &str| {
        let kube_version = Some(version.to_owned());
        Options {
            kube_version,
            ..lenient()
        }
        .kube_minor()
        .ok()
    };
    assert_eq!([minor("v1.33.2"), minor("2.1")], [Some(33), None]);
}
