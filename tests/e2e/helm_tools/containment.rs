//! Inputs that would each take a server down, all at once and beside honest callers.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mcp_runtime::Era;
use reqwest::Method;
use serde_json::{Map, Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use workspace_tests::repository::{Delivery, Reply, TestChart, Upstream, gzip, index};
use workspace_tests::wire;

use super::workers::greedy;
use super::workers::linux::workers_of;
use super::{HelmTools, app, at, only};

const LIMIT_MIB: u64 = 1024;
const HONEST_CLIENTS: usize = 64;
const POD: &str = "kind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: a, image: \"web:{{ .Values.tag }}\"}]}\n";

/// A request, written out before the test begins, and how long its caller waits.
struct Hostile {
    tool: &'static str,
    body: String,
    patience: Duration,
    /// Whether it is sent again when the server is busy.
    insists: bool,
}

fn hostile(tool: &'static str, arguments: Value) -> Hostile {
    Hostile {
        tool,
        body: wire::call(Era::Legacy, 1, tool, arguments).to_string(),
        patience: Duration::MAX,
        insists: false,
    }
}

fn hanging_up(seconds: u64, call: Hostile) -> Hostile {
    Hostile {
        patience: Duration::from_secs(seconds),
        ..call
    }
}

fn costly_arguments(chart: &Value, upstream: &Upstream) -> Vec<Hostile> {
    let lines = String::from_iter((0..15_000).map(|number| format!("  a{number}: no\n")));
    let long_key = format!("? {}\n:\n{lines}", "k".repeat(100_000));
    let entries = (0..1000).map(|number| json!({"name": format!("c{number}"), "version": "1.0.0"}));
    upstream.serve("/many/index.yaml", Reply::ok(index(entries)));
    let search = with!(only(&format!("{}/many", upstream.url)), "search": "a ".repeat(3_000_000));
    let mut objects = hostile(
        "get_chart_values",
        with!(chart.clone(), "unknown": "OBJECTS"),
    );
    let list = format!("[{}0]", r#"{"a":0},"#.repeat(1_000_000));
    objects.body = objects.body.replace(r#""OBJECTS""#, &list);
    vec![
        hostile(
            "validate_chart_values",
            with!(chart.clone(), "values": long_key),
        ),
        hostile(
            "get_chart_contents",
            with!(chart.clone(), "paths": ["*a".repeat(3_000_000)]),
        ),
        hostile("list_repository_charts", search.clone()),
        hostile("list_repository_charts", search),
        objects,
    ]
}

fn costly_charts(upstream: &Upstream) -> Vec<Hostile> {
    let dense = format!("a: [{}]\n", "{a},".repeat(150_000));
    let dense = (0..14)
        .map(|patch| TestChart::new("app", &format!("1.0.{patch}")).file("values.yaml", &*dense));
    let dense = Vec::from_iter(dense);
    let url = upstream.publish("/dense", &dense);
    let read = |chart: &TestChart| {
        hostile(
            "get_chart_values",
            with!(at(&url, &chart.version), "path": "b"),
        )
    };
    let mut calls = Vec::from_iter(dense.iter().map(read));

    let patterns = (0..3000).map(|number| (format!(r"(\pL{{100}}){{2}}x{number}"), json!({})));
    let schema = json!({"patternProperties": Map::from_iter(patterns)}).to_string();
    let url = upstream.publish(
        "/patterns",
        &[TestChart::new("app", "1.0.0").file("values.schema.json", schema)],
    );
    calls.push(hanging_up(
        2,
        hostile("get_chart_values", with!(app(&url), "path": "a")),
    ));

    let add_file =
        |chart: TestChart, number| chart.file(&format!("files/{number}"), vec![0; 5 << 20]);
    let url = upstream.publish(
        "/large",
        &[(0..19).fold(TestChart::new("app", "1.0.0"), add_file)],
    );
    calls.extend((0..30).map(|_| hostile("render_chart", app(&url))));

    let url = upstream.publish("/greedy", &[greedy()]);
    for values in ["mib: 4000", "mib: 4000", "spin: true"] {
        calls.push(Hostile {
            // On a slow machine they might never get the full allowance, which the test is about.
            insists: true,
            ..hostile("render_chart", with!(app(&url), "values": values))
        });
    }
    calls
}

fn costly_upstreams(upstream: &Upstream) -> Vec<Hostile> {
    let entry = format!(
        "  - {{name: app, version: 1.0.0, description: {}}}\n",
        "a".repeat(1 << 20)
    );
    let bomb = [
        gzip(b"apiVersion: v1\nentries:\n  app:\n"),
        gzip(entry.as_bytes()).repeat(200),
    ];
    let bomb = Reply::ok(bomb.concat()).header("content-encoding", "gzip");
    let mut calls = Vec::new();
    for number in 0..20 {
        upstream.serve(&format!("/bomb{number}/index.yaml"), bomb.clone());
        calls.push(hostile(
            "list_chart_versions",
            app(&format!("{}/bomb{number}", upstream.url)),
        ));
    }
    let tags = format!(
        r#"{{"tags": [{}"1.0.0"]}}"#,
        r#""1.0.0","#.repeat((114 << 20) / 8)
    );
    upstream.serve(
        "/v2/tags/tags/list",
        Reply::ok(tags).delivery(Delivery::Chunked),
    );
    calls.push(hostile("list_chart_versions", only(&upstream.oci("tags"))));

    let trickle =
        Reply::ok([&b"\x1f\x8b"[..], &vec![0; 99 << 20]].concat()).delivery(Delivery::StallInBody);
    for number in 0..3 {
        let chart = TestChart::new("app", "1.0.0");
        let url = upstream.publish(&format!("/trickle{number}"), std::slice::from_ref(&chart));
        upstream.serve(
            &format!("/trickle{number}/{}", chart.file_name()),
            trickle.clone(),
        );
        calls.push(hanging_up(20, hostile("get_chart_values", app(&url))));
    }
    calls
}

/// Connections that each ask for 256 pages in one batch, and read nothing.
async fn never_reading(server: &HelmTools, chart: &Value) -> Vec<TcpStream> {
    let call = |id| wire::call(Era::Legacy, id, "get_chart_contents", chart.clone());
    let batch = Value::from_iter((0..256).map(call)).to_string();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
         accept: application/json, text/event-stream\r\ncontent-length: {}\r\n\r\n{batch}",
        batch.len()
    );
    let connect = async || {
        let mut stream = TcpStream::connect(server.0.address)
            .await
            .expect("a connection");
        stream
            .write_all(request.as_bytes())
            .await
            .expect("the server reads");
        stream
    };
    join_all((0..125).map(|_| connect())).await
}

/// A result, an error and a refusal will all do, but not a broken connection or silence.
async fn send(server: &HelmTools, call: Hostile) {
    // A job's seconds of CPU may take minutes on a busy machine, which is no hang.
    let exchange = async {
        loop {
            let request = server.0.post(&json!({})).body(call.body.clone());
            let response = request.send().await.expect("the server responds");
            let status = response.status();
            let reply: Value = response.json().await.expect("JSON");
            if !(call.insists && reply.to_string().contains("try again shortly")) {
                return (status, reply);
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    };
    if let Ok((status, reply)) = tokio::time::timeout(call.patience, exchange).await {
        let is_answer = reply["result"].is_object() || reply["error"].is_object();
        assert!(is_answer, "{}: {status} {reply}", call.tool);
        assert!(
            !reply.to_string().contains("crashed"),
            "{}: {reply}",
            call.tool
        );
    }
}

/// Calls until `done`, and once more. Returns how often it was answered, and how often told to wait.
async fn honest(server: &HelmTools, chart: &Value, client: usize, done: &AtomicBool) -> [usize; 2] {
    let mut counts = [0, 0];
    loop {
        let is_last = done.load(Relaxed);
        let tag = format!("v{client}-{}", counts[0]);
        let values = with!(chart.clone(), "values": format!("tag: {tag}"));
        let (tool, arguments, expected) = match client % 4 {
            0 => ("render_chart", values, format!("web:{tag}\"")),
            1 => ("get_chart_images", values, format!("web:{tag}\"")),
            2 => ("get_chart_values", chart.clone(), "tag: v0\n".to_owned()),
            _ => ("list_chart_versions", chart.clone(), "1.0.0".to_owned()),
        };
        let reply = server
            .0
            .exchange(&wire::call(Era::Modern, 1, tool, arguments))
            .await;
        if reply["error"].is_object() || reply["result"]["isError"] == true {
            assert_has!(reply.to_string(), "try again shortly");
            counts[1] += 1;
        } else {
            assert_has!(wire::text(&reply), &expected);
            counts[0] += 1;
            if is_last {
                return counts;
            }
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// The processes' own pages, and once the program's file, which they share.
fn resident_mib(server: u32) -> u64 {
    let statuses = [server].into_iter().chain(workers_of(server));
    let statuses =
        statuses.filter_map(|pid| std::fs::read_to_string(format!("/proc/{pid}/status")).ok());
    let statuses = Vec::from_iter(statuses);
    let kib = |name: &'static str| {
        let field = move |line: &str| {
            line.strip_prefix(name)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        };
        statuses
            .iter()
            .filter_map(move |status| status.lines().find_map(field))
    };
    (kib("RssAnon:").sum::<u64>() + kib("RssFile:").max().unwrap_or(0)) >> 10
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes a minute and a gibibyte"]
async fn hostile_calls_leave_honest_ones_their_answers_within_the_memory_limit() {
    let upstream = Upstream::start().await;
    let chart = TestChart::new("app", "1.0.0")
        .file("values.yaml", "tag: v0\n")
        .file("templates/pod.yaml", POD)
        .file("README.md", "A line of text.\n".repeat(5000));
    let chart = app(&upstream.publish("/honest", &[chart]));
    let mut calls = costly_arguments(&chart, &upstream);
    calls.extend(costly_charts(&upstream));
    calls.extend(costly_upstreams(&upstream));
    let limit = format!("-memory-limit={LIMIT_MIB}MiB");
    let server = HelmTools::start(&[
        &limit,
        "-registry-plain-http",
        "-httpHeartbeatInterval=0",
        "-job-cpu=2s",
    ])
    .await;

    let done = Arc::new(AtomicBool::new(false));
    let pid = server.0.process.id();
    let is_done = Arc::clone(&done);
    let sampler = std::thread::spawn(move || {
        let samples = std::iter::repeat_with(|| {
            std::thread::sleep(Duration::from_millis(20));
            resident_mib(pid)
        });
        samples.take_while(|_| !is_done.load(Relaxed)).max()
    });
    let probe = async {
        let mut slowest = Duration::ZERO;
        while !done.load(Relaxed) {
            let started = Instant::now();
            let response = wire::send(server.0.plain(Method::GET, "/healthz")).await;
            assert_eq!(response.status(), 200);
            slowest = slowest.max(started.elapsed());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        slowest
    };
    // The batches fill the server's room for messages, so the other calls must be in before them.
    let batches = async {
        tokio::time::sleep(Duration::from_secs(3)).await;
        never_reading(&server, &chart).await
    };
    let attack = async {
        let calls = join_all(calls.into_iter().map(|call| send(&server, call)));
        drop(tokio::join!(calls, batches));
        done.store(true, Relaxed);
    };
    let clients =
        join_all((0..HONEST_CLIENTS).map(|client| honest(&server, &chart, client, &done)));
    let (slowest, (), counts) = tokio::join!(probe, attack, clients);

    let peak = sampler.join().unwrap().unwrap();
    let [answered, busy] = [0, 1].map(|at| counts.iter().map(|counts| counts[at]).sum::<usize>());
    println!(
        "peak {peak} MiB; {answered} honest answers, {busy} busy; slowest /healthz {slowest:?}"
    );
    assert!(peak < LIMIT_MIB, "{peak} MiB");
    assert!(
        peak > LIMIT_MIB / 2,
        "no job came near its limit, so this showed nothing: {peak} MiB"
    );
}
