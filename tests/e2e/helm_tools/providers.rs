//! Imitations of what real registries, object stores and proxies do.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use workspace_tests::repository::{Delivery, Reply, TestChart, Upstream, index};

use super::credentials::{login_flags, strs};
use super::oci_repository::{image, push_all, start, start_checking};
use super::{Files, HelmTools, app, at, only, require_token, versions};

const VALUES: &str = "get_chart_values";

/// Docker Hub counts each GET of a manifest as a pull, and no HEAD.
fn take_pulls(registry: &Upstream) -> usize {
    let requests = registry.take_received().into_iter();
    requests
        .filter(|request| request.method == "GET" && request.path().contains("/manifests/"))
        .count()
}

fn too_many_requests() -> Reply {
    Reply::status(
        429,
        r#"{"errors": [{"code": "TOOMANYREQUESTS", "message": "Rate exceeded"}]}"#,
    )
}

#[tokio::test]
async fn a_cached_chart_costs_no_pull_and_a_moved_tag_is_seen() {
    let (registry, server) = start_checking().await;
    let realm = Upstream::start().await;
    realm.serve(
        "/token",
        Reply::ok(r#"{"token": "anonymous", "expires_in": 300}"#),
    );
    require_token(&registry, &realm.url, "anonymous");
    let url = push_all(&registry, "app", &["0.9.0", "1.0.0", "2.0.0-rc.1"]);
    for arguments in [app(&url), at(&url, "1.0.0"), at(&url, "^1")]
        .iter()
        .cycle()
        .take(10)
    {
        assert_eq!(
            server.text(VALUES, arguments.clone()).await,
            "id: app-1.0.0\n"
        );
    }
    assert_eq!((take_pulls(&registry), realm.take_received().len()), (1, 1));
    for pulls in [2, 0] {
        server
            .json("list_chart_versions", with!(app(&url), "details": true))
            .await;
        assert_eq!(take_pulls(&registry), pulls);
    }
    registry.push(
        "app",
        &TestChart::new("app", "1.0.0").file("values.yaml", "moved: true\n"),
    );
    assert_eq!(server.text(VALUES, app(&url)).await, "moved: true\n");
}

#[tokio::test]
async fn a_burst_of_questions_shares_one_check_and_a_new_version_is_still_found() {
    let (registry, server) = start().await;
    let url = push_all(&registry, "app", &["1.0.0"]);
    let started = Instant::now();
    for tool in [
        "get_latest_version_of_chart",
        VALUES,
        "get_chart_dependencies",
        "get_chart_images",
    ] {
        server.text(tool, app(&url)).await;
    }
    // The tags, the manifest and the archive; and two checks for each time that they expired.
    let allowed = 3 + 2 * (started.elapsed().as_secs() / 10);
    assert!(registry.take_received().len() as u64 <= allowed);

    for (version, wanted) in [("2.0.0", "^2"), ("3.0.0", "3.0.0"), ("v4.0.0", "4.0.0")] {
        push_all(&registry, "app", &[version]);
        let values = server.text(VALUES, at(&url, wanted)).await;
        assert_eq!(values, format!("id: app-{version}\n"));
    }
    registry.take_received();
    assert_has!(server.error(VALUES, at(&url, "^5")).await, "no version");
    assert_eq!(registry.take_targets(), ["/v2/app/tags/list"]);
}

#[tokio::test]
async fn a_registry_that_says_nothing_useful_to_a_head_gets_a_get() {
    let (registry, server) = start_checking().await;
    let url = push_all(&registry, "app", &["1.0.0"]);
    server.text(VALUES, app(&url)).await;
    for status in [200, 404, 405] {
        registry.intercept(move |request, usual| {
            if request.method == "HEAD" {
                Reply::status(status, "")
            } else {
                usual
            }
        });
        let values = format!("status: {status}\n");
        registry.push(
            "app",
            &TestChart::new("app", "1.0.0").file("values.yaml", values.clone()),
        );
        assert_eq!(server.text(VALUES, at(&url, "1.0.0")).await, values);
    }
}

#[tokio::test]
async fn the_tags_and_the_latest_tag_are_checked_in_one_round_trip() {
    let (registry, server) = start_checking().await;
    let url = push_all(&registry, "app", &["1.0.0"]);
    server.text(VALUES, app(&url)).await;
    registry.take_received();
    registry.intercept(|_, usual| usual.delivery(Delivery::Stall));
    let both_asked = async {
        let mut asked = Vec::new();
        while asked.len() < 2 {
            registry.requested().await;
            asked.extend(
                registry
                    .take_received()
                    .into_iter()
                    .map(|request| request.method),
            );
        }
        asked.sort();
        assert_eq!(asked, ["GET", "HEAD"]);
    };
    tokio::select! {
        outcome = server.call(VALUES, app(&url)) => panic!("{outcome:?}"),
        () = both_asked => {}
    }
}

#[tokio::test]
async fn a_cached_chart_outlasts_a_429_and_an_outage_with_a_note() {
    let (registry, server) = start_checking().await;
    let url = push_all(&registry, "app", &["1.0.0"]);
    let manifest = TestChart::new("app", "1.0.0").manifest().to_string();
    let pinned = format!(
        "{url}@{}",
        workspace_tests::repository::digest(manifest.as_bytes())
    );
    server.text(VALUES, app(&url)).await;
    registry.intercept(|_, _| too_many_requests().header("retry-after", "21600"));
    let values = server.text(VALUES, at(&url, "1.0.0")).await;
    assert!(
        values.starts_with("# Note: ") && values.ends_with("\nid: app-1.0.0\n"),
        "{values}"
    );
    assert_has!(values, "HTTP 429");

    drop(registry);
    let answer = server.json("get_chart_dependencies", app(&url)).await;
    assert_has!(
        answer["notes"][0].as_str().unwrap(),
        "could not be checked, so this is the cached answer from"
    );
    let latest = server.text("get_latest_version_of_chart", app(&url)).await;
    assert!(latest.starts_with("1.0.0\n# Note: "), "{latest}");
    assert_eq!(server.text(VALUES, only(&pinned)).await, "id: app-1.0.0\n");
}

#[tokio::test]
async fn at_one_pull_a_second_details_are_paced_and_come_in_shorter_pages() {
    let (registry, server) = start().await;
    let numbers = Vec::from_iter((0..20).map(|minor| format!("1.{minor}.0")));
    let url = push_all(&registry, "app", &strs(&numbers));
    // ECR Public's quota for anonymous pulls. Its 429 has no Retry-After.
    let mut last: Option<Instant> = None;
    registry.intercept(move |request, usual| {
        if request.path().contains("/manifests/") {
            if last.is_some_and(|last| last.elapsed() < Duration::from_secs(1)) {
                return too_many_requests();
            }
            last = Some(Instant::now());
        }
        usual
    });
    let page = server
        .json("list_chart_versions", with!(app(&url), "details": true))
        .await;
    let described = page["versions"].as_array().unwrap();
    assert!(
        described.len() >= 2
            && described
                .iter()
                .all(|version| version["created"].is_string()),
        "{page}"
    );
    assert_eq!(page["nextOffset"], described.len());
    assert!(take_pulls(&registry) <= described.len() + 8);
}

#[tokio::test]
async fn a_login_that_only_the_registry_refuses_is_followed_by_an_anonymous_try() {
    let (registry, realm, files) = (
        Upstream::start().await,
        Upstream::start().await,
        Files::new(),
    );
    let url = push_all(&registry, "app", &["1.0.0"]);
    realm.intercept(|request, _| {
        Reply::ok(
            json!({"token": request.header("authorization").map_or("anonymous", |_| "stale")})
                .to_string(),
        )
    });
    let challenge = format!(r#"Bearer realm="{}/token""#, realm.url);
    registry.intercept(
        move |request, usual| match request.header("authorization") {
            Some("Bearer anonymous") => usual,
            Some(_) => Reply::status(403, ""),
            None => Reply::status(401, "").header("www-authenticate", &challenge),
        },
    );
    let flags = login_flags(&files, &registry.url);
    let server = HelmTools::start(&[&strs(&flags)[..], &["-registry-plain-http"]].concat()).await;
    for _ in 0..2 {
        assert_eq!(server.text(VALUES, app(&url)).await, "id: app-1.0.0\n");
    }
    assert_eq!(realm.take_received().len(), 2);
}

#[tokio::test]
async fn what_is_newer_than_the_cached_index_is_found_by_one_revalidation() {
    let (upstream, server) = start().await;
    let url = upstream.publish("", &versions(&["1.0.0"]));
    assert_has!(server.error(VALUES, at(&url, "1.1.0")).await, "no version");
    assert_eq!(upstream.take_targets(), ["/index.yaml"]);
    upstream.publish("", &versions(&["1.0.0", "1.1.0"]));
    assert_eq!(
        server.text(VALUES, at(&url, "1.1.0")).await,
        "id: app-1.1.0\n"
    );
    assert_eq!(upstream.take_targets(), ["/index.yaml", "/app-1.1.0.tgz"]);
    upstream.publish("", &[TestChart::new("new", "1.0.0")]);
    assert_eq!(
        server
            .text(
                "list_chart_versions",
                with!(only(&url), "chart_name": "new")
            )
            .await,
        "1.0.0"
    );
    drop(upstream);
    assert_has!(
        server.error(VALUES, app(&url)).await,
        "could not be checked"
    );
}

#[tokio::test]
async fn a_refusal_that_may_mean_a_wrong_path_names_both_causes() {
    let (upstream, server) = start().await;
    upstream.intercept(|request, _| match request.path() {
        "/token" => Reply::ok(r#"{"token": "anonymous"}"#),
        "/wrong/index.yaml" => Reply::status(403, "<Error><Code>AccessDenied</Code></Error>"),
        _ => {
            let challenge = format!(
                r#"Bearer realm="http://{}/token""#,
                request.header("host").unwrap()
            );
            Reply::status(401, "").header("www-authenticate", &challenge)
        }
    });
    for (arguments, cause) in [
        (app(&format!("{}/wrong", upstream.url)), "S3"),
        (
            only(&upstream.oci("charts")),
            "is a folder, give chart_name",
        ),
    ] {
        let error = server.error(VALUES, arguments).await;
        for part in ["-username is not set", "the path is wrong", cause] {
            assert_has!(error, part);
        }
    }
}

#[tokio::test]
async fn images_with_higher_tags_do_not_hide_a_chart() {
    let (registry, server) = start_checking().await;
    let url = push_all(&registry, "app", &["0.6.0", "0.6.1"]);
    for tag in ["0.6.2", "1.0.0"] {
        registry.tag("app", tag, &image());
    }
    assert_eq!(
        server.text("list_chart_versions", app(&url)).await,
        "0.6.1, 0.6.0"
    );
    assert_eq!(server.text(VALUES, app(&url)).await, "id: app-0.6.1\n");
    for minor in 1..30 {
        registry.tag("app", &format!("1.{minor}.0"), &image());
    }
    assert_eq!(
        server.text(VALUES, at(&url, "^0.6")).await,
        "id: app-0.6.1\n"
    );
    assert_has!(server.error(VALUES, app(&url)).await, "give chart_version");
    assert_has!(
        server.error(VALUES, at(&url, "1.0.0")).await,
        "is not a chart"
    );
}

#[tokio::test]
async fn a_release_asset_is_asked_for_as_helm_asks() {
    let (github, server) = start().await;
    let chart = TestChart::new("app", "1.0.0");
    github.serve(
        "/index.yaml",
        Reply::ok(index([chart.entry("/repos/o/r/releases/assets/1")])),
    );
    github.intercept(move |request, usual| match request.header("accept") {
        _ if request.path() == "/index.yaml" => usual,
        Some("application/gzip,application/octet-stream") => Reply::ok(chart.archive()),
        _ => Reply::ok(r#"{"id": 1}"#),
    });
    assert_eq!(
        server.text(VALUES, app(&github.url)).await,
        "id: app-1.0.0\n"
    );
}

#[tokio::test]
async fn a_408_and_a_522_are_retried_and_a_login_page_is_not_kept() {
    let (upstream, server) = start().await;
    let url = upstream.publish("", &versions(&["1.0.0"]));
    let mut faults = [
        Some(Reply::status(408, "")),
        Some(Reply::status(522, "")),
        None,
        Some(Reply::ok("<html>")),
    ]
    .into_iter();
    upstream.intercept(move |_, usual| faults.next().flatten().unwrap_or(usual));
    assert_has!(server.error(VALUES, app(&url)).await, "not a gzip archive");
    assert_eq!(server.text(VALUES, app(&url)).await, "id: app-1.0.0\n");
}

#[tokio::test]
async fn of_two_builds_of_a_version_the_first_in_the_index_is_the_latest() {
    let (upstream, server) = start().await;
    let url = upstream.publish("", &versions(&["1.0.0+2", "1.0.0+1"]));
    for version in ["", "1.0.0"] {
        assert_eq!(
            server.text(VALUES, at(&url, version)).await,
            "id: app-1.0.0+2\n"
        );
    }
}

#[tokio::test]
async fn a_release_between_two_pages_cuts_no_version_in_two() {
    let upstream = Upstream::start().await;
    let mut numbers = Vec::from_iter((0..80).map(|minor| format!("1.{minor}.0")));
    let url = upstream.publish("", &versions(&strs(&numbers)));
    let server = HelmTools::start(&["-repo-index-max-age=0", "-max-result-bytes=400"]).await;
    let first = server.text("list_chart_versions", app(&url)).await;
    let offset: usize = first
        .split("offset=")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    numbers.push("10.100.0".into());
    upstream.publish("", &versions(&strs(&numbers)));
    let second = server
        .text("list_chart_versions", with!(app(&url), "offset": offset))
        .await;
    assert!(
        second.starts_with(&format!("1.{}.0, ", 80 - offset)),
        "{second}"
    );
}

#[tokio::test]
async fn no_proxy_may_name_a_port() {
    let proxy = Upstream::start().await;
    // Not a loopback literal, so it is proxied; yet a direct request still ends at this same server.
    let host = format!("0.0.0.0:{}", proxy.address.port());
    let url = format!("http://{host}");
    for prefix in ["", &url] {
        proxy.publish(prefix, &versions(&["1.0.0"]));
    }
    for (no_proxy, prefix) in [(host.as_str(), ""), ("0.0.0.0:1", &url)] {
        let server =
            HelmTools::with_env(&[], &[("HTTP_PROXY", &proxy.url), ("no_proxy", no_proxy)]).await;
        server.text("list_chart_versions", app(&url)).await;
        assert_eq!(proxy.take_targets(), [format!("{prefix}/index.yaml")]);
    }
}

/// RFC 1928, without authentication: serves one connection, and returns the name that it was for.
async fn socks5(listener: TcpListener, upstream: &Upstream) -> std::io::Result<String> {
    let (mut client, _) = listener.accept().await?;
    let [_, methods] = client.read_u16().await?.to_be_bytes();
    client.read_exact(&mut vec![0; methods.into()]).await?;
    client.write_all(&[5, 0]).await?;
    assert_eq!(
        client.read_u32().await?.to_be_bytes(),
        [5, 1, 0, 3],
        "CONNECT to a name"
    );
    let mut name = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut name).await?;
    client.read_u16().await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    let mut server = TcpStream::connect(upstream.address).await?;
    tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
    Ok(String::from_utf8_lossy(&name).into())
}

#[tokio::test]
async fn a_socks5_proxy_resolves_the_name() {
    let upstream = Upstream::start().await;
    upstream.publish("", &versions(&["1.0.0"]));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = format!("socks5://{}", listener.local_addr().unwrap());
    let server = HelmTools::with_env(&[], &[("HTTP_PROXY", &proxy)]).await;
    let (name, listed) = tokio::join!(
        socks5(listener, &upstream),
        server.text("list_chart_versions", app("http://charts.localhost"))
    );
    assert_eq!((&*name.unwrap(), &*listed), ("charts.localhost", "1.0.0"));
}
