//! The commands of the README and the guide do what those pages say.

use workspace_tests::process::{command, run};

#[tokio::test]
async fn the_readmes_server_adds() {
    let sum = run(command("readme").args(["call", "add", "a=2", "b=3"])).await;
    assert_eq!((sum.code, sum.stdout.trim()), (Some(0), "5"));
}

#[tokio::test]
async fn the_guides_calls_print_what_their_comments_say() {
    let lines = include_str!("../../docs/guide.md").lines();
    let calls: Vec<_> = lines
        .filter_map(|line| line.strip_prefix("cargo run -- call"))
        .collect();
    assert!(!calls.is_empty());
    for call in calls {
        let (arguments, expected) = call.split_once("# ").unwrap();
        let done = run(command("guide")
            .arg("call")
            .args(arguments.split_whitespace()))
        .await;
        assert_eq!((done.stdout + &done.stderr).trim(), expected);
    }
}
