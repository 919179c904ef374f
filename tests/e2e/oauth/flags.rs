use mcp_runtime::Era;
use reqwest::Method;
use serde_json::json;
use workspace_tests::oauth::{PUBLIC_URL, Provider};
use workspace_tests::otlp::Collector;
use workspace_tests::process::{command, run};
use workspace_tests::repository::{Pki, Upstream};
use workspace_tests::wire::{HttpServer, call, send};

use super::answer;

fn flags(provider: &Provider) -> [&str; 4] {
    ["-oauth-issuer", &provider.issuer, "-public-url", PUBLIC_URL]
}

fn echo(server: &HttpServer) -> reqwest::RequestBuilder {
    server.post(&call(Era::Modern, 1, "echo", json!({"text": "hello"})))
}

#[tokio::test]
async fn a_token_file_works_beside_oauth_and_no_token_is_logged_or_exported() {
    let provider = Provider::start().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "robot-secret scopes=a,b\n").unwrap();
    let collector = Collector::start().await;
    let mut fixture = command("fixture");
    collector
        .attach(&mut fixture, "http")
        .args(flags(&provider))
        .args(["-oauth-scopes=a,b", "-logLevel=debug"]);
    let mut server = HttpServer::start(fixture.arg("-auth-token-file").arg(file.path())).await;

    let tokens = [
        (provider.token(json!({"scope": "a b"})), 200),
        (provider.token(json!({"scope": "a"})), 403),
        (provider.token(json!({"scope": "a b", "aud": "other"})), 401),
        ("robot-secret".into(), 200),
        ("wrong-secret".into(), 401),
    ];
    for (token, status) in &tokens {
        // A proxy in front passes the public name on.
        let answer = answer(echo(&server).header("host", "mcp.example.com"), Some(token)).await;
        assert_eq!(answer.status, *status, "{answer:?}");
        assert_eq!(
            answer.challenge.contains("resource_metadata"),
            *status != 200
        );
    }
    let metadata = server.plain(Method::GET, "/.well-known/oauth-protected-resource");
    assert_eq!(send(metadata).await.status(), 200);
    server.process.stop().await;
    let log = server.process.log();
    assert!(log.contains("another audience"), "{log}");
    let exported = collector.received();
    assert_eq!(exported.spans_named("POST /mcp").len(), tokens.len());
    assert_eq!(exported.spans_named("tool.echo").len(), tokens.len());
    let recorded = format!("{log}{exported:?}");
    for part in tokens.iter().flat_map(|(token, _)| token.split('.')) {
        assert!(!recorded.contains(part), "{part} is in {recorded}");
    }
}

#[tokio::test]
async fn the_sse_mode_needs_a_token_too() {
    let provider = Provider::start().await;
    let server =
        HttpServer::start(command("fixture").arg("-mode=sse").args(flags(&provider))).await;
    for (method, path) in [(Method::GET, "/sse"), (Method::POST, "/message")] {
        let refused = answer(server.plain(method, path), None).await;
        assert!(
            refused.status == 401 && refused.challenge.contains("resource_metadata"),
            "{refused:?}"
        );
    }
    let stream = server
        .plain(Method::GET, "/sse")
        .bearer_auth(provider.token(json!({})));
    assert_eq!(send(stream).await.status(), 200);
}

#[tokio::test]
async fn a_private_ca_must_be_named() {
    let pki = Pki::generate();
    let upstream = Upstream::start_tls(pki.server(&pki.issue("provider"), false)).await;
    let provider = Provider::at(upstream, "", "/.well-known/openid-configuration");
    let token = provider.token(json!({}));

    let server = HttpServer::start(command("fixture").args(flags(&provider))).await;
    assert_eq!(answer(echo(&server), Some(&token)).await.status, 503);
    server.process.wait_for_log("certificate").await;

    let mut fixture = command("fixture");
    fixture
        .args(flags(&provider))
        .arg("-oauth-ca-file")
        .arg(&pki.ca_file);
    let server = HttpServer::start(&mut fixture).await;
    assert_eq!(answer(echo(&server), Some(&token)).await.text, "hello");
}

#[tokio::test]
async fn bad_settings_stop_the_start() {
    let issuer = "-oauth-issuer=http://127.0.0.1:1";
    let public = "-public-url=https://mcp.example.com";
    for (flags, problem) in [
        (
            &["-oauth-issuer=http://login.example.com", public][..],
            "must be HTTPS",
        ),
        (
            &["-oauth-issuer=login.example.com", public],
            "write https://HOST/PATH",
        ),
        (&[issuer], "needs -public-url"),
        (&[public], "add -oauth-issuer"),
        (&["-oauth-scopes=a"], "oauth-issuer"),
        (
            &[issuer, "-public-url=https://mcp.example.com#a"],
            "no user, query or fragment",
        ),
        (&[issuer, public, "-oauth-scopes=a\"b"], "is not a scope"),
        (
            &[issuer, public, "-oauth-ca-file=Cargo.toml"],
            "holds no PEM certificate",
        ),
    ] {
        let mut fixture = command("fixture");
        fixture.current_dir(env!("CARGO_MANIFEST_DIR"));
        let done = run(fixture
            .args(["-mode=http", "-httpListenAddr=127.0.0.1:0"])
            .args(flags))
        .await;
        assert!(
            done.code != Some(0) && done.stderr.contains(problem),
            "{flags:?}: {}",
            done.stderr
        );
    }
}

#[tokio::test]
async fn oauth_lets_a_shared_helm_tools_use_its_credentials() {
    let provider = Provider::start().await;
    let password = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&password, "secret").unwrap();
    let mut helm = command("helm-tools");
    helm.args([
        "-username=ci",
        "-credential-hosts=charts.example.com",
        "-password-file",
    ])
    .arg(password.path());
    let server = HttpServer::start(helm.args(flags(&provider))).await;
    let list = || {
        server.post(&workspace_tests::wire::request(
            Era::Modern,
            1,
            "tools/list",
            json!({}),
        ))
    };
    assert_eq!(answer(list(), None).await.status, 401);
    assert_eq!(
        answer(list(), Some(&provider.token(json!({}))))
            .await
            .status,
        200
    );
}
