//! Charts in registries.

use serde_json::json;
use workspace_tests::repository::{Reply, TestChart, Upstream, digest};

use super::{HelmTools, app, at, only, versions};

pub(super) async fn start() -> (Upstream, HelmTools) {
    (
        Upstream::start().await,
        HelmTools::start(&["-registry-plain-http"]).await,
    )
}

/// With a server that asks the registry on every call.
pub(super) async fn start_checking() -> (Upstream, HelmTools) {
    let flags = ["-registry-plain-http", "-repo-index-max-age=0"];
    (Upstream::start().await, HelmTools::start(&flags).await)
}

pub(super) fn push_all(registry: &Upstream, repository: &str, numbers: &[&str]) -> String {
    for chart in versions(numbers) {
        registry.push(repository, &chart);
    }
    registry.oci(repository)
}

pub(super) fn image() -> serde_json::Value {
    let mut manifest = TestChart::new("image", "1.0.0").manifest();
    manifest["config"]["mediaType"] = "application/vnd.oci.image.config.v1+json".into();
    manifest["layers"][0]["mediaType"] = "application/vnd.oci.image.layer.v1.tar+gzip".into();
    manifest
}

#[tokio::test]
async fn build_metadata_is_an_underscore_in_the_tag() {
    let (registry, server) = start().await;
    let url = push_all(&registry, "charts/app", &["1.2.3+b7"]);
    assert_eq!(
        server
            .json("get_chart_dependencies", at(&url, "1.2.3+b7"))
            .await["version"],
        "1.2.3+b7"
    );
    assert_eq!(
        registry.take_targets()[0],
        "/v2/charts/app/manifests/1.2.3_b7"
    );
    assert_eq!(
        server.text("list_chart_versions", only(&url)).await,
        "1.2.3+b7"
    );
}

#[tokio::test]
async fn tags_with_a_v_are_versions() {
    let (registry, server) = start().await;
    let url = push_all(&registry, "app", &["v1.9.0", "v1.15.1"]);
    assert_eq!(
        server.text("list_chart_versions", only(&url)).await,
        "v1.15.1, v1.9.0"
    );
    assert_eq!(
        server.text("get_latest_version_of_chart", only(&url)).await,
        "v1.15.1"
    );
    assert_eq!(
        server.text("get_chart_values", at(&url, "1.9.0")).await,
        "id: app-v1.9.0\n"
    );
}

#[tokio::test]
async fn images_tagged_beside_a_chart_are_not_its_versions() {
    let (registry, server) = start().await;
    let url = push_all(&registry, "app", &["0.5.0"]);
    registry.tag("app", "v2.0.0", &image());
    assert_eq!(
        server.text("list_chart_versions", only(&url)).await,
        "0.5.0"
    );
}

#[tokio::test]
async fn every_page_of_tags_is_read() {
    let (registry, server) = start().await;
    let url = push_all(&registry, "app", &["1.0.0", "1.2.0", "2.0.0-rc.1"]);
    registry.intercept(|request, usual| match request.target.as_str() {
        "/v2/app/tags/list" => Reply::ok(r#"{"tags": ["1.0.0", "latest", "sha256-0a1b.sig"]}"#)
            .header("link", r#"</v2/app/tags/list?last=x>; rel="next""#),
        "/v2/app/tags/list?last=x" => Reply::ok(r#"{"tags": ["1.2.0", "2.0.0-rc.1"]}"#),
        _ => usual,
    });
    assert_eq!(
        server.text("get_latest_version_of_chart", only(&url)).await,
        "1.2.0"
    );
    assert_eq!(
        server.text("list_chart_versions", only(&url)).await,
        "2.0.0-rc.1, 1.2.0, 1.0.0"
    );
}

#[tokio::test]
async fn the_name_may_be_in_the_url_in_the_argument_or_in_both() {
    let (registry, server) = start().await;
    let url = push_all(&registry, "charts/app", &["1.0.0"]);
    push_all(&registry, "app/app", &["1.0.0"]);
    for arguments in [
        only(&url),
        with!(only(&url), "chart_name": ""),
        app(&url),
        app(&registry.oci("charts")),
        app(&registry.oci("app")),
    ] {
        assert_eq!(
            server.text("get_chart_values", arguments.clone()).await,
            "id: app-1.0.0\n"
        );
        assert_eq!(
            server
                .text(
                    "get_chart_values",
                    with!(arguments, "chart_version": "1.0.0")
                )
                .await,
            "id: app-1.0.0\n"
        );
    }
}

#[tokio::test]
async fn a_tag_or_a_digest_in_the_url_selects_the_version() {
    let (registry, server) = start().await;
    let url = push_all(&registry, "app", &["1.0.0", "2.0.0"]);
    let pinned = digest(
        TestChart::new("app", "1.0.0")
            .manifest()
            .to_string()
            .as_bytes(),
    );
    for url in [format!("{url}:1.0.0"), format!("{url}@{pinned}")] {
        assert_eq!(
            server.json("get_chart_dependencies", only(&url)).await["version"],
            "1.0.0"
        );
        assert_eq!(
            server.text("get_chart_values", at(&url, "1.0.0")).await,
            "id: app-1.0.0\n"
        );
        assert_has!(
            server.error("get_chart_values", at(&url, "2.0.0")).await,
            "selects app 1.0.0"
        );
    }
    assert_has!(
        server
            .error("get_chart_values", only(&format!("{url}:1.5.0")))
            .await,
        "the nearest are 2.0.0, 1.0.0"
    );
}

#[tokio::test]
async fn listing_names_a_chart_only_if_it_exists() {
    let (registry, server) = start().await;
    let url = push_all(&registry, "charts/app", &["1.0.0"]);
    assert_eq!(
        server.text("list_repository_charts", only(&url)).await,
        "app"
    );
    assert_has!(
        server
            .error("list_repository_charts", only(&registry.oci("charts")))
            .await,
        "was not found"
    );
    registry.serve(
        "/v2/_catalog",
        Reply::ok(r#"{"repositories": ["charts/app"]}"#),
    );
    assert_has!(
        server
            .error("list_repository_charts", only(&registry.oci("charts/apq")))
            .await,
        "the nearest are charts/app"
    );
}

#[tokio::test]
async fn a_container_image_is_not_a_chart() {
    let (registry, server) = start().await;
    registry.tag("single", "1.0.0", &image());
    registry.tag(
        "multi",
        "latest",
        &json!({"schemaVersion": 2, "manifests": []}),
    );
    for tool in [
        "list_repository_charts",
        "list_chart_versions",
        "get_latest_version_of_chart",
        "get_chart_values",
    ] {
        for repository in ["single", "multi"] {
            assert_has!(
                server.error(tool, only(&registry.oci(repository))).await,
                "is not a chart"
            );
        }
    }
}

#[tokio::test]
async fn a_chart_is_found_beside_an_image_in_an_index() {
    let (registry, server) = start().await;
    let chart = TestChart::new("app", "1.0.0");
    let url = registry.push("app", &chart);
    registry.tag("app", "image", &image());
    let entries = [image(), chart.manifest()].map(|manifest| {
        let text = manifest.to_string();
        let media_type = "application/vnd.oci.image.manifest.v1+json";
        json!({"mediaType": media_type, "digest": digest(text.as_bytes()), "size": text.len()})
    });
    let index = json!({"schemaVersion": 2, "manifests": entries});
    registry.tag("app", "1.0.0", &index);
    for arguments in [only(&url), at(&url, "1.0.0")] {
        let values = server.text("get_chart_values", arguments).await;
        assert_eq!(values, "id: app-1.0.0\n");
    }
}

#[tokio::test]
async fn content_is_checked_against_its_digest() {
    let (registry, server) = start().await;
    let (chart, forged) = (
        TestChart::new("app", "1.0.0"),
        TestChart::new("app", "6.6.6"),
    );
    let url = registry.push("app", &chart);
    let manifest = digest(chart.manifest().to_string().as_bytes());
    registry.serve(
        &format!("/v2/app/blobs/{}", digest(&chart.archive())),
        Reply::ok(forged.archive()),
    );
    registry.push("app", &forged);
    registry.serve(
        &format!("/v2/app/manifests/{manifest}"),
        Reply::ok(forged.manifest().to_string()),
    );
    for arguments in [at(&url, "1.0.0"), only(&format!("{url}@{manifest}"))] {
        assert_has!(
            server.error("get_chart_values", arguments).await,
            "does not match that digest"
        );
    }
}

#[tokio::test]
async fn an_anonymous_token_is_fetched_once_and_again_when_it_expires() {
    let (registry, server) = start_checking().await;
    let (url, realm) = (
        push_all(&registry, "app", &["1.0.0"]),
        Upstream::start().await,
    );
    for token in ["first", "second"] {
        realm.serve(
            "/token",
            Reply::ok(json!({"access_token": token}).to_string()),
        );
        super::require_token(&registry, &realm.url, token);
        for _ in 0..2 {
            assert_eq!(
                server.text("get_chart_values", only(&url)).await,
                "id: app-1.0.0\n"
            );
        }
        let asked = realm.take_received();
        assert_eq!(asked.len(), 1);
        assert_eq!(
            asked[0].target,
            "/token?scope=repository%3Aapp%3Apull&service=registry"
        );
        assert_eq!(asked[0].header("authorization"), None);
    }
}

#[tokio::test]
async fn details_come_from_the_registry_twenty_at_a_time() {
    let (registry, server) = start().await;
    for minor in 0..23 {
        registry.push(
            "app",
            &TestChart::new("app", &format!("1.{minor}.0"))
                .metadata("appVersion", "9")
                .metadata("deprecated", true),
        );
    }
    let arguments = with!(only(&registry.oci("app")), "details": true);
    let first = server.json("list_chart_versions", arguments.clone()).await;
    let expected = json!({"name": "app", "version": "1.22.0", "appVersion": "9", "created": "2026-01-02T03:04:05Z", "deprecated": true});
    assert_eq!(
        (&first["versions"][0], &first["nextOffset"]),
        (&expected, &json!(20))
    );
    let rest = server
        .json("list_chart_versions", with!(arguments, "offset": 20))
        .await;
    assert_eq!(
        (&rest["versions"][0]["version"], rest.get("nextOffset")),
        (&json!("1.2.0"), None)
    );
}
