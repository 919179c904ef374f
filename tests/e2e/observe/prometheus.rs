//! The real Prometheus: scraping, `promtool`, the dashboard's queries and the alert rules.

use std::process::Stdio;
use std::time::Duration;

use mcp_runtime::Era;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;
use workspace_tests::process::{Finished, Process, command, patiently, run, workspace_root};
use workspace_tests::repository::{TestChart, Upstream};
use workspace_tests::wire::{self, HttpServer};

use super::{PROMETHEUS, http_client, metrics_address, scrape};

/// `helm-tools` with a repository to ask about.
struct Busy {
    server: HttpServer,
    repository: String,
    _upstream: Upstream,
}

impl Busy {
    async fn start(flags: &[&str]) -> Self {
        let upstream = Upstream::start().await;
        Self {
            server: HttpServer::start(command("helm-tools").arg(PROMETHEUS).args(flags)).await,
            repository: upstream.publish("/charts", &[TestChart::new("app", "1.0.0")]),
            _upstream: upstream,
        }
    }

    /// A success, a tool error and a protocol error on each lane.
    async fn traffic(&self) {
        for era in wire::ERAS {
            for (tool, chart) in [
                ("get_chart_contents", "app"),
                ("get_chart_contents", "absent"),
                ("absent", "app"),
            ] {
                let arguments = json!({"repository_url": self.repository, "chart_name": chart});
                self.server
                    .exchange(&wire::call(era, 1, tool, arguments))
                    .await;
            }
        }
        self.server
            .exchange(&wire::request(Era::Modern, 1, "tools/list", json!({})))
            .await;
    }

    async fn lint(&self) -> anyhow::Result<Finished> {
        self.traffic().await;
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, scrape(&self.server).await)?;
        Ok(run(Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(Stdio::from(file.reopen()?)))
        .await)
    }
}

fn deploy_file(name: &str) -> String {
    std::fs::read_to_string(workspace_root().join("deploy").join(name)).expect("the file is there")
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn promtool_accepts_the_metrics() {
    let finished = Busy::start(&[]).await.lint().await.unwrap();
    assert_eq!((finished.code, finished.stderr.as_str()), (Some(0), ""));

    // The ledger adds one gauge whose name, which alerts rely on, holds a unit other than seconds.
    let directory = TempDir::new().unwrap();
    let finished = Busy::start(&[&format!("-ledger={}/lanes.db", directory.path().display())])
        .await
        .lint()
        .await
        .unwrap();
    let advice = r#"mcp_protocol_legacy_days_since_last_operation use base unit "seconds" instead of "days""#;
    assert_eq!(finished.stderr.trim(), advice);
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn each_alert_is_tested_firing_and_silent() {
    let finished = run(Command::new("promtool")
        .args(["test", "rules", "deploy/alerts.test.yaml"])
        .current_dir(workspace_root()))
    .await;
    assert_eq!(finished.code, Some(0), "{finished:?}");

    let (rules, tests) = (deploy_file("alerts.yaml"), deploy_file("alerts.test.yaml"));
    let alerts: Vec<_> = rules
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- alert: "))
        .collect();
    assert!(alerts.contains(&"McpLegacyLaneSilent"));
    for alert in alerts {
        let cases = || {
            tests
                .lines()
                .filter(|line| line.contains(&format!("alertname: {alert}")))
        };
        let silent = |line: &str| line.contains("exp_alerts: []");
        assert!(cases().any(silent) && !cases().all(silent), "{alert}");
    }
}

#[tokio::test]
#[ignore = "needs prometheus"]
async fn prometheus_answers_every_query_of_the_dashboard_and_has_every_metric_of_the_alerts() {
    let directory = TempDir::new().unwrap();
    let busy = Busy::start(&[&format!("-ledger={}/lanes.db", directory.path().display())]).await;
    let config = json!({
        "global": {"scrape_interval": "1s"},
        "rule_files": [workspace_root().join("deploy/alerts.yaml")],
        "scrape_configs": [{"job_name": "mcp", "static_configs": [{"targets": [metrics_address(&busy.server).await]}]}],
    });
    std::fs::write(directory.path().join("prometheus.yml"), config.to_string()).unwrap();
    let flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:0",
    ];
    let mut prometheus = Process::spawn(
        Command::new("prometheus")
            .args(flags)
            .current_dir(&directory),
    );
    let address = prometheus
        .wait_for_log(r#"msg="Listening on" address="#)
        .await;

    let dashboard: Value = serde_json::from_str(&deploy_file("dashboard.json")).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|panel| panel["targets"].as_array());
    let expression = |target: &Value| {
        target["expr"]
            .as_str()
            .unwrap()
            .replace("$job", "mcp")
            .replace("$__rate_interval", "1m")
    };
    let mut unanswered: Vec<_> = targets.flatten().map(expression).collect();
    assert!(unanswered.len() >= 15);
    let rules = deploy_file("alerts.yaml");
    unanswered.extend(
        regex::Regex::new(r"\bmcp_\w+")
            .unwrap()
            .find_iter(&rules)
            .map(|name| name.as_str().to_owned()),
    );

    let client = http_client();
    for query in unanswered {
        let url = reqwest::Url::parse_with_params(
            &format!("http://{address}/api/v1/query"),
            [("query", &query)],
        )
        .unwrap();
        // Rates need two scrapes with traffic between them.
        let answered = async {
            loop {
                let (_, answer) = wire::reply(client.get(url.clone())).await;
                assert_ne!(answer["errorType"], "bad_data", "{answer}");
                if answer["data"]["result"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .any(|series| series["value"][1] != "NaN")
                {
                    break;
                }
                busy.traffic().await;
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        };
        patiently(&query, answered).await;
    }
    prometheus.stop().await;
}
