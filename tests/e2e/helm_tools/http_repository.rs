//! Repositories with an index.

use serde_json::json;
use workspace_tests::repository::{Reply, TestChart, Upstream, gzip, index};

use super::{HelmTools, app, at, versions};

#[tokio::test]
async fn a_relative_url_is_fetched_beside_the_index() {
    let upstream = Upstream::start().await;
    let url = upstream.publish("/x/charts", &versions(&["1.0.0"]));
    let server = HelmTools::start(&[]).await;
    assert_eq!(
        server.text("get_chart_values", app(&url)).await,
        "id: app-1.0.0\n"
    );
    assert_eq!(
        upstream.take_targets(),
        ["/x/charts/index.yaml", "/x/charts/app-1.0.0.tgz"]
    );
}

#[tokio::test]
async fn an_entry_may_point_into_a_registry() {
    let (upstream, registry) = (Upstream::start().await, Upstream::start().await);
    let chart = TestChart::new("app", "1.0.0");
    let reference = format!("{}:1.0.0", registry.push("p/app", &chart));
    upstream.serve("/index.yaml", Reply::ok(index([chart.entry(&reference)])));
    let server = HelmTools::start(&["-registry-plain-http"]).await;
    assert_eq!(
        server.text("get_chart_values", app(&upstream.url)).await,
        "id: app-1.0.0\n"
    );
    assert_eq!(registry.take_targets()[0], "/v2/p/app/manifests/1.0.0");
}

#[tokio::test]
async fn an_index_may_be_json_and_gzipped() {
    let upstream = Upstream::start().await;
    let entry = TestChart::new("app", "1.0.0").entry("a.tgz");
    let body = json!({"apiVersion": "v1", "serverInfo": {"contextPath": "/v1"}, "entries": {"app": [entry]}});
    upstream.serve(
        "/index.yaml",
        Reply::ok(gzip(body.to_string().as_bytes())).header("content-encoding", "gzip"),
    );
    let server = HelmTools::start(&[]).await;
    assert_eq!(
        server.text("list_chart_versions", app(&upstream.url)).await,
        "1.0.0"
    );
    assert_eq!(
        upstream.take_received()[0].header("accept-encoding"),
        Some("gzip")
    );
}

#[tokio::test]
async fn an_invalid_entry_is_skipped_with_a_warning() {
    let upstream = Upstream::start().await;
    let entries = "  - null\n  - {name: app, version: 0.5.5.1}\n  - {name: app, version: 1.0.0, appVersion: 72551e2}\n";
    upstream.serve(
        "/index.yaml",
        Reply::ok(format!("apiVersion: v1\nentries:\n  app:\n{entries}")),
    );
    let server = HelmTools::start(&[]).await;
    let listed = server
        .json(
            "list_chart_versions",
            with!(app(&upstream.url), "details": true),
        )
        .await;
    assert_eq!(
        listed,
        json!({"versions": [{"name": "app", "version": "1.0.0", "appVersion": "72551e2", "deprecated": false}]})
    );
    server.logged("0.5.5.1").await;
}

#[tokio::test]
async fn versions_resolve_as_in_helm() {
    let upstream = Upstream::start().await;
    let url = upstream.publish("", &versions(&["1.9.0", "2.0.0-rc.1", "1.10.0", "v0.15.1"]));
    let server = HelmTools::start(&[]).await;
    assert_eq!(
        server.text("list_chart_versions", app(&url)).await,
        "2.0.0-rc.1, 1.10.0, 1.9.0, v0.15.1"
    );
    assert_eq!(
        server.text("get_latest_version_of_chart", app(&url)).await,
        "1.10.0"
    );
    for (wanted, expected) in [
        ("", "1.10.0"),
        ("1.9", "1.9.0"),
        ("^1.0", "1.10.0"),
        ("0.15.1", "v0.15.1"),
        ("2.0.0-rc.1", "2.0.0-rc.1"),
    ] {
        assert_eq!(
            server.text("get_chart_values", at(&url, wanted)).await,
            format!("id: app-{expected}\n")
        );
    }
}

#[tokio::test]
async fn a_miss_names_what_is_there() {
    let upstream = Upstream::start().await;
    let url = upstream.publish(
        "",
        &[
            versions(&["1.0.0-rc.1", "1.0.0-rc.2"]),
            vec![TestChart::new("redis", "3.0.0")],
        ]
        .concat(),
    );
    let server = HelmTools::start(&[]).await;
    let values = |arguments| server.error("get_chart_values", arguments);
    assert_has!(
        values(app(&url)).await,
        "only pre-releases; the newest is 1.0.0-rc.2"
    );
    assert_has!(
        values(at(&url, "1.0.0")).await,
        "the nearest are 1.0.0-rc.2, 1.0.0-rc.1"
    );
    assert_has!(
        values(json!({"repository_url": url, "chart_name": "reddis"})).await,
        "the nearest are redis, app"
    );
    assert_has!(
        values(json!({"repository_url": url})).await,
        "chart_name is required"
    );
    assert_has!(
        values(with!(app(&url), "chartVersion": "1")).await,
        "chart_version"
    );
}

#[tokio::test]
async fn a_url_that_is_no_repository_says_so() {
    let upstream = Upstream::start().await;
    upstream.serve(
        "/site/index.yaml",
        Reply::ok("<!doctype html>\n<p>UPSTREAM-BODY: a: b</p>"),
    );
    let server = HelmTools::start(&[]).await;
    for path in ["/site", "/absent"] {
        let error = server
            .error(
                "list_chart_versions",
                app(&format!("{}{path}", upstream.url)),
            )
            .await;
        assert_has!(error, "is not a Helm repository");
        assert!(!error.contains("UPSTREAM-BODY"), "{error}");
    }
    assert_has!(
        server
            .error("list_chart_versions", app("bitnami/redis"))
            .await,
        "repository_url must be like https://"
    );
}

#[tokio::test]
async fn a_file_url_from_an_index_or_a_redirect_is_never_followed() {
    let (dir, upstream) = (tempfile::tempdir().unwrap(), Upstream::start().await);
    let chart = TestChart::new("app", "1.0.0");
    let local = chart.write_to(dir.path());
    upstream.serve(
        "/listed/index.yaml",
        Reply::ok(index([chart.entry(&local)])),
    );
    upstream.publish("/moved", &[chart]);
    upstream.serve("/moved/app-1.0.0.tgz", Reply::redirect(&local));
    let server = HelmTools::start(&[&format!("-local-charts={}", dir.path().display())]).await;
    for path in ["/listed", "/moved"] {
        assert_has!(
            server
                .error("get_chart_values", app(&format!("{}{path}", upstream.url)))
                .await,
            "never followed"
        );
    }
}
