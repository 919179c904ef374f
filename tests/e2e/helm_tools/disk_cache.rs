//! What one process leaves on disk for the next.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use workspace_tests::process::{self, at_home};
use workspace_tests::repository::{Reply, TestChart, Upstream};
use workspace_tests::wire::HttpServer;

use super::credentials::{login_flags, require_basic, strs};
use super::{Files, HelmTools, app, command, run, versions};

const VALUES: &str = "id: app-1.0.0\n";

/// Asks a new process for the values of `app`.
async fn ask(cache: &str, url: &str, flags: &[&str]) -> Result<String, String> {
    let url = format!("repository_url={url}");
    let call = [
        "call",
        "get_chart_values",
        &url,
        "chart_name=app",
        "-registry-plain-http",
        "-cache-dir",
        cache,
    ];
    run(&[&call, flags].concat(), &[]).await
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_in(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[tokio::test]
async fn a_second_process_makes_no_request_and_a_shared_server_keeps_nothing() {
    let upstream = Upstream::start().await;
    let url = upstream.publish("", &versions(&["1.0.0"]));
    let home = Files::new();
    let shared = [
        "-allowed-hosts=mcp.example.test",
        "-allow-repository-hosts=127.0.0.1",
    ];
    for (flags, requests, kept) in [
        (&shared[..], 2, false),
        (&[], 2, true),
        (&[], 0, true),
        (&["-cache-dir="], 2, true),
    ] {
        let server =
            HelmTools(HttpServer::start(at_home(&mut command(flags, &[]), home.0.path())).await);
        assert_eq!(server.text("get_chart_values", app(&url)).await, VALUES);
        assert_eq!(upstream.take_received().len(), requests, "{flags:?}");
        assert_eq!(!files_in(home.0.path()).is_empty(), kept);
    }
    for file in files_in(home.0.path()) {
        let folder = fs::metadata(file.parent().unwrap()).unwrap();
        assert_eq!(folder.permissions().mode() & 0o077, 0, "{file:?}");
    }
}

#[tokio::test]
async fn the_freshness_rules_hold_across_processes() {
    let (upstream, cache) = (Upstream::start().await, Files::new());
    let url = upstream.publish("", &versions(&["1.0.0"]));
    let oci = upstream.push("app", &versions(&["1.0.0"])[0]);
    upstream.intercept(|request, usual| match request.header("if-none-match") {
        Some(_) => Reply::status(304, ""),
        None => usual.header("etag", "\"a\""),
    });
    let expired = ["-repo-index-max-age=0"];
    for url in [&url, &oci] {
        assert_eq!(ask(cache.dir(), url, &[]).await.unwrap(), VALUES);
    }
    upstream.take_received();
    for url in [&url, &oci] {
        assert_eq!(ask(cache.dir(), url, &expired).await.unwrap(), VALUES);
    }
    let requests = upstream.take_received().into_iter();
    let mut requests = Vec::from_iter(requests.map(|request| {
        format!(
            "{} {} {:?}",
            request.method,
            request.target,
            request.header("if-none-match")
        )
    }));
    requests.sort();
    assert_eq!(
        requests,
        [
            r#"GET /index.yaml Some("\"a\"")"#,
            "GET /v2/app/tags/list None",
            "HEAD /v2/app/manifests/1.0.0 None"
        ]
    );

    drop(upstream);
    for url in [&url, &oci] {
        let answer = ask(cache.dir(), url, &expired).await.unwrap();
        assert!(
            answer.contains(" s ago: ") && answer.ends_with(VALUES),
            "{answer}"
        );
    }
}

#[tokio::test]
async fn a_command_sees_a_tag_that_has_just_moved() {
    let (registry, cache) = (Upstream::start().await, Files::new());
    for values in ["push: 1\n", "push: 2\n"] {
        let chart = TestChart::new("app", "1.0.0").file("values.yaml", values);
        let url = registry.push("app", &chart);
        assert_eq!(ask(cache.dir(), &url, &[]).await.unwrap(), values);
    }
}

#[tokio::test]
async fn one_logins_content_is_not_given_without_it_even_in_an_outage() {
    let (upstream, files, cache) = (Upstream::start().await, Files::new(), Files::new());
    let chart = TestChart::new("app", "1.0.0").metadata("description", "confidential");
    let urls = [upstream.push("app", &chart), upstream.publish("", &[chart])];
    require_basic(&upstream, "user:hunter2");
    let fixed = login_flags(&files, &upstream.url);
    let docker = json!({"auths": {upstream.address.to_string(): {"username": "user", "password": "hunter2"}}});
    let docker = format!(
        "-registry-credentials={}",
        files.write("docker.json", &docker.to_string())
    );
    let helm =
        json!([{"name": "corp", "url": upstream.url, "username": "user", "password": "hunter2"}]);
    let helm = format!(
        "-repository-config={}",
        super::helm_setup::repositories(&files, helm)
    );
    for (url, from_file) in urls.iter().zip([&docker, &helm]) {
        ask(cache.dir(), &url.replace("://", "://user:hunter2@"), &[])
            .await
            .unwrap();
        for flags in [strs(&fixed), vec![from_file]] {
            ask(cache.dir(), url, &flags).await.unwrap();
        }
        assert_has!(
            ask(cache.dir(), url, &[]).await.unwrap_err(),
            "unauthorized"
        );
    }
    drop(upstream);
    for (url, from_file) in urls.iter().zip([&docker, &helm]) {
        assert_has!(ask(cache.dir(), url, &[]).await.unwrap_err(), "unreachable");
        assert_has!(ask(cache.dir(), url, &[from_file]).await.unwrap(), VALUES);
    }
    for file in files_in(cache.0.path()) {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(
            ["hunter2", "dXNlcjpodW50ZXIy", "confidential"]
                .iter()
                .all(|secret| !text.contains(secret))
        );
    }
}

#[tokio::test]
async fn a_damaged_or_unusable_cache_costs_only_a_download() {
    let (upstream, cache) = (Upstream::start().await, Files::new());
    let url = upstream.publish("", &versions(&["1.0.0"]));
    let damages: [fn(&Path) -> std::io::Result<()>; 5] = [
        |_| Ok(()),
        |file| fs::write(file, &fs::read(file)?[..5]),
        |file| {
            fs::write(
                file,
                fs::read(file)?
                    .iter()
                    .map(|byte| byte ^ 1)
                    .collect::<Vec<_>>(),
            )
        },
        |file| fs::set_permissions(file.parent().unwrap(), fs::Permissions::from_mode(0o777)),
        |file| {
            fs::set_permissions(file.parent().unwrap(), fs::Permissions::from_mode(0o700))?;
            fs::remove_file(file).and_then(|()| fs::create_dir(file))
        },
    ];
    for damage in damages {
        files_in(cache.0.path())
            .iter()
            .for_each(|file| damage(file).unwrap());
        assert_eq!(ask(cache.dir(), &url, &[]).await.unwrap(), VALUES);
        assert_eq!(upstream.take_received().len(), 2);
    }
    let not_a_folder = cache.write("file", "");
    assert_eq!(ask(&not_a_folder, &url, &[]).await.unwrap(), VALUES);
}

#[tokio::test]
async fn twenty_processes_share_a_small_cache_while_some_are_killed() {
    const BOUND: u64 = 64 << 10;
    let (upstream, cache) = (Upstream::start().await, Files::new());
    let values = |number: u64| format!("id: {number}\n");
    let urls = Vec::from_iter((0..10).map(|number| {
        let chart = TestChart::new("app", "1.0.0").file("values.yaml", values(number));
        match number % 2 {
            0 => upstream.publish(&format!("/{number}"), &[chart]),
            _ => upstream.push(&format!("{number}/app"), &chart),
        }
    }));
    let bound = BOUND.to_string();
    let env = [
        ("MCP_HELM_CACHE_DIR", cache.dir()),
        ("MCP_HELM_DISK_CACHE_MAX_BYTES", &bound),
    ];
    let user = async |user: u64| {
        for round in 0..3 {
            let number = (user + 3 * round) % 10;
            let url = format!("repository_url={}", urls[number as usize]);
            let mut command = command(
                &[
                    "call",
                    "get_chart_values",
                    &url,
                    "chart_name=app",
                    "-registry-plain-http",
                ],
                &env,
            );
            // Dropping the future kills the process, at a different point for each.
            let patience = if user.is_multiple_of(3) && round < 2 {
                Duration::from_millis(30 + 25 * user)
            } else {
                Duration::MAX
            };
            if let Ok(finished) = tokio::time::timeout(patience, process::run(&mut command)).await {
                assert_eq!(finished.stdout, values(number), "{finished:?}");
            }
        }
    };
    join_all((0..20).map(user)).await;
    let used: u64 = files_in(cache.0.path())
        .iter()
        .map(|file| fs::metadata(file).unwrap().len())
        .sum();
    assert!(used > 0 && used <= BOUND, "{used}");
}
