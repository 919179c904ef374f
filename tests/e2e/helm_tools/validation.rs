//! `validate_chart_values`.

use serde_json::{Value, json};
use workspace_tests::repository::TestChart;

use super::ServedChart;

const VALUES: &str = r#"
replicaCount: 1
image: {repository: web, tag: "1.0"}
debug: false
country: ""
podAnnotations: {}
env: {}
securityContext: {runAsUser: 1000}
ingress:
  enabled: false
  # className: nginx
"#;

const TEMPLATE: &str = r#"apiVersion: example.com/v1
kind: Widget
replicas: {{ .Values.replicaCount }}
image: {{ required "an image is needed" .Values.image.repository }}:{{ .Values.image.tag }}
name: {{ .Values.nameOverride }}
region: {{ (.Values.global).region }}
annotations: {{ toJson .Values.podAnnotations }}
security: {{ toJson .Values.securityContext }}
{{- range $name, $value := .Values.env }}
{{ $name }}: {{ $value }}
{{- end }}
{{- if .Values.ingress.enabled }}
host: {{ .Values.ingress.host }}
{{- end }}
{{- if eq (toString .Values.country) "xx" }}{{ fail "no such country" }}{{ end }}
debug: {{ .Values.debug }}
metadata: {name: a}
"#;

async fn serve() -> ServedChart {
    let database = TestChart::new("db", "1.0.0").file(
        "values.yaml",
        "auth: {password: x}\nglobal: {storageClass: a}",
    );
    let schema = json!({"properties": {"replicaCount": {"type": "integer"}, "declared": {}}});
    let chart = TestChart::new("app", "1.0.0")
        .file("values.yaml", VALUES)
        .file("values.schema.json", schema.to_string())
        .file("templates/pod.yaml", TEMPLATE)
        .metadata(
            "dependencies",
            json!([{"name": "db", "version": "1.0.0", "condition": "useDb", "tags": ["data"]}]),
        )
        .subchart(&database);
    ServedChart::start(chart).await
}

impl ServedChart {
    async fn verdict(&self, values: impl Into<Value>) -> Value {
        self.server
            .json(
                "validate_chart_values",
                with!(self.chart.clone(), "values": values.into()),
            )
            .await
    }

    /// Checks that `values` give one finding, in `list`.
    async fn expect(&self, list: &str, values: &str, path: &str, message: &str) {
        let verdict = self.verdict(values).await;
        assert_eq!(verdict["valid"], list == "warnings", "{values}: {verdict}");
        assert_eq!(
            verdict[list].as_array().map(Vec::len),
            Some(1),
            "{values}: {verdict}"
        );
        assert_eq!(verdict[list][0]["path"], path, "{values}");
        assert_has!(
            verdict[list][0]["message"].as_str().unwrap_or_default(),
            message
        );
    }
}

#[tokio::test]
async fn errors_are_what_helm_refuses() {
    let served = serve().await;
    for (values, path, message) in [
        ("replicaCount: two", "replicaCount", "integer"),
        (
            "image: {repository: ''}",
            "image.repository",
            "an image is needed",
        ),
        ("country: xx", "", "no such country"),
        ("ingress: text", "ingress", "templates/pod.yaml:12"),
        ("db: 1", "db", "must be a map"),
        ("a: [", "", "line"),
    ] {
        served.expect("errors", values, path, message).await;
    }
}

#[tokio::test]
async fn an_unknown_key_gets_the_nearest_real_one() {
    let served = serve().await;
    for (values, path, message) in [
        ("replicaCont: 2", "replicaCont", "\"replicaCount\""),
        ("replicas: 2", "replicas", "\"replicaCount\""),
        ("name_override: a", "name_override", "\"nameOverride\""),
        ("ingress: {enable: true}", "ingress.enable", "\"enabled\""),
        (
            "ingress: {clasName: a}",
            "ingress.clasName",
            "\"className\"",
        ),
        (
            "securityContext: {runAsUsr: 1}",
            "securityContext.runAsUsr",
            "\"runAsUser\"",
        ),
        (
            "{useDb: false, db: {auth: {pasword: a}}}",
            "db.auth.pasword",
            "\"password\"",
        ),
        (
            "global: {storageclass: a}",
            "global.storageclass",
            "\"storageClass\"",
        ),
        (
            "securityContext: {runAsNonRot: true}",
            "securityContext.runAsNonRot",
            "\"runAsNonRoot\"",
        ),
        ("tag: v2", "tag", "image.tag?"),
        ("image.tag: v2", r"image\.tag", "inside \"image\""),
        ("image: {flavour: {a: 1}}", "image.flavour", "does not use"),
    ] {
        served.expect("warnings", values, path, message).await;
    }
    let as_object = served.verdict(json!({"replicaCont": 2})).await;
    assert_eq!(as_object, served.verdict("replicaCont: 2").await);
}

#[tokio::test]
async fn known_keys_and_free_form_maps_raise_nothing() {
    let values = "
shared: &shared {team: a}
nameOverride: read by the render
debug: yes
ingress: {enabled: true, host: only a template names it}
podAnnotations: *shared
env: {ANY: 1.0}
securityContext: {runAsGroup: 1, fileMode: 0644}
global: {region: a}
useDb: true
tags: {data: true}
db: {auth: {password: x}}
---
debug: false
";
    let verdict = serve().await.verdict(values).await;
    assert_eq!(verdict["valid"], true, "{verdict}");
    assert_eq!(verdict["warnings"], json!([]));
}

#[tokio::test]
async fn yaml_traps_are_named() {
    let served = serve().await;
    for (values, path, message) in [
        ("image:\n  tag: 1.10", "image.tag", "as the number 1.1;"),
        ("image:\r\n  tag: 2.0\r\n", "image.tag", "as the number 2;"),
        (
            "image: {tag: 20190612073634}",
            "image.tag",
            "2.0190612073634e+13",
        ),
        ("env: {ZIP: 01234}", "env.ZIP", "as the number 668;"),
        ("country: NO", "country", "boolean false"),
        ("env: {on: a}", "env.true", "the key on"),
        ("debug: 'false'", "debug", "counts as true"),
        ("image: {tag: a}\nimage: {repository: b}", "image", "twice"),
    ] {
        served.expect("warnings", values, path, message).await;
    }
}

/// Nothing here runs with the defaults, so only the survey of all branches knows its keys.
const DORMANT: &str = r#"
{{- define "port" }}{{ .service.port }}{{ range .service.extra }}{{ .label }}{{ end }}{{ end }}
{{- if .Values.enabled }}
{{- $web := .Values.web }}
{{ include "port" (dict "service" $web.service) }}
{{ with .Values.web }}{{ .title }} {{ dig "tls" "secret" "" . }} {{ index . "a-b" }}{{ end }}
{{ (mergeOverwrite (deepCopy .Values.base) .Values.job).schedule }}
{{ $held := dict }}{{ $_ := set $held "it" .Values.cache }}{{ $held.it.size }}
{{ range .Values.routes }}{{ .target }}{{ end }}
{{ toYaml .Values.resources }} {{ tpl .Values.banner . }}
{{ include (print .Template.BasePath "/_script.tpl") . }}
{{- end }}
"#;

#[tokio::test]
async fn a_key_counts_only_where_some_branch_would_read_it() {
    let defaults = "{enabled: false, web: {on-call: 1}, banner: '{{ .Values.motto }}'}";
    let database = TestChart::new("db", "1.0.0").file(
        "templates/db.yaml",
        "{{ if .Values.x }}{{ .Values.replicas }}{{ end }}",
    );
    let chart = TestChart::new("app", "1.0.0")
        .file("values.yaml", defaults)
        .file("templates/all.yaml", DORMANT)
        .file("templates/_script.tpl", "{{ .Values.shell }}")
        .subchart(&database);
    let served = ServedChart::start(chart).await;
    let known = "
web: {service: {port: 1, extra: [{label: a}]}, title: a, tls: {secret: a}, a-b: 1}
base: {schedule: a}
job: {schedule: a}
cache: {size: 1}
routes: {anyName: {target: a}}
resources: {anything: {at: all}}
motto: a
shell: a
db: {replicas: 1}";
    for warning in served.verdict(known).await["warnings"].as_array().unwrap() {
        // The job's schedule replaces the base's in any case.
        let is_replaced = warning["path"] == "base.schedule";
        let reason = if is_replaced {
            "changes nothing"
        } else {
            "has no effect while"
        };
        assert_has!(warning["message"].to_string(), reason);
    }
    for (values, path, message) in [
        ("replicas: 1", "replicas", "does not use"),
        ("web: {port: 1}", "web.port", "does not use"),
        (
            "web: {service: {title: a}}",
            "web.service.title",
            "does not use",
        ),
        ("job: {size: 1}", "job.size", "does not use"),
        ("web: {titel: a}", "web.titel", "\"title\""),
        ("routes: {a: {url: a}}", "routes.a.url", "does not use"),
        (
            "resources: {limits: {cp: 1}}",
            "resources.limits.cp",
            "\"cpu\"",
        ),
        ("resources: {limit: {}}", "resources.limit", "\"limits\""),
    ] {
        served.expect("warnings", values, path, message).await;
    }
}

#[tokio::test]
async fn templates_too_tangled_to_follow_still_get_a_verdict() {
    let level = |level: usize| {
        let call = format!(r#"{{{{ include "t{}" (dict "a" .) }}}}"#, level + 1);
        format!(r#"{{{{ define "t{level}" }}}}{call}{call}{{{{ end }}}}"#)
    };
    let chart = TestChart::new("app", "1.0.0")
        .file("values.yaml", "replicas: 1")
        .file("templates/_all.tpl", String::from_iter((0..40).map(level)));
    let verdict = ServedChart::start(chart)
        .await
        .verdict("{replcas: 1, other: 1}")
        .await;
    let warnings = verdict["warnings"].to_string();
    assert_has!(warnings, r#"did you mean \"replicas\""#);
    assert_has!(warnings, "only misspelt keys were looked for");
    assert!(!warnings.contains("does not use"), "{warnings}");
}

#[tokio::test]
async fn a_value_without_effect_names_its_switch_or_the_right_key() {
    let template = r#"
apiVersion: example.com/v1
kind: Widget
metadata: {name: a}
size: {{ .Values.primary.persistence.size }}
{{- if and .Values.metrics.monitor.enabled .Values.metrics.enabled }}
monitor: {{ toJson .Values.metrics.monitor }}
{{- end }}
{{- if not .Values.existingSecret }}
password: {{ .Values.password }}
{{- end }}
{{- if eq .Values.mode "replicated" }}
replicas: {{ .Values.replicas }}
{{- end }}
{{- if not .Values.quiet }}
banner: on
{{- end }}
"#;
    let defaults = "{primary: {persistence: {size: 8Gi}}, metrics: {enabled: false, monitor: {enabled: false}}, \
        mode: single, replicas: 1, stale: 1, db: {enabled: false}}";
    let database = TestChart::new("db", "1.0.0").file(
        "templates/db.yaml",
        "{apiVersion: example.com/v1, kind: Db, metadata: {name: a}, user: '{{ .Values.user }}'}",
    );
    let schema = json!({"properties": {"persistence": {"properties": {"size": {}}}}});
    let chart = TestChart::new("app", "1.0.0")
        .file("values.yaml", defaults)
        .file("values.schema.json", schema.to_string())
        .file("templates/pod.yaml", template)
        .metadata(
            "dependencies",
            json!([{"name": "db", "version": "1.0.0", "condition": "db.enabled"}]),
        )
        .subchart(&database);
    let served = ServedChart::start(chart).await;
    for (values, path, message) in [
        (
            "persistence: {size: 100Gi}",
            "persistence",
            "did you mean primary.persistence?",
        ),
        ("stale: 2", "stale", "no template reads it"),
        (
            "metrics: {monitor: {enabled: true}}",
            "metrics.monitor.enabled",
            "while metrics.enabled is false",
        ),
        (
            "metrics: {monitor: {enabled: true, a: 1, b: 2, c: 3}}",
            "metrics.monitor",
            "each of 4 keys",
        ),
        (
            "{existingSecret: s, password: p}",
            "password",
            "while existingSecret is set",
        ),
        (
            "replicas: 3",
            "replicas",
            "while mode is not \"replicated\"",
        ),
        ("db: {user: u}", "db.user", "while db.enabled is false"),
    ] {
        served.expect("warnings", values, path, message).await;
    }
    for values in [
        "quiet: true",
        "{replicas: 1, stale: 1}",
        "metrics: {enabled: true, monitor: {enabled: true}}",
    ] {
        let warnings = served.verdict(values).await["warnings"].to_string();
        assert!(!warnings.contains("effect"), "{values}: {warnings}");
    }
}
