//! The keys of each image, the images that other values bring, and moving them to a registry.

use serde_json::{Value, json};
use workspace_tests::repository::{TestChart, Upstream};

use super::{HelmTools, app};

const VALUES: &str = "global: {imageRegistry: '', allowOtherImages: false}
image: {registry: quay.io, repository: org/web, tag: v1, digest: '', slim: false}
metrics: {enabled: false, image: org/exporter:2, proxy: {enabled: false, image: ghcr.io/org/proxy:3}}
certificates: {method: helm}
sidecars: [{name: log, image: 'fluent/bit:4'}]
db: {enabled: false}
";
const POD: &str = r#"kind: Pod
metadata: {name: web}
spec:
  containers:
    - name: web
      image: {{ .Values.global.imageRegistry | default .Values.image.registry }}/{{ .Values.image.repository }}
        {{- if .Values.image.digest }}@{{ .Values.image.digest }}{{ else }}:{{ .Values.image.tag }}{{ ternary "-slim" "" .Values.image.slim }}{{ end }}
    {{- toYaml .Values.sidecars | nindent 4 }}
    {{- if .Values.metrics.enabled }}
    - {name: metrics, image: "{{ .Values.metrics.image }}"}
    {{- if .Values.metrics.proxy.enabled }}
    - {name: proxy, image: "{{ .Values.metrics.proxy.image }}"}
    {{- end }}
    {{- end }}
    {{- if eq .Values.certificates.method "job" }}
    - {name: certificates, image: "org/certgen:5"}
    {{- end }}
    {{- if .Release.IsUpgrade }}
    - {name: migrate, image: "org/migrate:6"}
    {{- end }}
    - {name: injected, image: auto}
"#;
const NOTES: &str = r#"{{ if and .Values.global.imageRegistry (not .Values.global.allowOtherImages) }}
{{ fail "Other images are untested. Set global.allowOtherImages to true." }}{{ end }}"#;
const DB: &str = "kind: Pod\nmetadata: {name: db}\nspec: {containers: [{name: db, image: '{{ .Values.image }}'}]}\n";

async fn serve() -> (Upstream, HelmTools, Value) {
    let db = TestChart::new("db", "1.0.0")
        .file("values.yaml", "image: postgres:17\n")
        .file("templates/pod.yaml", DB);
    let listed =
        "- {name: web, image: 'quay.io/org/web:v1'}\n- {name: agent, image: 'org/agent:7'}\n";
    let chart = TestChart::new("app", "1.0.0")
        .metadata(
            "dependencies",
            json!([{"name": "db", "version": "1.0.0", "condition": "db.enabled"}]),
        )
        .metadata("annotations", json!({"artifacthub.io/images": listed}))
        .file("values.yaml", VALUES)
        .file("templates/pod.yaml", POD)
        .file("templates/NOTES.txt", NOTES)
        .subchart(&db);
    let upstream = Upstream::start().await;
    let arguments = app(&upstream.publish("", &[chart]));
    (upstream, HelmTools::start(&[]).await, arguments)
}

/// One field of each image, by its reference.
fn column(answer: &Value, field: &str) -> Value {
    let images = answer["images"].as_array().expect("a list").iter();
    images
        .map(|image| {
            (
                image["fullImage"].as_str().unwrap_or_default(),
                image[field].clone(),
            )
        })
        .collect()
}

#[tokio::test]
async fn each_image_has_its_keys_and_what_is_left_out_is_counted() {
    let (_upstream, server, chart) = serve().await;
    let answer = server.json("get_chart_images", chart).await;
    let web = [
        "image.registry",
        "image.repository",
        "image.tag",
        "global.imageRegistry",
        "image.digest",
    ];
    let expected = json!({"quay.io/org/web:v1": web, "fluent/bit:4": ["sidecars[0].image"]});
    assert_eq!(column(&answer, "valuesPaths"), expected);
    let warnings = answer["warnings"].to_string();
    for part in [
        "name 1 image that no manifest holds",
        "an upgrade also pulls org/migrate:6",
        "fills it in",
    ] {
        assert_has!(warnings, part);
    }
}

#[tokio::test]
async fn all_adds_each_image_with_what_enables_it() {
    let (_upstream, server, chart) = serve().await;
    let answer = server
        .json("get_chart_images", with!(chart, "all": true))
        .await;
    let expected = json!({
        "quay.io/org/web:v1": null,
        "quay.io/org/web:v1-slim": ["image.slim=true"],
        "fluent/bit:4": null,
        "org/exporter:2": ["metrics.enabled=true"],
        "ghcr.io/org/proxy:3": ["metrics.enabled=true", "metrics.proxy.enabled=true"],
        "org/certgen:5": ["certificates.method=job"],
        "org/migrate:6": ["an upgrade"],
        "postgres:17": ["db.enabled=true"],
        "org/agent:7": ["the annotation artifacthub.io/images of app"],
    });
    assert_eq!(column(&answer, "enabledBy"), expected);
    assert_eq!(
        column(&answer, "valuesPaths")["postgres:17"],
        json!(["db.image"])
    );
}

#[tokio::test]
async fn the_values_for_a_registry_move_every_image_but_those_named() {
    let (_upstream, server, chart) = serve().await;
    let arguments = with!(chart.clone(), "all": true, "registry": "https://mirror.test:5000/");
    let answer = server.json("get_chart_images", arguments).await;
    assert_eq!(
        answer["unmoved"],
        json!(["org/agent:7", "org/certgen:5", "org/migrate:6"])
    );
    assert_eq!(
        column(&answer, "movedTo")["ghcr.io/org/proxy:3"],
        "mirror.test:5000/org/proxy:3"
    );

    let on = "metrics: {enabled: true, proxy: {enabled: true}}\ndb: {enabled: true}";
    let values = json!([on, answer["registryValues"]]);
    let rendered = server
        .text("render_chart", with!(chart.clone(), "values": values))
        .await;
    assert_eq!(
        rendered.matches("mirror.test:5000/").count(),
        5,
        "{rendered}"
    );
    assert_eq!(rendered.matches("image:").count(), 6, "{rendered}");

    let error = server
        .error("get_chart_images", with!(chart, "registry": "mirror"))
        .await;
    assert_has!(error, "registry must be a host");
}

#[tokio::test]
async fn switches_that_there_is_no_time_for_are_named() {
    let switches = String::from_iter((0..2000).map(|number| format!("s{number}: false\n")));
    let branch = |number| format!("{{{{ if .Values.s{number} }}}}image: a:{number}{{{{ end }}}}\n");
    let chart = TestChart::new("app", "1.0.0")
        .file("values.yaml", switches)
        .file(
            "templates/a.yaml",
            String::from("kind: A\n") + &String::from_iter((0..2000).map(branch)),
        );
    let upstream = Upstream::start().await;
    let arguments = with!(app(&upstream.publish("", &[chart])), "all": true);
    let answer = HelmTools::start(&["-job-cpu=1500ms"])
        .await
        .json("get_chart_images", arguments)
        .await;
    assert_has!(
        answer["warnings"].to_string(),
        "switches that could not be tried"
    );
}

#[tokio::test]
async fn a_switch_is_found_in_values_that_a_helper_merges_key_by_key() {
    let keys = String::from_iter((0..400).map(|number| format!("k{number}: v, ")));
    let merge = "{{ define \"merge\" }}{{ $all := dict }}{{ range $key, $value := . }}\
        {{ if hasKey $ $key }}{{ $_ := set $all $key $value }}{{ end }}{{ end }}{{ toYaml $all }}{{ end }}";
    let pod = "{{ $app := fromYaml (include \"merge\" .Values.app) }}\
        {{ range $key, $_ := $app }}{{ if not (hasKey $app $key) }}never{{ end }}{{ end }}\
        {{ if $app.debug }}{kind: Pod, spec: {containers: [{image: 'debug:1'}]}}{{ end }}";
    let chart = TestChart::new("app", "1.0.0")
        .file("values.yaml", format!("app: {{{keys}debug: false}}"))
        .file("templates/_merge.tpl", merge)
        .file("templates/pod.yaml", pod);
    let upstream = Upstream::start().await;
    let arguments = with!(app(&upstream.publish("", &[chart])), "all": true);
    let server = HelmTools::start(&[]).await;
    let answer = server.json("get_chart_images", arguments).await;
    assert_eq!(answer["images"][0]["enabledBy"][0], "app.debug=true");
    assert_eq!(
        answer["warnings"].as_array().map_or(0, Vec::len),
        0,
        "{answer}"
    );
}
