//! Charts whose `charts/` lacks what Chart.yaml declares.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use workspace_tests::process::{self, at_home};
use workspace_tests::repository::{DockerRegistry, TestChart, Upstream, digest};

use super::helm_setup::{helm, with_repositories};
use super::{Files, HelmTools, app, command, only};

fn chart(name: &str, version: &str) -> TestChart {
    TestChart::new(name, version).file(
        "templates/a.yaml",
        "kind: A\nid: {{ .Values.id }}\nas: {{ .Chart.Name }}\n",
    )
}

fn umbrella(dependencies: Value) -> TestChart {
    chart("app", "1.0.0").metadata("dependencies", dependencies)
}

fn ids(rendered: &str) -> Vec<&str> {
    let mut ids = Vec::from_iter(
        rendered
            .lines()
            .filter_map(|line| line.strip_prefix("id: ")),
    );
    ids.sort_unstable();
    ids
}

#[tokio::test]
async fn all_four_kinds_are_fetched_and_nothing_is_written() {
    let (upstream, files) = (Upstream::start().await, Files::new());
    let root = files.0.path();
    let url = upstream.publish(
        "",
        &[
            chart("web", "1.0.0"),
            chart("web", "1.2.0"),
            chart("web", "2.0.0"),
            chart("db", "3.0.0"),
        ],
    );
    upstream.push("charts/queue", &chart("queue", "0.1.0"));
    chart("sibling", "0.0.1").write_to(&root.join("sibling"));
    let local = umbrella(json!([
        {"name": "web", "version": "^1", "repository": url},
        {"name": "web", "version": "2.0.0", "repository": url, "alias": "next"},
        {"name": "db", "version": "*", "repository": "@corp"},
        {"name": "queue", "version": "0.x", "repository": upstream.oci("charts")},
        {"name": "sibling", "version": "0.0.1", "repository": "file://../sibling"},
    ]))
    .subchart(&chart("removed", "1.0.0"))
    .write_to(&root.join("app"));
    let flags = ["-registry-plain-http", "-local-charts", files.dir()];
    let server = with_repositories(&files, json!([{"name": "corp", "url": url}]), &flags).await;
    let rendered = server.text("render_chart", only(&local)).await;
    assert_eq!(
        ids(&rendered),
        [
            "app-1.0.0",
            "db-3.0.0",
            "queue-0.1.0",
            "sibling-0.0.1",
            "web-1.2.0",
            "web-2.0.0"
        ]
    );
    assert_has!(rendered, "Helm needs `helm dependency build` first");
    assert_eq!(fs::read_dir(root.join("app/charts")).unwrap().count(), 1);
    assert!(!root.join("app/Chart.lock").exists());

    let path = format!("{}/app", files.dir());
    let env = [(
        "HELM_REPOSITORY_CONFIG",
        &*format!("{}/repositories.yaml", files.dir()),
    )];
    assert_has!(
        super::run(&["template", &path], &env).await.unwrap_err(),
        "missing in charts/"
    );
    let printed = super::run(
        &["template", &path, "--dependency-update", "--plain-http"],
        &env,
    )
    .await;
    assert_eq!(ids(&printed.unwrap()), ids(&rendered));
}

#[tokio::test]
async fn a_dependency_reaches_only_what_its_caller_may() {
    let (allowed, hidden, files) = (
        Upstream::start().await,
        Upstream::start().await,
        Files::new(),
    );
    let root = files.0.path().join("root");
    let secret = chart("secret", "1.0.0");
    let needing = |repository: &str| {
        umbrella(json!([{"name": "secret", "version": "1.0.0", "repository": repository}]))
    };
    let inside = secret.write_to(&root.join("secret"));
    secret.write_to(&files.0.path().join("outside"));
    let private = hidden.publish("", &[secret]);
    let flags = [
        "-allowed-hosts=mcp.example.test".to_owned(),
        format!("-allow-repository-hosts={}", allowed.address),
        format!("-local-charts={}", root.display()),
    ];
    let server = HelmTools::start(&super::credentials::strs(&flags)).await;
    for (url, refusal) in [
        (
            allowed.publish("/file", &[needing(&inside)]),
            "only from a chart directory",
        ),
        (
            allowed.publish("/private", &[needing(&private)]),
            "-allow-repository-hosts",
        ),
        (
            needing("file://../../outside").write_to(&root.join("escaping")),
            "does not exist inside",
        ),
        (
            needing("../secret").write_to(&root.join("unschemed")),
            "must be like",
        ),
    ] {
        let error = server.error("render_chart", app(&url)).await;
        assert!(
            error.contains("the dependency secret") && error.contains(refusal),
            "{error}"
        );
        // Reading the chart's own files needs no dependency.
        let values = server.text("get_chart_values", app(&url)).await;
        assert!(
            values.contains(refusal) && values.ends_with("id: app-1.0.0\n"),
            "{values}"
        );
    }
    assert!(hidden.take_received().is_empty());
}

#[tokio::test]
async fn a_stale_lock_is_a_warning_and_is_not_followed() {
    let (upstream, files) = (Upstream::start().await, Files::new());
    let url = upstream.publish("", &[chart("web", "1.0.0"), chart("web", "2.0.0")]);
    let lock = json!({"digest": "sha256:00", "dependencies": [{"name": "web", "version": "1.0.0", "repository": url}]});
    let local = umbrella(json!([{"name": "web", "version": "^2", "repository": url}]))
        .file("Chart.lock", lock.to_string());
    let server = HelmTools::start(&["-local-charts", files.dir()]).await;
    for local in [local.clone(), local.subchart(&chart("web", "2.0.0"))] {
        let rendered = server
            .text("render_chart", only(&local.write_to(files.0.path())))
            .await;
        assert_eq!(ids(&rendered), ["app-1.0.0", "web-2.0.0"]);
        assert_has!(rendered, "Chart.lock of app 1.0.0 is out of sync");
    }
}

#[tokio::test]
async fn a_lock_is_judged_by_the_url_of_a_named_repository() {
    let (upstream, files) = (Upstream::start().await, Files::new());
    let url = upstream.publish("", &[chart("web", "1.0.0"), chart("web", "1.1.0")]);
    let web = |version| format!(r#"[{{"name":"web","version":"{version}","repository":"{url}"}}]"#);
    let hashed = format!("[{},{}]", web("^1"), web("1.0.0"));
    let lock = format!(
        r#"{{"digest": "{}", "dependencies": {}}}"#,
        digest(hashed.as_bytes()),
        web("1.0.0")
    );
    let flags = ["-local-charts", files.dir()];
    let server = with_repositories(&files, json!([{"name": "corp", "url": url}]), &flags).await;
    for (constraint, fetched, is_stale) in [("^1", "web-1.0.0", false), ("1.x", "web-1.1.0", true)]
    {
        let local =
            umbrella(json!([{"name": "web", "version": constraint, "repository": "@corp"}]))
                .file("Chart.lock", lock.clone())
                .write_to(&files.0.path().join("app"));
        let rendered = server.text("render_chart", only(&local)).await;
        assert_eq!(ids(&rendered), ["app-1.0.0", fetched]);
        assert_eq!(rendered.contains("out of sync"), is_stale);
    }
}

#[tokio::test]
async fn a_sibling_of_another_version_stops_only_a_render() {
    let files = Files::new();
    chart("sibling", "2.0.0").write_to(&files.0.path().join("sibling"));
    let url =
        umbrella(json!([{"name": "sibling", "version": "^1", "repository": "file://../sibling"}]))
            .write_to(&files.0.path().join("app"));
    let server = HelmTools::start(&["-local-charts", files.dir()]).await;
    assert_has!(
        server.error("render_chart", only(&url)).await,
        r#"sibling 2.0.0, not "^1""#
    );
    let values = server.text("get_chart_values", only(&url)).await;
    assert!(
        values.starts_with("# Note: this answer lacks") && values.ends_with("id: app-1.0.0\n"),
        "{values}"
    );
}

#[tokio::test]
async fn a_local_server_that_refuses_a_path_gives_the_line_for_the_clients_configuration() {
    let files = Files::new();
    let url = chart("app", "1.0.0").write_to(&files.0.path().join("app"));
    let error = HelmTools::start(&[])
        .await
        .error("render_chart", only(&url))
        .await;
    let line: Value = serde_json::from_str(error.split(r#""args": "#).nth(1).unwrap()).unwrap();
    HelmTools::start(&[line[0].as_str().unwrap()])
        .await
        .text("render_chart", only(&url))
        .await;
}

async fn template(home: &Path, path: &str) -> String {
    let mut ours = command(
        &["template", path, "--dependency-update", "--plain-http"],
        &[],
    );
    let finished = process::run(at_home(&mut ours, home)).await;
    assert!(
        finished.code == Some(0) && !finished.stderr.contains("out of sync"),
        "{finished:?}"
    );
    finished.stdout
}

#[tokio::test]
#[ignore = "needs helm and docker-registry"]
async fn an_unvendored_umbrella_renders_as_after_helm_dependency_build() {
    for api_version in ["v1", "v2"] {
        let (upstream, files) = (Upstream::start().await, Files::new());
        let home = files.0.path();
        let registry = DockerRegistry::start(home, Value::Null).await;
        let push = async |version| {
            let queue = chart("queue", version);
            registry
                .push("charts/queue", version, queue.config(), queue.archive())
                .await;
        };
        push("0.1.0").await;
        let web = |version| {
            chart("web", version).file(
                "values.yaml",
                format!("id: web-{version}\nshared: {{port: 80}}\n"),
            )
        };
        let url = upstream.publish("/web", &[web("1.0.0")]);
        let named = upstream.publish("/corp", &[chart("db", "3.0.0")]);
        helm(home, &["repo", "add", "corp", &format!("{named}/")]).await;
        helm(home, &["repo", "add", "web", &url]).await;
        chart("sibling", "0.0.1").write_to(&home.join("sibling"));
        let dependencies = json!([
            {"name": "web", "version": ">=1.0.0 <2", "repository": url, "tags": ["a&b"], "import-values": [{"parent": "p", "child": "shared"}]},
            {"name": "db", "version": "3.x", "repository": "@corp", "alias": "store", "condition": "store.enabled"},
            {"name": "queue", "version": "0.x", "repository": format!("oci://{}/charts", registry.address)},
            {"name": "sibling", "version": "*", "repository": "file://../sibling"},
        ]);
        let local = match api_version {
            "v1" => chart("app", "1.0.0").metadata("apiVersion", "v1").file(
                "requirements.yaml",
                json!({"dependencies": dependencies}).to_string(),
            ),
            _ => umbrella(dependencies),
        };
        local
            .file("templates/p.yaml", "kind: P\nport: {{ .Values.p.port }}\n")
            .write_to(&home.join("app"));
        let path = format!("{}/app", files.dir());

        let without_lock = template(home, &path).await;
        helm(home, &["dependency", "build", "--plain-http", &path]).await;
        assert_eq!(without_lock, helm(home, &["template", &path]).await);

        // Newer versions appear, and the lock that Helm wrote holds them back.
        upstream.publish("/web", &[web("1.0.0"), web("1.1.0")]);
        push("0.2.0").await;
        for dir in ["app/charts", ".cache/helm-tools"] {
            fs::remove_dir_all(home.join(dir)).unwrap();
        }
        let with_lock = template(home, &path).await;
        helm(home, &["dependency", "build", "--plain-http", &path]).await;
        assert_eq!(with_lock, helm(home, &["template", &path]).await);
        assert_eq!(with_lock, without_lock);
    }
}
