//! Server and client certificates, for repositories and registries alike.

use std::path::Path;

use workspace_tests::repository::{Pki, Reply, TestChart, Upstream};

use super::credentials::{login_flags, strs};
use super::{Files, HelmTools, app, require_token, run};

fn text(path: &Path) -> &str {
    path.to_str().expect("a UTF-8 path")
}

fn publish_both(upstream: &Upstream) -> [String; 2] {
    let chart = TestChart::new("app", "1.0.0");
    [upstream.push("app", &chart), upstream.publish("", &[chart])]
}

#[tokio::test]
async fn a_private_ca_is_trusted_only_when_given() {
    let pki = Pki::generate();
    let upstream = Upstream::start_tls(pki.server(&pki.issue("server"), false)).await;
    let (urls, ca) = (publish_both(&upstream), text(&pki.ca_file));
    let untrusting = HelmTools::start(&[]).await;
    for url in &urls {
        assert_has!(
            untrusting.error("get_chart_values", app(url)).await,
            "give -tls-ca"
        );
    }
    assert!(upstream.take_received().is_empty());
    for server in [
        HelmTools::start(&["-tls-ca", ca]).await,
        HelmTools::start(&["-tls-insecure-skip-verify"]).await,
        HelmTools::with_env(&[], &[("SSL_CERT_FILE", ca)]).await,
    ] {
        for url in &urls {
            assert_eq!(
                server.text("get_chart_values", app(url)).await,
                "id: app-1.0.0\n"
            );
        }
    }
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_for_its_own_name_and_dates() {
    let pki = Pki::generate();
    for (host, last_year, trusted) in [
        ("127.0.0.1", 4000, true),
        ("other.test", 4000, false),
        ("127.0.0.1", 2001, false),
    ] {
        let identity = pki.self_signed("server", host, last_year);
        let upstream = Upstream::start_tls(pki.server(&identity, false)).await;
        let [_, url] = publish_both(&upstream);
        let outcome = HelmTools::start(&["-tls-ca", text(&identity.cert_file)])
            .await
            .call("get_chart_values", app(&url))
            .await;
        assert_eq!(
            outcome.is_ok(),
            trusted,
            "{host} until {last_year}: {outcome:?}"
        );
    }
}

#[tokio::test]
async fn a_client_certificate_opens_a_mutual_tls_server() {
    let pki = Pki::generate();
    let (identity, client) = (pki.issue("server"), pki.issue("client"));
    let upstream = Upstream::start_tls(pki.server(&identity, true)).await;
    let (ca, cert) = (text(&pki.ca_file), text(&client.cert_file));
    let without = HelmTools::start(&["-tls-ca", ca]).await;
    let with = HelmTools::start(&[
        "-tls-ca",
        ca,
        "-tls-cert",
        cert,
        "-tls-key",
        text(&client.key_file),
    ])
    .await;
    for url in publish_both(&upstream) {
        assert_has!(
            without.error("get_chart_values", app(&url)).await,
            "give -tls-cert and -tls-key"
        );
        assert!(upstream.take_received().is_empty());
        assert_eq!(
            with.text("get_chart_values", app(&url)).await,
            "id: app-1.0.0\n"
        );
        assert!(!upstream.take_received().is_empty());
    }
    let wrong_key = run(
        &["-tls-cert", cert, "-tls-key", text(&identity.key_file)],
        &[],
    )
    .await;
    assert_has!(wrong_key.unwrap_err(), "cannot be used with -tls-cert");
}

#[tokio::test]
async fn no_password_goes_to_a_plain_http_realm_or_redirect() {
    let (pki, plain, files) = (Pki::generate(), Upstream::start().await, Files::new());
    let upstream = Upstream::start_tls(pki.server(&pki.issue("server"), false)).await;
    let [registry, _] = publish_both(&upstream);
    publish_both(&plain);
    let flags = login_flags(&files, &upstream.address.to_string());
    let server =
        HelmTools::start(&[&strs(&flags)[..], &["-tls-ca", text(&pki.ca_file)]].concat()).await;

    upstream.serve(
        "/index.yaml",
        Reply::redirect(&format!("{}/index.yaml", plain.url)),
    );
    server.text("list_chart_versions", app(&upstream.url)).await;
    assert!(
        upstream.take_received()[0]
            .header("authorization")
            .is_some()
    );
    plain.serve("/token", Reply::ok(r#"{"token": "public"}"#));
    require_token(&upstream, &plain.url, "private");
    assert_has!(
        server.error("list_chart_versions", app(&registry)).await,
        "is not HTTPS"
    );
    let received = plain.take_received();
    assert!(
        received.len() > 1
            && received
                .iter()
                .all(|request| request.header("authorization").is_none()),
        "{received:?}"
    );
}
