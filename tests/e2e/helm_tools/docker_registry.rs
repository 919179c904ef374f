//! Private charts in a real registry.

use serde_json::{Value, json};
use workspace_tests::repository::{DockerRegistry, Pki, Reply, TestChart, TokenSigner, Upstream};

use super::credentials::{basic, install_helper, login_flags, strs};
use super::{Files, HelmTools, only};

const PLAIN: &str = "-registry-plain-http";

/// A registry that holds `public/app` and `private/app`, behind `auth`.
async fn registry(files: &Files, auth: Value) -> DockerRegistry {
    let open = DockerRegistry::start(files.0.path(), Value::Null).await;
    let chart = TestChart::new("app", "1.2.3+b7");
    for repository in ["public/app", "private/app"] {
        open.push(repository, &chart.version, chart.config(), chart.archive())
            .await;
    }
    DockerRegistry::start(files.0.path(), auth).await
}

async fn values(
    server: &HelmTools,
    registry: &DockerRegistry,
    repository: &str,
) -> Result<String, String> {
    server
        .call(
            "get_chart_values",
            only(&format!("oci://{}/{repository}", registry.address)),
        )
        .await
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn htpasswd_takes_each_kind_of_login() {
    let files = Files::new();
    let users = files.write(
        "htpasswd",
        &format!("user:{}\n", bcrypt::hash("hunter2", 4).unwrap()),
    );
    let registry = registry(
        &files,
        json!({"htpasswd": {"realm": "test", "path": users}}),
    )
    .await;
    let config = |name, config: Value| {
        format!(
            "-registry-credentials={}",
            files.write(name, &config.to_string())
        )
    };
    let stored =
        |pair| json!({"auths": {&registry.address: {"auth": &basic(pair)["Basic ".len()..]}}});
    let path = install_helper(
        &files,
        r#"echo '{"Username": "user", "Secret": "hunter2"}'"#,
    );
    for (flags, refusal) in [
        (
            login_flags(&files, &format!("http://{}", registry.address)).to_vec(),
            None,
        ),
        (vec![config("auths.json", stored("user:hunter2"))], None),
        (
            vec![config(
                "helper.json",
                json!({"credHelpers": {&registry.address: "test"}}),
            )],
            None,
        ),
        (
            vec![config("wrong.json", stored("user:wrong"))],
            Some("from -registry-credentials was refused"),
        ),
        (Vec::new(), Some("-username is not set")),
    ] {
        let server =
            HelmTools::with_env(&[&strs(&flags)[..], &[PLAIN]].concat(), &[("PATH", &path)]).await;
        let outcome = values(&server, &registry, "private/app").await;
        match refusal {
            None => assert_eq!(outcome.unwrap(), "id: app-1.2.3+b7\n"),
            Some(reason) => assert_has!(outcome.unwrap_err(), reason),
        }
    }
    assert_eq!(files.read("docker-credential-test.asked"), registry.address);
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn token_authentication_serves_anonymous_and_known_users() {
    let (files, pki, realm) = (Files::new(), Pki::generate(), Upstream::start().await);
    let signer = TokenSigner(pki.self_signed("tokens", "tokens.test", 4000));
    let registry = registry(&files, signer.auth_section(&format!("{}/token", realm.url))).await;
    realm.intercept(move |request, _| {
        let known = request.header("authorization") == Some(&basic("user:hunter2"));
        let token = signer.token(if known {
            &["public/app", "private/app"]
        } else {
            &["public/app"]
        });
        Reply::ok(json!({"token": token}).to_string())
    });

    let anonymous = HelmTools::start(&[PLAIN]).await;
    assert_eq!(
        values(&anonymous, &registry, "public/app").await.unwrap(),
        "id: app-1.2.3+b7\n"
    );
    assert_eq!(
        realm.take_targets(),
        ["/token?scope=repository%3Apublic%2Fapp%3Apull&service=registry"]
    );
    assert_has!(
        values(&anonymous, &registry, "private/app")
            .await
            .unwrap_err(),
        "unauthorized"
    );
    assert_eq!(realm.take_received()[0].header("authorization"), None);

    let flags = login_flags(&files, &format!("http://{}", registry.address));
    let known = HelmTools::start(&[&strs(&flags)[..], &[PLAIN]].concat()).await;
    assert_eq!(
        values(&known, &registry, "private/app").await.unwrap(),
        "id: app-1.2.3+b7\n"
    );
    assert_eq!(
        realm.take_received()[0].header("authorization"),
        Some(basic("user:hunter2").as_str())
    );
}
