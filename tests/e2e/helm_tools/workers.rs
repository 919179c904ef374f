//! The worker processes: their ceilings, their deaths and their lives beside the server's.

use serde_json::{Value, json};
use workspace_tests::repository::{TestChart, Upstream};

use super::{Files, HelmTools, app, run};

/// Holds `mib` MiB at once, and with `spin` never ends.
const GREEDY: &str = r#"{{ $all := dict }}{{ range $i := until (int .Values.mib) }}
{{- $_ := set $all (print $i) (repeat 1048576 "x") }}{{ end }}
{{- if .Values.spin }}{{ range until 99999 }}{{ range until 99999 }}{{ range until 99999 }}
{{- end }}{{ end }}{{ end }}{{ end }}kind: Done
"#;

pub(super) fn greedy() -> TestChart {
    TestChart::new("app", "1.0.0")
        .file("values.yaml", "mib: 0\nspin: false\n")
        .file("templates/a.yaml", GREEDY)
}

async fn published() -> (Upstream, Value) {
    let upstream = Upstream::start().await;
    let chart = app(&upstream.publish("", &[greedy()]));
    (upstream, chart)
}

async fn exits(server: &HelmTools, reason: &str) -> f64 {
    let label = format!(r#"reason="{reason}""#);
    server
        .metric("mcp_helm_worker_exits_total", &[&label])
        .await
}

const METRICS: &str = "-metricsListenAddr=127.0.0.1:0";

#[tokio::test]
async fn a_job_past_a_limit_is_that_calls_error_in_every_tool_that_renders() {
    let (_upstream, chart) = published().await;
    let server = HelmTools::start(&["-job-memory=32MiB", "-job-cpu=500ms", METRICS]).await;
    for (tool, parameter) in [
        ("render_chart", "values"),
        ("validate_chart_values", "values"),
        ("get_chart_images", "custom_values"),
        ("diff_chart_versions", "values"),
    ] {
        let mut arguments = chart.clone();
        if tool == "diff_chart_versions" {
            arguments["from_version"] = json!("1.0.0");
        }
        for (values, limit, flag) in [
            ("mib: 100", "memory limit of 32 MiB", "-job-memory"),
            ("spin: true", "CPU limit of 500ms", "-job-cpu"),
        ] {
            arguments[parameter] = json!(values);
            let error = server.error(tool, arguments.clone()).await;
            assert_has!(error, limit);
            assert_has!(error, flag);
        }
    }
    let within = with!(chart, "values": "mib: 16");
    assert_has!(server.text("render_chart", within).await, "kind: Done");
    assert_eq!(exits(&server, "memory").await, 4.0);
    assert_eq!(exits(&server, "cpu").await, 4.0);
}

#[tokio::test]
async fn without_pages_a_result_must_fit_the_share_for_messages() {
    let upstream = Upstream::start().await;
    let large = (0..9).fold(greedy(), |chart, number| {
        chart.file(&format!("files/{number}"), vec![b'x'; 4 << 20])
    });
    let chart = app(&upstream.publish("", &[large]));
    let server = HelmTools::start(&["-memory-limit=1GiB", "-max-result-bytes=0"]).await;
    assert_has!(
        server.error("get_chart_contents", chart).await,
        "limit of 32 MiB"
    );
}

#[tokio::test]
async fn a_one_shot_command_has_the_same_limits() {
    let files = Files::new();
    greedy().write_to(files.0.path());
    let limits = ["-job-memory=32MiB", "-job-cpu=500ms"];
    let template = |set| [&["template", files.dir(), "--set", set], &limits[..]].concat();
    for (set, limit) in [
        ("mib=100", "memory limit of 32 MiB"),
        ("spin=true", "CPU limit of 500ms"),
    ] {
        assert_has!(run(&template(set), &[]).await.unwrap_err(), limit);
    }
    assert_has!(run(&template("mib=16"), &[]).await.unwrap(), "kind: Done");
}

#[tokio::test]
async fn large_jobs_take_turns_at_the_one_full_allowance() {
    let (_upstream, chart) = published().await;
    // One job at a time may have 104 MiB, and another 16 MiB.
    let server = HelmTools::start(&["-memory-limit=256MiB", "-job-cpu=1m"]).await;
    let large = with!(chart.clone(), "values": "mib: 64");
    let calls = (0..6).map(|_| server.text("render_chart", large.clone()));
    for answer in futures_util::future::join_all(calls).await {
        assert_has!(answer, "kind: Done");
    }
}

#[tokio::test]
async fn workers_keep_parsed_charts_until_they_have_grown() {
    let upstream = Upstream::start().await;
    let large = (0..8).fold(TestChart::new("app", "2.0.0"), |chart, number| {
        chart.file(&format!("files/{number}"), vec![b'x'; 4 << 20])
    });
    let url = upstream.publish("", &[greedy(), large]);
    let server = HelmTools::start(&["-memory-limit=256MiB", METRICS]).await;
    let read = |version| server.text("get_chart_values", super::at(&url, version));
    let cache = r#"cache="worker""#;
    for _ in 0..3 {
        read("1.0.0").await;
    }
    // Each call is one job, on the one worker that the first call started.
    for (result, count) in [(r#"result="miss""#, 1.0), (r#"result="hit""#, 2.0)] {
        let labels = [cache, result];
        let requests = server.metric("mcp_helm_cache_requests_total", &labels);
        assert_eq!(requests.await, count);
    }
    assert_eq!(server.metric("mcp_helm_worker_processes", &[]).await, 1.0);
    let cpu = server.metric("mcp_helm_worker_cpu_time_seconds_total", &[]);
    assert!(cpu.await > 0.0, "jobs of under a millisecond count too");
    assert!(server.metric("mcp_helm_cache_size_bytes", &[cache]).await > 0.0);

    read("2.0.0").await;
    assert!(exits(&server, "grown").await >= 1.0);
    assert!(server.metric("mcp_helm_cache_size_bytes", &[cache]).await < 16e6);
}

#[tokio::test]
async fn globs_search_words_and_constraints_have_limits() {
    let (_upstream, chart) = published().await;
    let server = HelmTools::start(&[]).await;
    let repository = super::only(chart["repository_url"].as_str().unwrap());
    let long = "*a".repeat(600);
    for (tool, arguments, limit) in [
        (
            "get_chart_contents",
            with!(chart.clone(), "paths": [&long]),
            "1024 bytes",
        ),
        (
            "get_chart_contents",
            with!(chart.clone(), "paths": vec!["a"; 101]),
            "100 globs",
        ),
        (
            "render_chart",
            with!(chart.clone(), "show_only": [&long]),
            "1024 bytes",
        ),
        (
            "get_chart_values",
            with!(chart.clone(), "search": "a ".repeat(17)),
            "16 words",
        ),
        (
            "list_repository_charts",
            with!(repository, "search": &long),
            "1024 bytes",
        ),
        (
            "list_chart_versions",
            with!(chart.clone(), "constraint": &long),
            "256 bytes",
        ),
        (
            "get_chart_values",
            with!(chart.clone(), "chart_version": &long),
            "256 bytes",
        ),
    ] {
        assert_has!(server.error(tool, arguments).await, limit);
    }
}

/// These read /proc to see the processes.
#[cfg(target_os = "linux")]
pub(super) mod linux {
    use std::time::Duration;

    use rustix::process::{Pid, Signal, kill_process};

    use mcp_runtime::Era;
    use workspace_tests::process::{self, patiently};
    use workspace_tests::wire::{self, StdioServer};

    use super::super::command;
    use super::*;

    /// The fields of /proc/PID/stat after the name; none for a process that has ended.
    fn stat(pid: u32) -> Option<Vec<String>> {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields = Vec::from_iter(stat.rsplit_once(") ")?.1.split(' ').map(str::to_owned));
        // A zombie can be waited for only when its other threads are gone too.
        (fields[0] != "Z" || fields[17] != "1").then_some(fields)
    }

    pub(in super::super) fn workers_of(server: u32) -> Vec<u32> {
        let entries = std::fs::read_dir("/proc")
            .expect("/proc is there")
            .flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(|pid| stat(*pid).is_some_and(|fields| fields[1] == server.to_string()))
            .collect()
    }

    async fn until<T>(what: &str, found: impl Fn() -> Option<T>) -> T {
        let poll = async {
            loop {
                if let Some(found) = found() {
                    return found;
                }
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        patiently(what, poll).await
    }

    /// A server whose call 1 never ends, and the worker that runs it.
    async fn spinning(chart: &Value) -> (StdioServer, u32) {
        let mut server = StdioServer::start(&mut command(&["-job-cpu=1h"], &[("SECRET", "x")]));
        let spin = with!(chart.clone(), "values": "spin: true");
        server
            .send(&wire::call(Era::Modern, 1, "render_chart", spin))
            .await;
        // Its user time, in hundredths of a second.
        let is_busy = |pid: &u32| stat(*pid).is_some_and(|fields| fields[11].len() > 1);
        let busy = || workers_of(server.process.id()).into_iter().find(is_busy);
        let worker = until("a busy worker", busy).await;
        (server, worker)
    }

    async fn ended(worker: u32) {
        until("the worker to end", || stat(worker).is_none().then_some(())).await;
    }

    fn signal(worker: u32, signal: Signal) {
        let pid = Pid::from_raw(worker.cast_signed()).expect("a process id");
        kill_process(pid, signal).expect("the worker is there");
    }

    async fn assert_renders(server: &mut StdioServer, chart: &Value) {
        let call = wire::call(Era::Modern, 2, "render_chart", chart.clone());
        assert_has!(wire::text(&server.exchange(&call).await), "kind: Done");
    }

    #[tokio::test]
    async fn a_cancel_ends_the_worker() {
        let (_upstream, chart) = published().await;
        let (mut server, worker) = spinning(&chart).await;
        let cancel = wire::notification("notifications/cancelled", json!({"requestId": 1}));
        server.send(&cancel).await;
        ended(worker).await;
        assert_renders(&mut server, &chart).await;
    }

    #[tokio::test]
    async fn no_worker_outlives_a_killed_server_or_has_its_environment() {
        let (_upstream, chart) = published().await;
        let (mut server, busy) = spinning(&chart).await;
        assert_renders(&mut server, &chart).await;
        let workers = workers_of(server.process.id());
        assert!(workers.len() > 1, "one is busy and one idle: {workers:?}");
        let environment = std::fs::read_to_string(format!("/proc/{busy}/environ")).unwrap();
        assert!(
            environment
                .split_terminator('\0')
                .all(|entry| entry.starts_with("TZ"))
        );
        server.process.signal(Signal::KILL);
        for worker in workers {
            ended(worker).await;
        }
    }

    #[tokio::test]
    async fn a_crash_is_one_calls_error_and_an_idle_death_is_nobodys() {
        let (_upstream, chart) = published().await;
        let (mut server, worker) = spinning(&chart).await;
        signal(worker, Signal::KILL);
        let response = server.receive().await;
        assert_eq!(response["result"]["isError"], true);
        assert_has!(wire::text(&response), "crashed (signal: 9");

        assert_renders(&mut server, &chart).await;
        for idle in workers_of(server.process.id()) {
            signal(idle, Signal::KILL);
            ended(idle).await;
        }
        assert_renders(&mut server, &chart).await;
    }

    #[tokio::test]
    async fn a_replaced_binary_does_not_break_the_server() {
        let (_upstream, chart) = published().await;
        let built = process::program("helm-tools");
        let directory = tempfile::tempdir_in(built.parent().unwrap()).unwrap();
        let path = directory.path().join("helm-tools");
        std::fs::hard_link(&built, &path).unwrap();
        let mut installed = tokio::process::Command::new(&path);
        let mut server = StdioServer::start(installed.env_clear());
        assert_renders(&mut server, &chart).await;

        std::fs::remove_file(&path).unwrap();
        std::fs::write(&path, "something else").unwrap();
        for worker in workers_of(server.process.id()) {
            signal(worker, Signal::KILL);
            ended(worker).await;
        }
        assert_renders(&mut server, &chart).await;
    }
}
