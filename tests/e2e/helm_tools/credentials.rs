//! Which server receives which credentials.

use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use serde_json::json;
use workspace_tests::repository::{Reply, TestChart, Upstream, digest, index};

use super::{Files, HelmTools, app, at, require_token, run, versions};

pub(super) fn basic(pair: &str) -> String {
    format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(pair))
}

pub(super) fn login_flags(files: &Files, hosts: &str) -> [String; 3] {
    let password = files.write("password", "hunter2\n");
    [
        "-username=user".into(),
        format!("-password-file={password}"),
        format!("-credential-hosts={hosts}"),
    ]
}

pub(super) fn strs(flags: &[String]) -> Vec<&str> {
    flags.iter().map(String::as_str).collect()
}

/// Installs `docker-credential-test`, which runs `script`, and returns a PATH that finds it.
pub(super) fn install_helper(files: &Files, script: &str) -> String {
    let path = files.write(
        "docker-credential-test",
        &format!("#!/bin/sh\ncat >\"$0.asked\"\n{script}\n"),
    );
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).expect("our own file");
    format!("{}:/usr/bin:/bin", files.dir())
}

pub(super) fn require_basic(upstream: &Upstream, pair: &str) {
    let expected = basic(pair);
    upstream.intercept(
        move |request, usual| match request.header("authorization") {
            Some(header) if header == expected => usual,
            _ => Reply::status(401, "").header("www-authenticate", "Basic realm=\"test\""),
        },
    );
}

pub(super) fn authorizations(upstream: &Upstream) -> Vec<String> {
    upstream
        .take_received()
        .iter()
        .map(|request| request.header("authorization").unwrap_or_default().into())
        .collect()
}

#[tokio::test]
async fn the_password_goes_to_a_listed_origin_and_to_no_other() {
    let (listed, other, files) = (
        Upstream::start().await,
        Upstream::start().await,
        Files::new(),
    );
    for upstream in [&listed, &other] {
        upstream.publish("", &versions(&["1.0.0"]));
        require_basic(upstream, "user:hunter2");
    }
    // A bare entry means HTTPS.
    let server = HelmTools::start(&strs(&login_flags(
        &files,
        &format!("{},{}", listed.url, other.address),
    )))
    .await;
    server.text("get_chart_values", app(&listed.url)).await;
    assert_eq!(
        authorizations(&listed),
        [basic("user:hunter2"), basic("user:hunter2")]
    );
    let error = server.error("get_chart_values", app(&other.url)).await;
    assert_has!(
        error,
        &format!("-credential-hosts does not list {}", other.url)
    );
    assert_eq!(authorizations(&other), [""]);
}

#[tokio::test]
async fn another_origin_gets_credentials_only_with_pass_credentials_all() {
    let (home, elsewhere, files) = (
        Upstream::start().await,
        Upstream::start().await,
        Files::new(),
    );
    let chart = TestChart::new("app", "1.0.0");
    let archive = format!("{}/a.tgz", elsewhere.url);
    elsewhere.serve("/a.tgz", Reply::ok(chart.archive()));
    home.serve(
        "/linked/index.yaml",
        Reply::ok(index([chart.entry(&archive)])),
    );
    home.publish("/moved", &[chart]);
    home.serve("/moved/app-1.0.0.tgz", Reply::redirect(&archive));
    let flags = login_flags(&files, &home.url);
    for (extra, expected) in [
        (&[][..], String::new()),
        (&["-pass-credentials-all"], basic("user:hunter2")),
    ] {
        let server = HelmTools::start(&[&strs(&flags), extra].concat()).await;
        for url in [
            home.url.clone(),
            format!("http://user:hunter2@{}", home.address),
        ] {
            for path in ["/linked", "/moved"] {
                server
                    .text("get_chart_values", app(&format!("{url}{path}")))
                    .await;
                assert_eq!(authorizations(&elsewhere), [expected.as_str()]);
            }
        }
    }
}

#[tokio::test]
async fn what_credentials_in_a_url_fetched_is_not_served_without_them() {
    let upstream = Upstream::start().await;
    let chart = TestChart::new("app", "1.0.0");
    let urls = [
        upstream.publish("", std::slice::from_ref(&chart)),
        upstream.push("app", &chart),
    ];
    require_basic(&upstream, "user:p@ss");
    let server = HelmTools::start(&["-registry-plain-http"]).await;
    for url in urls {
        server
            .text(
                "get_chart_values",
                app(&url.replace("://", "://user:p%40ss@")),
            )
            .await;
        assert_has!(
            server.error("get_chart_values", app(&url)).await,
            "unauthorized"
        );
        let error = server
            .error(
                "get_chart_values",
                app(&url.replace("://", "://user:hunter2@")),
            )
            .await;
        assert!(
            error.contains("the credentials in the URL were refused") && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_registrys_login_is_looked_up_in_order() {
    let (registry, files) = (Upstream::start().await, Files::new());
    let (url, host) = (
        registry.push("app", &TestChart::new("app", "1.0.0")),
        registry.address.to_string(),
    );
    let auths = |password: &str| json!({&host: {"username": "user", "password": password}});
    files.write(
        "config.json",
        &json!({"auths": auths("implicit")}).to_string(),
    );
    let path = install_helper(&files, r#"echo '{"Username": "user", "Secret": "helper"}'"#);
    let fixed = login_flags(&files, &registry.url);
    for (config, with_username, expected) in [
        (None, false, "implicit"),
        (None, true, "hunter2"),
        (Some(json!({"auths": {}})), true, "hunter2"),
        (Some(json!({"auths": auths("file")})), true, "file"),
        (
            Some(json!({"auths": auths("file"), "credsStore": "test"})),
            true,
            "helper",
        ),
        (
            Some(json!({"credsStore": "absent", "credHelpers": {&host: "test"}})),
            false,
            "helper",
        ),
        (Some(json!({"credsStore": "absent"})), true, "hunter2"),
    ] {
        require_basic(&registry, &format!("user:{expected}"));
        let mut flags = vec!["-registry-plain-http".to_owned()];
        flags.extend(config.map(|config| {
            format!(
                "-registry-credentials={}",
                files.write("named.json", &config.to_string())
            )
        }));
        flags.extend(fixed.iter().filter(|_| with_username).cloned());
        let server = HelmTools::with_env(
            &strs(&flags),
            &[("DOCKER_CONFIG", files.dir()), ("PATH", &path)],
        )
        .await;
        server.text("get_chart_values", at(&url, "1.0.0")).await;
        let sent = basic(&format!("user:{expected}"));
        assert_eq!(authorizations(&registry), ["", &sent, &sent]);
    }
    assert_eq!(files.read("docker-credential-test.asked"), host);
}

#[tokio::test]
async fn a_failing_helper_blocks_no_anonymous_pull_and_is_named_in_a_refusal() {
    let (registry, realm, files) = (
        Upstream::start().await,
        Upstream::start().await,
        Files::new(),
    );
    let url = registry.push("app", &TestChart::new("app", "1.0.0"));
    realm.serve("/token", Reply::ok(r#"{"token": "public"}"#));
    let path = install_helper(&files, "echo hunter2; exit 3");
    for helper in ["test", "absent"] {
        let config = files.write("named.json", &json!({"credsStore": helper}).to_string());
        let server = HelmTools::with_env(
            &[
                "-registry-plain-http",
                "-repo-index-max-age=0",
                "-registry-credentials",
                &config,
            ],
            &[("PATH", &path)],
        )
        .await;
        server.logged("relies on credential helpers").await;
        require_token(&registry, &realm.url, "public");
        server.text("get_chart_values", app(&url)).await;
        require_token(&registry, &realm.url, "private");
        let error = server.error("get_chart_values", app(&url)).await;
        for named in [
            &format!("docker-credential-{helper} failed"),
            "-registry-credentials has no usable login",
            "-username is not set",
        ] {
            assert_has!(error, named);
        }
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn the_realm_gets_the_login_the_registry_the_token_and_a_redirect_neither() {
    let (registry, realm, storage, files) = (
        Upstream::start().await,
        Upstream::start().await,
        Upstream::start().await,
        Files::new(),
    );
    let chart = TestChart::new("app", "1.0.0");
    let url = registry.push("app", &chart);
    storage.serve("/blob", Reply::ok(chart.archive()));
    registry.serve(
        &format!("/v2/app/blobs/{}", digest(&chart.archive())),
        Reply::redirect(&format!("{}/blob", storage.url)),
    );
    realm.serve("/token", Reply::ok(r#"{"token": "granted"}"#));
    require_token(&registry, &realm.url, "granted");
    let flags = login_flags(&files, &registry.url);
    let server = HelmTools::start(
        &[
            &strs(&flags)[..],
            &["-registry-plain-http", "-pass-credentials-all"],
        ]
        .concat(),
    )
    .await;
    server.text("get_chart_values", at(&url, "1.0.0")).await;
    assert_eq!(authorizations(&realm), [basic("user:hunter2")]);
    assert_eq!(
        authorizations(&registry),
        ["", "Bearer granted", "Bearer granted"]
    );
    assert_eq!(authorizations(&storage), [""]);

    // A registry that is not listed cannot have the password sent by naming a listed host as its realm.
    let stranger = Upstream::start().await;
    require_token(&stranger, &registry.url, "any");
    server
        .error("get_chart_values", at(&stranger.oci("charts"), "1.0.0"))
        .await;
    assert_eq!(authorizations(&registry), [""]);
}

#[tokio::test]
async fn an_identity_token_is_exchanged_and_a_stale_one_blocks_no_public_chart() {
    let (registry, realm, files) = (
        Upstream::start().await,
        Upstream::start().await,
        Files::new(),
    );
    let url = registry.push("app", &TestChart::new("app", "1.0.0"));
    let config = json!({"auths": {registry.address.to_string(): {"identitytoken": "re fresh"}}});
    let server = HelmTools::start(&[
        "-registry-plain-http",
        "-registry-credentials",
        &files.write("c.json", &config.to_string()),
    ])
    .await;
    realm.serve("/token", Reply::ok(r#"{"access_token": "granted"}"#));
    require_token(&registry, &realm.url, "granted");
    server.text("get_chart_values", app(&url)).await;
    let exchange = &realm.take_received()[0];
    assert_eq!(
        (&*exchange.method, exchange.header("authorization")),
        ("POST", None)
    );
    assert_eq!(
        exchange.body,
        "grant_type=refresh_token&refresh_token=re+fresh&client_id=helm-tools&scope=repository%3Aapp%3Apull&service=registry"
    );

    realm.intercept(|request, _| {
        if request.method == "POST" {
            Reply::status(401, "")
        } else {
            Reply::ok(r#"{"token": "public"}"#)
        }
    });
    require_token(&registry, &realm.url, "public");
    server.text("get_chart_values", app(&url)).await;
}

#[tokio::test]
async fn incomplete_settings_fail_at_start_with_what_to_add() {
    let files = Files::new();
    let [user, password, hosts] = login_flags(&files, "charts.test");
    let (absent, empty) = (
        format!("{}/absent", files.dir()),
        files.write("empty", "\n"),
    );
    let yaml = files.write("config.yaml", "auths: {}");
    for (flags, expected) in [
        (vec![&*user, &password], "add -credential-hosts=HOST[:PORT]"),
        (
            vec![&user, &hosts],
            "-username and -password-file go together",
        ),
        (vec![&password], "-username and -password-file go together"),
        (
            vec![&user, &hosts, "-password-file", &absent],
            "-password-file /",
        ),
        (
            vec![&user, &hosts, "-password-file", &empty],
            "the file is empty",
        ),
        (
            vec![&user, &password, "-credential-hosts=*.test"],
            "no path, user or wildcard",
        ),
        (
            vec!["-registry-credentials", &absent],
            "-registry-credentials /",
        ),
        (
            vec!["-registry-credentials", &yaml],
            "not a Docker config.json",
        ),
        (
            vec!["-tls-cert", &empty],
            "-tls-cert and -tls-key go together",
        ),
        (vec!["-tls-ca", &empty], "expected certificates in PEM"),
        (vec!["-local-charts", &absent], "-local-charts /"),
    ] {
        assert_has!(run(&flags, &[]).await.unwrap_err(), expected);
    }
}
