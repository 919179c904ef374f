//! The command line that every server shares.

use std::collections::BTreeMap;

use mcp_runtime::CommandLine;
use mcp_runtime::Era::Modern;
use serde_json::json;
use workspace_tests::client::Client;
use workspace_tests::process::{Finished, Process, command, program, run, workspace_root};
use workspace_tests::wire::{StdioServer, call, text};

use super::file;

async fn fixture(arguments: &[&str]) -> Finished {
    run(command("fixture").args(arguments)).await
}

async fn output(arguments: &[&str]) -> String {
    let finished = fixture(arguments).await;
    assert_eq!(finished.code, Some(0), "{finished:?}");
    finished.stdout
}

#[tokio::test]
async fn call_prints_the_result() {
    let sum = run(command("calculator").args(["call", "add", "a=2", "b=-5"])).await;
    assert_eq!(
        (sum.code, &*sum.stdout, &*sum.stderr),
        (Some(0), "-3\n", "")
    );
    assert_eq!(output(&["call", "echo", "text=[1]=-x"]).await, "[1]=-x\n");
}

#[tokio::test]
async fn call_exits_with_one_and_names_the_mistake() {
    for (arguments, named) in [
        (&["call", "sleep", "milliseconds=soon"][..], "milliseconds"),
        (&["call", "echo", "txet=a"], "txet"),
        (&["call", "echo", "bare"], "KEY=VALUE"),
        (&["call", "ehco"], "did you mean `echo`"),
        (&["call", "crash"], "panicked"),
        (&["call", "greet"], "elicitation"),
    ] {
        let finished = fixture(arguments).await;
        assert_eq!((finished.code, &*finished.stdout), (Some(1), ""));
        assert!(finished.stderr.contains(named), "{finished:?}");
    }
}

#[tokio::test]
async fn call_lists_tools_and_their_parameters() {
    let tools = output(&["call"]).await;
    assert!(
        tools
            .lines()
            .any(|line| line.starts_with("  whoami ") && line.ends_with("Names the caller.")),
        "{tools}"
    );
    assert!(
        output(&["call", "sleep", "--help"])
            .await
            .contains("milliseconds=<integer>  (required)")
    );
}

#[tokio::test]
async fn flags_take_either_dash_either_separator_and_the_last_value() {
    for (arguments, expected) in [
        ("-colour=red call launch", "colour=red loud=false"),
        ("--colour red -loud call launch", "colour=red loud=true"),
        (
            "-colour red --colour=blue -loud -loud=false call launch",
            "colour=blue loud=false",
        ),
        (
            "-colour=red call launch -colour blue -loud=true -logLevel error",
            "colour=blue loud=true",
        ),
        (
            "-mode=sse -mode http -colour call call launch",
            "colour=call loud=false",
        ),
    ] {
        let launch = output(&arguments.split(' ').collect::<Vec<_>>()).await;
        assert_eq!(
            launch,
            format!("Call shared=false authenticated=false {expected}\n")
        );
    }
    let launch = StdioServer::start(&mut command("fixture"))
        .exchange(&call(Modern, 1, "launch", json!({})))
        .await;
    assert!(text(&launch).starts_with("Stdio shared=false"));
}

#[test]
fn a_subcommand_is_no_value_and_its_switches_take_one() {
    let loud = clap::arg!(--loud);
    let application = clap::Command::new("app").subcommand(clap::Command::new("say").arg(loud));
    let arguments = ["app", "-metricsListenAddr", "say", "-loud", "-loud=false"];
    let parsed = CommandLine::parse_from(application, arguments);
    let address = parsed.matches().get_one::<String>("metrics_listen_addr");
    assert_eq!(address.unwrap(), "127.0.0.1:9090");
    let say = parsed.matches().subcommand_matches("say").unwrap();
    assert!(!say.get_flag("loud"));
}

#[tokio::test]
async fn help_version_and_completions_describe_the_program() {
    assert_eq!(output(&["-version"]).await, "fixture 1.2.3\n");
    let help = output(&["-help"]).await;
    for expected in [
        "--colour",
        "--httpListenAddr",
        "127.0.0.1:8012",
        "Examples:",
        "fixture call",
    ] {
        assert!(help.contains(expected), "{expected} is not in {help}");
    }
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            output(&["completions", shell])
                .await
                .contains("httpListenAddr")
        );
    }
}

#[test]
fn the_manual_has_every_shared_flag_with_its_default() {
    let manual = std::fs::read_to_string(workspace_root().join("docs/command-line.md")).unwrap();
    let rows = manual
        .lines()
        .filter_map(|line| line.strip_prefix("| `-")?.split_once("` | "));
    let mut rows: BTreeMap<_, _> = rows.collect();
    for flag in CommandLine::command(clap::Command::new("server")).get_arguments() {
        let name = flag.get_long().unwrap();
        let row = rows
            .remove(name)
            .unwrap_or_else(|| panic!("-{name} is not in the manual"));
        if let [default] = flag.get_default_values() {
            assert!(
                row.starts_with(&format!("`{}`", default.display())),
                "-{name}: {row}"
            );
        }
    }
    assert_eq!(rows, BTreeMap::new(), "these flags are gone");
}

#[tokio::test]
async fn tools_serves_only_those_named() {
    let mut only = command("fixture");
    only.args(["-tools=crash", "-tools=whoami,echo"]);
    assert_eq!(
        Client::stdio(only, Modern).await.tool_names().await,
        ["echo", "whoami"]
    );
}

#[tokio::test]
async fn a_wrong_setting_stops_the_start_and_says_what_to_do() {
    let short = file("short");
    let empty = file("\n");
    for (arguments, named) in [
        (&["-tools=ecoh"][..], "did you mean `echo`"),
        (&["-ledger="], "a value is required"),
        (&["-mode=grpc"], "stdio, http, sse"),
        (&["-httpListenAdr=:1"], "--httpListenAddr"),
        (&["-sseKeepAliveInterval=30"], "30s"),
        (&["-allowed-origins=app.test"], "SCHEME://"),
        (
            &["-request-state-key-file", short.to_str().unwrap()],
            "16 bytes",
        ),
        (
            &["-mode=http", "-auth-token-file", empty.to_str().unwrap()],
            "no tokens",
        ),
        (
            &["-mode=http", "-auth-token-file=/no/such/file"],
            "/no/such/file",
        ),
    ] {
        let finished = fixture(arguments).await;
        assert!(
            finished.code.is_some_and(|code| code != 0) && finished.stderr.contains(named),
            "{finished:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs script"]
async fn call_shows_progress_on_a_terminal() {
    let program = program("conformance");
    let mut terminal = tokio::process::Command::new("sh");
    terminal.args([
        "-c",
        r#"script -qec '"$PROGRAM" call test_tool_with_progress' /dev/null >&2"#,
    ]);
    let shown = Process::spawn(
        terminal
            .env("PROGRAM", program)
            .stdin(std::process::Stdio::piped()),
    );
    let rest = shown.wait_for_log(" 50%").await;
    assert!(rest.contains("100%") && rest.contains("Done."), "{rest:?}");

    let piped = run(command("conformance").args(["call", "test_tool_with_progress"])).await;
    assert_eq!((&*piped.stdout, &*piped.stderr), ("Done.\n", ""));
}
