//! `explain_chart`.

use serde_json::{Value, json};
use workspace_tests::repository::TestChart;

use super::ServedChart;

const VALUES: &str = r#"
global: {registry: ""}
image: {registry: docker.io, repository: web, tag: "1.0", digest: ""}
preset: small
resources: {}
labels: {team: a}
podLabels: {team: b}
env: []
args: {port: 80, host: h}
zone: z1
banner: "in {{ .Values.zone }}"
tolerations: []
mode: single
metrics: {enabled: false, monitor: {enabled: false, interval: 10s}}
unused: 1
db: {user: from-parent}
cache: {enabled: false}
"#;

const HELPERS: &str = r#"{{- define "image" -}}
{{- $registry := .Values.image.registry -}}
{{- if .Values.global.registry }}{{ $registry = .Values.global.registry }}{{ end -}}
{{ printf "%s/%s:%s" $registry .Values.image.repository .Values.image.tag }}
{{- if .Values.image.digest }}@{{ .Values.image.digest }}{{ end -}}
{{- end }}
{{- define "preset" -}}
{{- $all := dict "small" (dict "limits" (dict "cpu" "150m")) "large" (dict "limits" (dict "cpu" "2")) -}}
{{ index $all .type | toYaml }}
{{- end }}
{{- define "options" -}}
port: {{ .port }}
host: {{ .host | quote }}
{{- end }}"#;

const POD: &str = r#"kind: Pod
metadata:
  name: web
  labels: {{- merge (dict) .Values.podLabels .Values.labels | toYaml | nindent 4 }}
  annotations:
    example.com/banner: {{ tpl .Values.banner . | quote }}{{ .Values.missing }}
    token: {{ randAlpha 8 }}
spec:
  options: {{ include "options" .Values.args | fromYaml | toJson }}
  containers:
    - name: main
      image: {{ include "image" . }}
      {{- if .Values.resources }}
      resources: {{- toYaml .Values.resources | nindent 8 }}
      {{- else }}
      resources: {{- include "preset" (dict "type" .Values.preset) | nindent 8 }}
      {{- end }}
      env:
        {{- range concat (list (dict "name" "ZONE" "value" .Values.zone)) .Values.env }}
        - {{ toJson . }}
        {{- end }}
  {{- with .Values.tolerations }}
  tolerations: {{ toJson . }}
  {{- end }}
"#;

const OTHERS: &str = r#"{{- if and .Values.metrics.monitor.enabled .Values.metrics.enabled }}
kind: ServiceMonitor
metadata: {name: web}
interval: {{ .Values.metrics.monitor.interval }}
{{- end }}
---
{{- if eq .Values.mode "replicated" }}
kind: StatefulSet
metadata: {name: replica}
{{- end }}
"#;

async fn serve() -> ServedChart {
    let database = TestChart::new("db", "1.0.0").file("values.yaml", "{user: own, size: 1Gi}").file(
            "templates/db.yaml",
            "kind: Database\nmetadata: {name: db}\nuser: {{ .Values.user }}\nsize: {{ .Values.size }}\nfrom: {{ .Values.global.registry | default \"hub\" }}",
        );
    let cache = TestChart::new("cache", "1.0.0")
        .file("values.yaml", "slots: 3")
        .file(
            "templates/cache.yaml",
            "kind: Cache\nmetadata: {name: cache}\nslots: {{ .Values.slots }}",
        );
    let dependencies = json!([{"name": "cache", "version": "1.0.0", "condition": "cache.enabled"}]);
    let chart = TestChart::new("app", "1.0.0")
        .file("values.yaml", VALUES)
        .file("templates/_helpers.tpl", HELPERS)
        .file("templates/pod.yaml", POD)
        .file("templates/others.yaml", OTHERS)
        .metadata("dependencies", dependencies)
        .subchart(&database)
        .subchart(&cache);
    ServedChart::start(chart).await
}

impl ServedChart {
    async fn field(&self, resource: &str, field: &str, values: &str) -> Value {
        let arguments =
            with!(self.chart.clone(), "resource": resource, "field": field, "values": values);
        self.server.json("explain_chart", arguments).await
    }

    async fn path(&self, path: &str, values: &str) -> Value {
        let arguments = with!(self.chart.clone(), "path": path, "values": values);
        self.server.json("explain_chart", arguments).await
    }
}

#[tokio::test]
async fn a_field_has_its_line_values_and_overrides() {
    let served = serve().await;
    let image = served
        .field("Pod/web", "spec.containers[main].image", "image: {tag: v2}")
        .await;
    assert_eq!(image["value"], "docker.io/web:v2");
    assert_has!(
        image["template"].to_string(),
        "app/templates/_helpers.tpl:4: {{ printf"
    );
    assert_has!(
        image["includes"][0].to_string(),
        "app/templates/pod.yaml:12: image:"
    );
    let expected = json!([
        {"path": "image.tag", "value": "v2", "origin": "user"},
        {"path": "image.registry", "value": "docker.io", "origin": "default"},
        {"path": "image.repository", "value": "web", "origin": "default"},
    ]);
    assert_eq!(image["values"], expected);
    assert_eq!(
        image["overrides"],
        json!(["global.registry", "image.digest"])
    );

    let cpu = served
        .field("pod", "spec.containers[0].resources.limits.cpu", "")
        .await;
    assert_eq!(cpu["value"], "150m");
    assert_eq!(cpu["values"][0]["path"], "preset", "{cpu}");
    assert_eq!(cpu["overrides"], json!(["resources.limits.cpu"]));
    assert_eq!(
        cpu["conditions"],
        json!(["app/templates/pod.yaml:13: `if .Values.resources` is false"])
    );

    let token = served
        .field("Pod/web", "metadata.annotations.token", "")
        .await;
    assert_has!(token["notes"].to_string(), "placeholder");
}

#[tokio::test]
async fn a_value_is_followed_through_functions_and_subcharts() {
    let served = serve().await;
    let values = "{labels: {tier: t}, env: [{name: A, value: a}], global: {registry: mirror}}";
    for (resource, field, expected) in [
        (
            "Pod/web",
            "metadata.labels.team",
            &["podLabels.team default"][..],
        ),
        ("Pod/web", "metadata.labels.tier", &["labels.tier user"]),
        (
            "Pod/web",
            "metadata.annotations.example.com/banner",
            &["zone default", "banner default"],
        ),
        ("Pod/web", "spec.options.host", &["args.host default"]),
        ("Pod/web", "spec.options.port", &["args.port default"]),
        (
            "Pod/web",
            "spec.containers[0].env[ZONE].value",
            &["zone default"],
        ),
        (
            "Pod/web",
            "spec.containers[0].env[name=A].value",
            &["env[0].value user"],
        ),
        ("Database/db", "user", &["db.user parent"]),
        ("Database/db", "size", &["db.size default"]),
        ("Database/db", "from", &["global.registry user"]),
    ] {
        let answer = served.field(resource, field, values).await;
        let found = answer["values"].as_array().into_iter().flatten();
        let found =
            found.map(|value| format!("{} {}", value["path"], value["origin"]).replace('"', ""));
        assert_eq!(Vec::from_iter(found), expected, "{field}: {answer}");
    }
}

#[tokio::test]
async fn what_is_absent_gets_the_values_that_add_it() {
    let served = serve().await;
    for (resource, field, needs) in [
        (
            "ServiceMonitor/web",
            "",
            json!(["metrics.monitor.enabled: true", "metrics.enabled: true"]),
        ),
        ("StatefulSet", "", json!(["mode: \"replicated\""])),
        ("Cache/cache", "", json!(["cache.enabled: true"])),
        (
            "Pod/web",
            "spec.tolerations[0].key",
            json!(["tolerations[0].key: <your value>"]),
        ),
        (
            "Pod/web",
            "metadata.labels.a.b/c",
            json!([r"podLabels.a\.b/c: <your value>"]),
        ),
        (
            "Pod/web",
            "spec.containers[0].resources.requests.cpu",
            json!(["resources.requests.cpu: <your value>"]),
        ),
        (
            "Pod/web",
            "spec.tolerations",
            json!(["tolerations: [<your items>]"]),
        ),
        ("Pod/web", "spec.hostNetwork", Value::Null),
        ("Ingress/web", "", Value::Null),
    ] {
        let answer = served.field(resource, field, "").await;
        assert_eq!(answer["needs"], needs, "{resource} {field}: {answer}");
        assert!(
            answer["value"].is_null() && answer["notes"][0].is_string(),
            "{answer}"
        );
    }
    let misnamed = served.field("Cache/redis", "", "").await;
    assert_has!(
        misnamed["notes"].to_string(),
        "cache.enabled: true would add Cache/cache"
    );
}

#[tokio::test]
async fn a_path_has_its_fields_or_its_switch() {
    let served = serve().await;
    let monitor = json!(["metrics.monitor.enabled: true", "metrics.enabled: true"]);
    for (path, value, fields, needs) in [
        (
            "image.tag",
            json!("1.0"),
            json!(["Pod/web spec.containers[0].image"]),
            Value::Null,
        ),
        (
            "global.registry",
            json!(""),
            json!(["Pod/web spec.containers[0].image", "Database/db from"]),
            Value::Null,
        ),
        (
            "cache.enabled",
            json!(false),
            json!(["Cache/cache"]),
            Value::Null,
        ),
        (
            "cache.slots",
            json!(3),
            json!(["Cache/cache slots"]),
            json!(["cache.enabled: true"]),
        ),
        (
            "metrics.monitor.interval",
            json!("10s"),
            json!(["ServiceMonitor/web interval"]),
            monitor,
        ),
        ("unused", json!(1), Value::Null, Value::Null),
    ] {
        let answer = served.path(path, "").await;
        let found = [&answer["value"], &answer["fields"], &answer["needs"]];
        assert_eq!(found, [&value, &fields, &needs], "{path}: {answer}");
    }
    let slip = served.path("image.tga", "").await;
    assert_has!(slip["notes"].to_string(), "did you mean image.tag?");
    let past_the_end = served.path("env[1].name", "env: [{name: A}]").await;
    assert_has!(
        past_the_end["notes"].to_string(),
        "env has no such item, as its length is 1"
    );
}

#[tokio::test]
async fn a_resource_is_found_by_its_group_or_namespace_and_in_a_list() {
    let all = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nport: {{ .Values.port }}\n---\n\
        apiVersion: v1\nkind: List\nitems:\n- {kind: Service, metadata: {name: a}, port: 1}\n\
        - {kind: Service, metadata: {name: b}, port: {{ .Values.port }} }\n";
    let crd = "kind: CustomResourceDefinition\nmetadata: {name: things.example.com}\n";
    let chart = TestChart::new("app", "1.0.0")
        .file("values.yaml", "port: 80")
        .file("templates/all.yaml", all)
        .file("crds/things.yaml", crd);
    let served = ServedChart::start(chart).await;
    for resource in ["Deployment.apps/web", "Deployment/default/web", "Service/b"] {
        let answer = served.field(resource, "port", "").await;
        assert_eq!(answer["values"][0]["path"], "port", "{resource}: {answer}");
    }
    for resource in ["Deployment.example.com/web", "Deployment/other/web"] {
        let answer = served.field(resource, "port", "").await;
        assert!(answer["value"].is_null(), "{resource}: {answer}");
    }
    let answer = served
        .field("CustomResourceDefinition/things.example.com", "", "")
        .await;
    assert_has!(answer["notes"].to_string(), "lies in app/crds/things.yaml");
    for (resource, advice) in [
        ("Service", "Service/a, Service/b"),
        ("/", "write Kind/name"),
    ] {
        let arguments = with!(served.chart.clone(), "resource": resource);
        assert_has!(
            served.server.error("explain_chart", arguments).await,
            advice
        );
    }
    assert_eq!(served.path("$.Values.port", "").await["value"], 80);
}
