//! The `helm-tools` binary, against repositories that the tests serve on loopback.

/// A tool's arguments with more added.
macro_rules! with {
    ($arguments:expr, $($key:literal: $value:expr),+) => {{
        let mut arguments = $arguments;
        $(arguments[$key] = serde_json::json!($value);)+
        arguments
    }};
}

macro_rules! assert_has {
    ($text:expr, $part:expr) => {
        match (&$text, $part) {
            (text, part) => assert!(text.contains(part), "{part:?} is not in: {text}"),
        }
    };
}

mod all_images;
mod caches;
mod cluster_verdict;
#[cfg(target_os = "linux")]
mod containment;
mod credentials;
mod dependencies;
mod disk_cache;
mod docker_registry;
mod explain;
mod explain_samples;
mod faults;
mod given_values;
mod helm_setup;
mod hostile_upstreams;
mod http_repository;
mod load;
mod local_charts;
mod oci_repository;
mod opt_in;
mod paging;
mod providers;
mod public_samples;
mod reading_less;
mod references;
mod search;
mod shared_server;
mod telemetry;
mod tls;
mod tools;
mod upgrades;
mod validation;
mod validation_samples;
mod value_queries;
mod workers;

use mcp_runtime::Era;
use serde_json::{Value, json};
use tokio::process::Command;
use workspace_tests::process;
use workspace_tests::repository::{Reply, TestChart, Upstream};
use workspace_tests::wire::{self, HttpServer};

/// The bearer token that every call presents.
const TOKEN: &str = "the-tests-own-token";

fn command(arguments: &[&str], env: &[(&str, &str)]) -> Command {
    let mut command = process::command("helm-tools");
    command.args(arguments).envs(env.iter().copied());
    command
}

/// Runs the binary to its end: its output if it succeeds, else its errors.
async fn run(arguments: &[&str], env: &[(&str, &str)]) -> Result<String, String> {
    let finished = process::run(&mut command(arguments, env)).await;
    if finished.code == Some(0) {
        Ok(finished.stdout)
    } else {
        Err(finished.stderr)
    }
}

/// A running server.
struct HelmTools(HttpServer);

impl HelmTools {
    async fn start(flags: &[&str]) -> Self {
        Self::with_env(flags, &[]).await
    }

    async fn with_env(flags: &[&str], env: &[(&str, &str)]) -> Self {
        Self(HttpServer::start(&mut command(flags, env)).await)
    }

    /// The text of a tool's result, or of its error.
    async fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        let (_, response) = wire::reply(
            self.0
                .post(&wire::call(Era::Modern, 1, tool, arguments))
                .bearer_auth(TOKEN),
        )
        .await;
        let text = wire::text(&response).to_owned();
        if response["result"]["isError"] == true {
            Err(text)
        } else {
            Ok(text)
        }
    }

    async fn text(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments.clone())
            .await
            .unwrap_or_else(|error| panic!("{tool} {arguments}: {error}"))
    }

    async fn json(&self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.text(tool, arguments).await).expect("the result is JSON")
    }

    async fn error(&self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments.clone())
            .await
            .expect_err(&format!("{tool} {arguments} should fail"))
    }

    /// The value of the series that has these labels, from a server with `-metricsListenAddr`.
    async fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let rest = self
            .0
            .process
            .wait_for_log(r#""serving metrics","url":""#)
            .await;
        let client = reqwest::Client::builder()
            .no_proxy()
            .build()
            .expect("a client");
        let page = wire::send(client.get(rest.split('"').next().unwrap_or_default()))
            .await
            .text()
            .await
            .expect("a page");
        let series = page.lines().find(|line| {
            line.split(['{', ' ']).next() == Some(name)
                && labels.iter().all(|label| line.contains(label))
        });
        series
            .and_then(|line| line.rsplit(' ').next()?.parse().ok())
            .unwrap_or_else(|| panic!("no {name} {labels:?} in:\n{page}"))
    }

    async fn logged(&self, text: &str) {
        self.0.process.wait_for_log(text).await;
    }
}

/// A running server, and a repository that holds the chart `app`.
struct ServedChart {
    _upstream: Upstream,
    server: HelmTools,
    /// The arguments that name the chart.
    chart: Value,
}

impl ServedChart {
    async fn start(chart: TestChart) -> Self {
        let upstream = Upstream::start().await;
        Self {
            chart: app(&upstream.publish("", &[chart])),
            server: HelmTools::start(&[]).await,
            _upstream: upstream,
        }
    }
}

/// Files for flags to name.
struct Files(tempfile::TempDir);

impl Files {
    fn new() -> Self {
        Self(tempfile::tempdir().expect("a temporary directory"))
    }

    fn dir(&self) -> &str {
        self.0.path().to_str().expect("a UTF-8 path")
    }

    /// Returns the file's path.
    fn write(&self, name: &str, content: &str) -> String {
        let path = format!("{}/{name}", self.dir());
        std::fs::write(&path, content).expect("a writable directory");
        path
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).expect("the file is there")
    }
}

/// These versions of the chart `app`.
fn versions(numbers: &[&str]) -> Vec<TestChart> {
    numbers
        .iter()
        .map(|version| TestChart::new("app", version))
        .collect()
}

fn only(url: &str) -> Value {
    json!({"repository_url": url})
}

fn app(url: &str) -> Value {
    with!(only(url), "chart_name": "app")
}

fn at(url: &str, version: &str) -> Value {
    with!(app(url), "chart_version": version)
}

/// Makes `registry` demand this token, and name `REALM/token` as the place to get it.
fn require_token(registry: &Upstream, realm: &str, token: &str) {
    let (expected, challenge) = (
        format!("Bearer {token}"),
        format!(r#"Bearer realm="{realm}/token",service="registry""#),
    );
    registry.intercept(
        move |request, usual| match request.header("authorization") {
            Some(header) if header == expected => usual,
            _ => Reply::status(401, "UPSTREAM-BODY").header("www-authenticate", &challenge),
        },
    );
}
