//! The lane ledger of a fleet, on a real PostgreSQL that the test starts.

use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

use mcp_runtime::Era;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;
use workspace_tests::process::{Process, Signal, command, run};
use workspace_tests::repository::Pki;
use workspace_tests::wire::{self, HttpServer};

use super::{LENIENT, assert_members, connect, echo, get, in_session};

const PASSWORD: &str = "p@ss word/1";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

struct Postgres {
    process: Option<Process>,
    directory: TempDir,
    port: u16,
    pki: Pki,
}

/// Debian keeps the server's programs off `PATH`.
fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let debian = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let folders =
        std::env::split_paths(&path).chain(debian.map(|version| version.path().join("bin")));
    folders
        .map(|folder| folder.join(name))
        .find(|file| file.exists())
        .expect("PostgreSQL is installed")
}

fn owner() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(NOBODY)
}

impl Postgres {
    async fn create() -> anyhow::Result<Self> {
        let port = std::net::TcpListener::bind("127.0.0.1:0")?
            .local_addr()?
            .port();
        let mut postgres = Self {
            process: None,
            directory: TempDir::new()?,
            port,
            pki: Pki::generate(),
        };
        chown(postgres.directory.path(), owner(), owner())?;
        let identity = postgres.pki.issue("postgres");
        for (name, content) in [
            ("password", format!("{PASSWORD}\n").into_bytes()),
            ("server.crt", std::fs::read(identity.cert_file)?),
            ("server.key", std::fs::read(identity.key_file)?),
        ] {
            let path = postgres.file(name);
            std::fs::write(&path, content)?;
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
            chown(&path, owner(), owner())?;
        }
        let flags = [
            "--username=ledger",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "--no-locale",
            "--encoding=UTF8",
        ];
        let finished = run(postgres.command("initdb").args(flags)).await;
        assert_eq!(finished.code, Some(0), "{finished:?}");
        postgres.start().await;
        Ok(postgres)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.current_dir(&self.directory).args(["-D", "data"]);
        if let Some(owner) = owner() {
            command.uid(owner).gid(owner);
        }
        command
    }

    async fn start(&mut self) {
        let tls = [
            "--ssl=on",
            "--ssl-cert-file=../server.crt",
            "--ssl-key-file=../server.key",
        ];
        let listen = ["-h", "127.0.0.1", "-p", &self.port.to_string(), "-k", ""];
        let process = Process::spawn(self.command("postgres").args(listen).args(tls));
        process.wait_for_log("ready to accept connections").await;
        self.process = Some(process);
    }

    async fn stop(&mut self) {
        let mut process = self.process.take().expect("it is running");
        process.signal(Signal::INT);
        process.wait().await;
    }

    fn url(&self, query: &str) -> String {
        format!("postgres://ledger@127.0.0.1:{}/postgres{query}", self.port)
    }

    async fn report(&self) -> Value {
        let mut report = command("fixture");
        report
            .args(["lanes", "report", "-json", "-ledger", &self.url("")])
            .args(LENIENT);
        let finished = run(report.env("PGPASSWORD", PASSWORD)).await;
        serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"))
    }

    /// One takes its password from the environment; the other from a file, and insists on TLS.
    async fn replicas(&self) -> (HttpServer, HttpServer) {
        let (mut one, mut two) = (command("fixture"), command("fixture"));
        one.args(["-ledger", &self.url("")])
            .env("PGPASSWORD", PASSWORD);
        let verified = self.url(&format!(
            "?sslmode=verify-full&sslrootcert={}",
            Path::display(&self.pki.ca_file)
        ));
        two.args(["-ledger", &verified, "-ledger-password-file"])
            .arg(self.file("password"));
        tokio::join!(HttpServer::start(&mut one), HttpServer::start(&mut two))
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_replicas_keep_one_ledger() {
    let mut postgres = Postgres::create().await.unwrap();
    let (mut one, mut two) = postgres.replicas().await;
    for server in [&one, &two, &one] {
        server.exchange(&echo(Era::Modern)).await;
    }
    let expected =
        json!({"recommendation": "safe_to_remove", "modernOperations": 3, "instances": 2});
    assert_members(&postgres.report().await, &expected);

    // The session opens on one replica and is used on the other, as behind a load balancer.
    let session = connect(&one, "o'ld\0").await;
    in_session(&two, &session, &echo(Era::Legacy)).await;
    let clients = json!([{"name": "o'ld�@1.0.0", "count": 1}]);
    let expected = json!({"recommendation": "keep_both", "legacyRequests": 3, "legacyClients": clients, "gapCount": 0});
    assert_members(&get(&one, "/metrics/lanes").await.1, &expected);

    one.exchange(&echo(Era::Modern)).await;
    assert!(one.process.stop().await.success());
    two.process.signal(Signal::KILL);
    two.process.wait().await;
    let report = postgres.report().await;
    assert_members(
        &report,
        &json!({"modernOperations": 4, "gapCount": 1, "daysSinceLastLegacyOperation": 0}),
    );
    assert_eq!(report["gaps"][0]["cause"], "not_closed");

    for (query, password, problem) in [
        ("", "hunter2", "password authentication failed"),
        ("?sslmode=require", PASSWORD, "certificate"),
    ] {
        let finished = run(command("fixture")
            .args(["-ledger", &postgres.url(query)])
            .env("PGPASSWORD", password))
        .await;
        assert!(
            finished.code == Some(1) && finished.stderr.contains(problem),
            "{finished:?}"
        );
        assert!(!finished.stderr.contains(password));
    }
    postgres.stop().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lost_database_fails_no_call_and_leaves_a_gap() {
    let mut postgres = Postgres::create().await.unwrap();
    let (one, two) = postgres.replicas().await;
    postgres.stop().await;
    for server in [&one, &two] {
        server
            .process
            .wait_for_log("cannot write the lane ledger")
            .await;
        assert_eq!(wire::text(&server.exchange(&echo(Era::Modern)).await), "hi");
    }
    assert_eq!(get(&one, "/metrics/lanes").await.0, 503);

    postgres.start().await;
    for server in [&one, &two] {
        server.process.wait_for_log("being written again").await;
    }
    let report = postgres.report().await;
    assert_members(
        &report,
        &json!({"recommendation": "collect_more_data", "modernOperations": 2, "gapCount": 2}),
    );
    assert_eq!(report["gaps"][0]["cause"], "failed_writes");
    postgres.stop().await;
}
