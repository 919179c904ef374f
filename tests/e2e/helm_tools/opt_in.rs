//! Public repositories, for machines that have a network.

use std::time::Instant;

use futures_util::future::join_all;

use super::{HelmTools, only};

const REPOSITORIES: [(&str, &str); 6] = [
    (
        "https://prometheus-community.github.io/helm-charts",
        "kube-prometheus-stack",
    ),
    ("https://grafana.github.io/helm-charts", "grafana"),
    // Its index points into a registry.
    ("https://charts.bitnami.com/bitnami", "nginx"),
    ("https://charts.jetstack.io", "cert-manager"),
    ("https://argoproj.github.io/argo-helm", "argo-cd"),
    (
        "https://kubernetes.github.io/ingress-nginx",
        "ingress-nginx",
    ),
];

#[tokio::test]
#[ignore = "needs the public internet"]
async fn six_public_repositories_fit_the_default_limits_and_caches() {
    let proxies: Vec<_> = std::env::vars()
        .filter(|(name, _)| name.to_uppercase().ends_with("_PROXY"))
        .collect();
    let proxies: Vec<_> = proxies
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()))
        .collect();
    let server = &HelmTools::with_env(&["-metricsListenAddr=127.0.0.1:0"], &proxies).await;
    let mut listed = Vec::new();
    for (url, name) in REPOSITORIES {
        let (chart, started) = (with!(only(url), "chart_name": name), Instant::now());
        listed.push((
            chart.clone(),
            server.text("list_chart_versions", chart.clone()).await,
        ));
        println!("{url}: first answer after {:?}", started.elapsed());
        assert_has!(
            server.text("get_chart_values", chart.clone()).await,
            "image"
        );
        assert_ne!(
            server.json("get_chart_images", chart).await["imageCount"],
            0,
            "{name}"
        );
    }
    assert_has!(
        server
            .text(
                "get_chart_values",
                only("oci://registry-1.docker.io/bitnamicharts/nginx")
            )
            .await,
        "image"
    );

    let calls = listed.iter().cycle().take(8 * listed.len());
    join_all(calls.map(|(chart, versions)| async move {
        assert_eq!(
            &server.text("list_chart_versions", chart.clone()).await,
            versions
        );
    }))
    .await;
    let misses = server
        .metric(
            "mcp_helm_cache_requests_total",
            &[r#"cache="index""#, r#"result="miss""#],
        )
        .await;
    assert_eq!(misses, 6.0, "each index is downloaded once");
    println!(
        "the indexes retain {} bytes",
        server
            .metric("mcp_helm_cache_size_bytes", &[r#"cache="index""#])
            .await
    );
}
