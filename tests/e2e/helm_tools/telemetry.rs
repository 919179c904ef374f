//! The `helm.*` spans and the `mcp_helm.*` metrics, as a collector receives them.

use mcp_runtime::Era;
use serde_json::{Value, json};
use workspace_tests::otlp::{Collector, Received, Span};
use workspace_tests::repository::{Delivery, Reply, TestChart, Upstream};
use workspace_tests::wire::{self, StdioServer};

use super::credentials::{login_flags, strs};
use super::{Files, HelmTools, app, at, command, only, require_token};

const DURATION: &str = "mcp_helm.helm.operation.duration";

fn chart() -> TestChart {
    let pod = "kind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: a, image: \"app:1\"}]}\n{{ with .Values.say }}{{ fail . }}{{ end }}";
    TestChart::new("app", "1.0.0")
        .file("templates/pod.yaml", pod)
        .subchart(&TestChart::new("sub", "1.0.0"))
}

/// Makes these calls, and returns all that the server exported and logged.
async fn observe(flags: &[&str], calls: Vec<(&str, Value)>) -> (Received, String) {
    let collector = Collector::start().await;
    let mut command = command(
        &[flags, &["-registry-plain-http", "-logLevel=debug"]].concat(),
        &[],
    );
    let mut server = StdioServer::start(collector.attach(&mut command, "http"));
    for (tool, arguments) in calls {
        server
            .exchange(&wire::call(Era::Modern, 1, tool, arguments))
            .await;
    }
    server.process.stop().await;
    (collector.received(), server.process.log())
}

/// A span's attributes, with `mcp_helm.helm.` shortened to a dot.
fn attributes(span: &Span) -> Value {
    serde_json::from_str(
        &span
            .attributes
            .to_string()
            .replace("\"mcp_helm.helm.", "\"."),
    )
    .expect("still JSON")
}

#[tokio::test]
async fn a_call_to_a_registry_is_one_trace_down_to_each_request() {
    let registry = Upstream::start().await;
    let url = registry.push("charts/app", &chart());
    let (received, _) = observe(&[], vec![("get_chart_images", only(&url))]).await;
    let expected = "\
tool.get_chart_images
  helm.get_latest_version
    helm.oci.tags
      GET
    GET
  helm.get_chart_images
    helm.load_chart
      helm.oci.pull
        GET
    helm.parse.images
      helm.worker.job";
    assert_eq!(
        received.tree(received.span("tool.get_chart_images")),
        expected
    );

    let (port, reference) = (
        registry.address.port(),
        format!("{}/charts/app", registry.address),
    );
    let resolved = json!({".repository.url": url, ".repository.type": "oci", ".chart.name": "app", ".chart.version": "1.0.0"});
    let peer = json!({"server.address": "127.0.0.1", "server.port": port});
    for (name, kind, expected) in [
        ("helm.get_latest_version", "internal", resolved.clone()),
        (
            "helm.get_chart_images",
            "internal",
            with!(resolved, ".recursive": true, ".image.count": 1),
        ),
        (
            "helm.load_chart",
            "internal",
            json!({".repository.type": "oci", ".chart.name": "app", ".chart.version": "1.0.0"}),
        ),
        (
            "helm.oci.tags",
            "client",
            with!(peer.clone(), ".oci.ref": reference),
        ),
        (
            "helm.oci.pull",
            "client",
            with!(peer.clone(), ".oci.ref": format!("{reference}:1.0.0")),
        ),
        ("helm.parse.images", "internal", json!({".recursive": true})),
    ] {
        assert_eq!(
            (
                received.span(name).kind.as_str(),
                attributes(received.span(name))
            ),
            (kind, expected),
            "{name}"
        );
    }
    let request = received.spans_named("GET")[0];
    let tags = format!("{}/v2/charts/app/tags/list", registry.url);
    assert_eq!(request.kind, "client");
    assert_eq!(
        request.attributes,
        with!(peer, "http.request.method": "GET", "url.full": tags, "http.response.status_code": 200)
    );
}

#[tokio::test]
async fn each_operation_has_its_span_and_its_point() {
    let upstream = Upstream::start().await;
    let url = upstream.publish("/charts", &[chart()]);
    let exact = at(&url, "1.0.0");
    let calls = vec![
        ("list_repository_charts", only(&url)),
        ("list_chart_versions", app(&url)),
        ("get_chart_values", exact.clone()),
        ("get_chart_contents", exact.clone()),
        ("get_chart_dependencies", exact),
    ];
    let (received, _) = observe(&[], calls).await;
    let repository = json!({".repository.url": url, ".repository.type": "http"});
    let version = with!(repository.clone(), ".chart.name": "app", ".chart.version": "1.0.0");
    for (operation, expected) in [
        ("list_charts", with!(repository.clone(), ".chart.count": 1)),
        (
            "list_chart_versions",
            with!(repository, ".chart.name": "app", ".version.count": 1),
        ),
        ("get_chart_values", version.clone()),
        (
            "get_chart_contents",
            with!(version.clone(), ".recursive": false),
        ),
        (
            "get_chart_dependencies",
            with!(version, ".dependency.count": 1),
        ),
    ] {
        assert_eq!(
            attributes(received.span(&format!("helm.{operation}"))),
            expected,
            "{operation}"
        );
        let point = received.point(
            DURATION,
            &json!({"mcp_helm.helm.operation": operation, "mcp_helm.helm.repository.type": "http"}),
        );
        assert_eq!((point.value, point.unit.as_str()), (1.0, "s"));
    }
    let peer = json!({"server.address": "127.0.0.1", "server.port": upstream.address.port()});
    for (name, parent, expected) in [
        (
            "helm.repo.index",
            "helm.list_charts",
            with!(peer.clone(), ".repository.url": url),
        ),
        (
            "helm.chart.download",
            "helm.load_chart",
            with!(peer, "url.full": format!("{url}/app-1.0.0.tgz")),
        ),
        (
            "helm.parse.contents",
            "helm.get_chart_contents",
            json!({".recursive": false}),
        ),
    ] {
        assert_eq!(
            (
                received.parent(received.span(name)).name.as_str(),
                attributes(received.span(name))
            ),
            (parent, expected)
        );
    }
}

#[tokio::test]
async fn cache_use_is_measured() {
    let upstream = Upstream::start().await;
    let url = upstream.publish("", &[chart()]);
    upstream.intercept(|request, usual| match request.header("if-none-match") {
        Some(_) => Reply::status(304, ""),
        None => usual.header("etag", "\"a\""),
    });
    let server =
        HelmTools::start(&["-repo-index-max-age=0", "-metricsListenAddr=127.0.0.1:0"]).await;
    for _ in 0..3 {
        server.text("get_chart_values", app(&url)).await;
    }
    for (cache, counts) in [("index", [0.0, 1.0, 2.0]), ("chart", [2.0, 1.0, 0.0])] {
        let cache = format!("cache=\"{cache}\"");
        for (result, count) in ["hit", "miss", "revalidated"].into_iter().zip(counts) {
            let labels = [cache.as_str(), &format!("result=\"{result}\"")];
            assert_eq!(
                server
                    .metric("mcp_helm_cache_requests_total", &labels)
                    .await,
                count,
                "{labels:?}"
            );
        }
        assert_eq!(
            server.metric("mcp_helm_cache_entries", &[&cache]).await,
            1.0
        );
        assert!(server.metric("mcp_helm_cache_size_bytes", &[&cache]).await > 100.0);
    }
}

#[tokio::test]
async fn a_failure_carries_its_label_and_no_values() {
    let upstream = Upstream::start().await;
    let url = upstream.publish("", &[chart()]);
    let calls = vec![
        (
            "list_chart_versions",
            with!(only(&url), "chart_name": "absent"),
        ),
        (
            "render_chart",
            with!(at(&url, "1.0.0"), "values": "say: hunter2"),
        ),
        (
            "get_chart_images",
            with!(at(&url, "1.0.0"), "custom_values": "a: *hunter2"),
        ),
    ];
    let (received, log) = observe(&[], calls).await;
    for (operation, label) in [
        ("list_chart_versions", "chart_not_found"),
        ("render_chart", "chart_refused_values"),
        ("get_chart_images", "invalid_values"),
    ] {
        for span in ["helm", "tool"].map(|layer| received.span(&format!("{layer}.{operation}"))) {
            assert!(
                span.error.is_some() && span.attributes["error.type"] == label,
                "{span:?}"
            );
            assert_eq!(
                span.events
                    .iter()
                    .filter(|(name, _)| name == "exception")
                    .count(),
                1,
                "{span:?}"
            );
        }
        let labels = json!({"mcp_helm.helm.operation": operation, "mcp_helm.helm.repository.type": "http", "error.type": label});
        assert_eq!(received.point(DURATION, &labels).value, 1.0);
    }
    assert_has!(
        received.span("helm.render_chart").error.clone().unwrap(),
        "app/templates/pod.yaml:4"
    );
    assert!(!format!("{received:?}{log}").contains("hunter2"));
}

#[tokio::test]
async fn no_secret_reaches_a_span_or_a_log() {
    let (upstream, registry, files) = (
        Upstream::start().await,
        Upstream::start().await,
        Files::new(),
    );
    upstream.publish("", &[chart()]);
    upstream.serve(
        "/moved/index.yaml",
        Reply::redirect("/gone?signature=hunter2"),
    );
    upstream.serve("/reset/index.yaml", Reply::ok("").delivery(Delivery::Reset));
    upstream.serve("/token", Reply::ok(r#"{"token": "hunter2"}"#));
    let oci = registry.push("app", &chart());
    require_token(&registry, &upstream.url, "hunter2");
    let secret = |path| {
        format!(
            "http://hunter2:hunter2@{}{path}?key=hunter2&hunter2",
            upstream.address
        )
    };
    let urls = [
        secret(""),
        secret("/moved"),
        secret("/reset"),
        oci.replace("://", "://hunter2:hunter2@"),
        oci,
        "u:hunter2@host".into(),
    ];
    let calls = urls
        .iter()
        .map(|url| ("get_chart_values", app(url)))
        .collect();
    let (received, log) = observe(&strs(&login_flags(&files, &registry.url)), calls).await;

    assert_eq!(received.spans_named("helm.get_chart_values").len(), 3);
    let everything = format!("{received:#?}{log}");
    // The second and third are the two logins in base64.
    for secret in ["hunter2", "dXNlcjpodW50ZXIy", "aHVudGVyMjpodW50ZXIy"] {
        assert_eq!(everything.lines().find(|line| line.contains(secret)), None);
    }
}
