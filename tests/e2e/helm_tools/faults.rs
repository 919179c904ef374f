//! Upstreams that are too large, too slow, or broken.

use std::time::Duration;

use mcp_runtime::Era;
use serde_json::json;
use workspace_tests::repository::{Delivery, Reply, TestChart, Upstream, gzip, index};
use workspace_tests::wire::{self, StdioServer};

use super::{HelmTools, app, at, command, run, versions};

#[tokio::test]
async fn an_index_over_its_limit_is_refused_however_it_arrives() {
    let upstream = Upstream::start().await;
    let exact = format!(
        "{:#<2000}",
        index([TestChart::new("app", "1.0.0").entry("a.tgz")])
    );
    let server = HelmTools::with_env(
        &["-repo-index-max-age=0"],
        &[("MCP_HELM_INDEX_MAX_BYTES", "2000")],
    )
    .await;
    for (body, fits) in [(exact.clone(), true), (exact + "#", false)] {
        for reply in [
            Reply::ok(body.clone()),
            Reply::ok(body.clone()).delivery(Delivery::Chunked),
            Reply::ok(gzip(body.as_bytes())).header("content-encoding", "gzip"),
        ] {
            upstream.serve("/index.yaml", reply);
            match server.call("list_chart_versions", app(&upstream.url)).await {
                Ok(listed) => assert!(fits && listed == "1.0.0", "{listed}"),
                Err(error) => assert!(
                    !fits && error.contains("MCP_HELM_INDEX_MAX_BYTES"),
                    "{error}"
                ),
            }
        }
    }
}

#[tokio::test]
async fn an_archive_over_its_limit_is_refused() {
    let upstream = Upstream::start().await;
    let url = upstream.publish("", &versions(&["1.0.0"]));
    let server = HelmTools::with_env(&[], &[("MCP_HELM_CHART_MAX_BYTES", "50")]).await;
    for delivery in [Delivery::Whole, Delivery::Chunked] {
        upstream.intercept(move |_, usual| usual.delivery(delivery));
        assert_has!(
            server.error("get_chart_values", app(&url)).await,
            "MCP_HELM_CHART_MAX_BYTES"
        );
    }
}

#[tokio::test]
async fn the_oci_limit_covers_every_reply_of_a_pull() {
    let registry = Upstream::start().await;
    let chart = TestChart::new("app", "1.0.0");
    let needed = (chart.manifest().to_string().len() + chart.archive().len()).to_string();
    let server = HelmTools::with_env(
        &["-registry-plain-http"],
        &[("MCP_HELM_OCI_MAX_BYTES", &needed)],
    )
    .await;
    for repository in ["first", "second"] {
        server
            .text(
                "get_chart_values",
                with!(super::only(&registry.push(repository, &chart)), "chart_version": "1.0.0"),
            )
            .await;
    }
    let url = registry.push("app", &chart);
    let mut failures = 0..1;
    registry.intercept(move |_, usual| failures.next().map_or(usual, |_| Reply::status(503, "!")));
    assert_has!(
        server.error("get_chart_values", at(&url, "1.0.0")).await,
        "MCP_HELM_OCI_MAX_BYTES"
    );
}

#[tokio::test]
async fn a_bad_limit_fails_at_start() {
    for value in ["", "0", "-5", "32MiB"] {
        assert_has!(
            run(&[], &[("MCP_HELM_INDEX_MAX_BYTES", value)])
                .await
                .unwrap_err(),
            "MCP_HELM_INDEX_MAX_BYTES"
        );
    }
}

#[tokio::test]
async fn passing_failures_are_retried_honouring_retry_after() {
    let upstream = Upstream::start().await;
    let url = upstream.publish("", &versions(&["1.0.0"]));
    let mut failures = [
        Reply::status(429, "").header("retry-after", "1"),
        Reply::status(503, ""),
        Reply::ok("").delivery(Delivery::Reset),
    ]
    .into_iter();
    upstream.intercept(move |_, usual| failures.next().unwrap_or(usual));
    assert_eq!(
        HelmTools::start(&[])
            .await
            .text("list_chart_versions", app(&url))
            .await,
        "1.0.0"
    );
    let received = upstream.take_received();
    assert_eq!(received.len(), 4);
    assert!(received[1].at - received[0].at >= Duration::from_secs(1));
}

#[tokio::test]
async fn failures_are_told_apart_and_quote_no_body() {
    let server = &HelmTools::start(&[]).await;
    let status = |code| Reply::status(code, "UPSTREAM-BODY");
    let whole_index = index([TestChart::new("app", "1.0.0").entry("a.tgz")]);
    let cases = [
        (status(404), "was not found", 1),
        (status(401), "unauthorized", 1),
        (status(403), "unauthorized", 1),
        (status(429), "rate limited", 4),
        (
            status(429).header("retry-after", "3600"),
            "try again in 3600 s",
            1,
        ),
        (status(502), "HTTP 502", 4),
        (status(501), "HTTP 501", 1),
        (status(200).delivery(Delivery::Reset), "unreachable", 4),
        (
            Reply::ok(whole_index).delivery(Delivery::Truncated),
            "unreachable",
            1,
        ),
        (
            Reply::redirect("/index.yaml"),
            "redirects more than 10 times",
            11,
        ),
    ];
    let checks = cases.map(|(reply, expected, requests)| async move {
        let upstream = Upstream::start().await;
        upstream.serve("/index.yaml", reply);
        let error = server
            .error(
                "list_chart_versions",
                app(&format!("{}?sig=hunter2", upstream.url)),
            )
            .await;
        assert!(
            error.contains(expected)
                && !error.contains("UPSTREAM-BODY")
                && !error.contains("hunter2"),
            "{error}"
        );
        assert_eq!(upstream.take_received().len(), requests, "{error}");
    });
    futures_util::future::join_all(checks).await;
}

#[tokio::test]
async fn a_port_that_nobody_listens_on_is_unreachable() {
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", reserved.local_addr().unwrap());
    assert_has!(
        HelmTools::start(&[])
            .await
            .error("list_chart_versions", app(&url))
            .await,
        "is unreachable: Connection refused"
    );
}

#[tokio::test]
async fn a_silent_upstream_times_out() {
    let server = HelmTools::start(&["-repo-timeout=1s"]).await;
    for delivery in [Delivery::Stall, Delivery::StallInBody] {
        let upstream = Upstream::start().await;
        upstream.serve(
            "/index.yaml",
            Reply::ok("apiVersion: v1\nentries: {}\n").delivery(delivery),
        );
        assert_has!(
            server
                .error("list_chart_versions", app(&upstream.url))
                .await,
            "timed out"
        );
        upstream.abandoned().await;
    }
}

#[tokio::test]
async fn cancelling_a_call_ends_its_download() {
    let mut server = StdioServer::start(&mut command(
        &["-repo-timeout=10m", "-registry-plain-http"],
        &[],
    ));
    for (id, oci) in [(1, false), (2, true)] {
        let upstream = Upstream::start().await;
        upstream.intercept(|_, _| Reply::ok("apiVersion: v1\n").delivery(Delivery::StallInBody));
        let url = if oci {
            upstream.oci("app")
        } else {
            upstream.url.clone()
        };
        server
            .send(&wire::call(
                Era::Modern,
                id,
                "get_chart_values",
                at(&url, "1.0.0"),
            ))
            .await;
        upstream.requested().await;
        server
            .send(&wire::notification(
                "notifications/cancelled",
                json!({"requestId": id}),
            ))
            .await;
        upstream.abandoned().await;
    }
}

#[tokio::test]
async fn a_slow_download_reports_progress() {
    let upstream = Upstream::start().await;
    let url = upstream.publish("", &versions(&["1.0.0"]));
    upstream.intercept(|_, usual| usual.delivery(Delivery::Slow(Duration::from_millis(80))));
    let mut server = StdioServer::start(&mut command(&[], &[]));
    let mut request = wire::call(Era::Modern, 1, "get_chart_values", app(&url));
    request["params"]["_meta"]["progressToken"] = "p".into();
    let (mut message, mut done) = (server.exchange(&request).await, 0.0);
    while message["method"] == "notifications/progress" {
        let [progress, total] =
            ["progress", "total"].map(|key| message["params"][key].as_f64().unwrap());
        assert!(done < progress && progress <= total, "{message}");
        (message, done) = (server.receive().await, progress);
    }
    assert!(done > 0.0);
    assert_eq!(wire::text(&message), "id: app-1.0.0\n");
}
