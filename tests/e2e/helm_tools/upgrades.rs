//! `diff_chart_versions`.

use serde_json::json;
use workspace_tests::repository::{TestChart, Upstream};

use super::{HelmTools, app};

const DEPLOYMENT: &str = r#"
kind: Deployment
metadata:
  name: web
  labels: {helm.sh/chart: "app-{{ .Chart.Version }}", release: "{{ .Chart.AppVersion }}"}
  annotations: {checksum/all: {{ toJson .Chart | sha256sum }}}
spec:
  replicas: {{ .Values.KEY }}
  template:
    spec:
      containers:
      - {name: web, image: "example.com/web:{{ .Chart.AppVersion }}"}
"#;

const SECRET: &str = "
kind: Secret
metadata: {name: random}
stringData: {a: {{ randAlphaNum 9 | quote }}, b: {{ uuidv4 }}, c: {{ (genCA \"ca\" 1).Cert | quote }}, d: {{ now | quote }}}
";

fn crd(name: &str, version: &str) -> String {
    format!(
        "---\nkind: CustomResourceDefinition\nmetadata: {{name: {name}}}\nspec: {{versions: [{{name: {version}}}]}}\n"
    )
}

fn versions() -> [TestChart; 2] {
    let database =
        |version, port| TestChart::new("db", version).file("values.yaml", format!("port: {port}"));
    let common = |version| TestChart::new("app", version).file("templates/secret.yaml", SECRET);
    let old = common("1.0.0")
        .metadata("appVersion", "3.1")
        .metadata("dependencies", json!([{"name": "db", "version": "*"}]))
        .subchart(&database("1.0.0", 1))
        .file(
            "values.yaml",
            "replicas: 1\nlog: {level: info, format: text}",
        )
        .file(
            "crds/all.yaml",
            crd("same", "v1") + &crd("moved", "v1") + &crd("gone", "v1"),
        )
        .file("templates/web.yaml", DEPLOYMENT.replace("KEY", "replicas"))
        .file(
            "templates/old.yaml",
            "{kind: ConfigMap, metadata: {name: old}}",
        );
    let new = common("2.0.0")
        .metadata("appVersion", "4.0")
        .metadata("kubeVersion", ">=1.30.0-0")
        .metadata(
            "dependencies",
            json!([{"name": "db", "version": "*"}, {"name": "cache", "version": "*"}]),
        )
        .subchart(&database("1.1.0", 2))
        .subchart(&TestChart::new("cache", "5.0.0").file("values.yaml", "size: 1"))
        .file(
            "values.yaml",
            "# Reordered.\nlog: {format: text, level: debug}\nreplicaCount: 1",
        )
        .file("crds/renamed.yaml", crd("moved", "v2") + &crd("same", "v1"))
        .file(
            "templates/web.yaml",
            DEPLOYMENT.replace("KEY", "replicaCount"),
        )
        .file(
            "templates/new.yaml",
            "{kind: Service, metadata: {name: new}}",
        );
    [old, new]
}

#[tokio::test]
async fn each_planted_change_is_found_and_nothing_else() {
    let upstream = Upstream::start().await;
    let arguments = with!(app(&upstream.publish("", &versions())), "from_version": "1.0.0");
    let server = HelmTools::start(&[]).await;
    let upgrade = server.json("diff_chart_versions", arguments.clone()).await;
    let (old_image, new_image) = ("example.com/web:3.1", "example.com/web:4.0");
    let image_field = "spec.template.spec.containers[web].image";
    let expected = json!({
        "chart": "app", "fromVersion": "1.0.0", "toVersion": "2.0.0", "unknownKeys": [], "warnings": [],
        "counts": {"chart": 2, "dependencies": 2, "images": 1, "values": 5, "crds": 3, "resources": 3},
        "changes": [
            {"area": "chart", "change": "changed", "name": "appVersion", "from": "3.1", "to": "4.0"},
            {"area": "chart", "change": "added", "name": "kubeVersion", "to": ">=1.30.0-0"},
            {"area": "dependencies", "change": "added", "name": "cache", "to": "5.0.0"},
            {"area": "dependencies", "change": "changed", "name": "db", "field": "version", "from": "1.0.0", "to": "1.1.0"},
            {"area": "images", "change": "changed", "name": "web", "from": old_image, "to": new_image},
            {"area": "values", "change": "added", "name": "cache", "to": {"size": 1}},
            {"area": "values", "change": "changed", "name": "db.port", "from": 1, "to": 2},
            {"area": "values", "change": "changed", "name": "log.level", "from": "info", "to": "debug"},
            {"area": "values", "change": "added", "name": "replicaCount", "to": 1},
            {"area": "values", "change": "removed", "name": "replicas", "from": 1},
            {"area": "crds", "change": "removed", "name": "gone"},
            {"area": "crds", "change": "removed", "name": "moved", "field": "spec.versions[v1]", "from": {"name": "v1"}},
            {"area": "crds", "change": "added", "name": "moved", "field": "spec.versions[v2]", "to": {"name": "v2"}},
            {"area": "resources", "change": "removed", "name": "ConfigMap/old"},
            {"area": "resources", "change": "changed", "name": "Deployment/web", "field": image_field, "from": old_image, "to": new_image},
            {"area": "resources", "change": "added", "name": "Service/new"},
        ],
    });
    assert_eq!(upgrade, expected);

    let same = server
        .json(
            "diff_chart_versions",
            with!(arguments, "to_version": "1.0.0"),
        )
        .await;
    assert_eq!(same["changes"], json!([]));
}

#[tokio::test]
async fn keys_that_the_new_version_lost_are_named() {
    let upstream = Upstream::start().await;
    let url = upstream.publish("", &versions());
    let arguments = with!(app(&url), "from_version": "1.x", "values": "{replicas: 3, log: {level: a}, never: 1}");
    let upgrade = HelmTools::start(&[])
        .await
        .json("diff_chart_versions", arguments)
        .await;
    let message = "the chart does not use this key; did you mean \"replicaCount\"?";
    assert_eq!(
        upgrade["unknownKeys"],
        json!([{"path": "replicas", "message": message}])
    );
    let lost = json!({"area": "resources", "change": "changed", "name": "Deployment/web", "field": "spec.replicas", "from": 3, "to": 1});
    assert!(
        upgrade["changes"]
            .as_array()
            .is_some_and(|changes| changes.contains(&lost)),
        "{upgrade}"
    );
}

#[tokio::test]
async fn pages_hold_every_change_once() {
    let upstream = Upstream::start().await;
    let arguments = with!(app(&upstream.publish("", &versions())), "from_version": "1.0.0");
    let whole = HelmTools::start(&[])
        .await
        .json("diff_chart_versions", arguments.clone())
        .await;
    let server = HelmTools::start(&["-max-result-bytes=600"]).await;
    let (mut changes, mut offset) = (Vec::new(), json!(0));
    while !offset.is_null() {
        let page = server
            .json(
                "diff_chart_versions",
                with!(arguments.clone(), "offset": offset),
            )
            .await;
        assert!(
            page.to_string().len() <= 600 && page["counts"] == whole["counts"],
            "{page}"
        );
        changes.extend(page["changes"].as_array().cloned().unwrap_or_default());
        offset = page["nextOffset"].clone();
    }
    assert_eq!(json!(changes), whole["changes"]);
}
