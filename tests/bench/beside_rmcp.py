"""The `calculator` example beside the same server on rmcp."""

import json
import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urljoin

from issuer import AUDIENCE, SCOPE, issuer
from programs import (
    CLIENT,
    LEGACY,
    MODERN,
    Command,
    Connection,
    Json,
    Server,
    free_port,
    on_port,
    on_stdio,
    post,
    request,
    text_of,
    timed,
)
from report import Sample, alternate, check, race_row, race_table, row, show

ROOT = Path(__file__).resolve().parents[2]
CALCULATOR = ROOT / "mcp-runtime/examples/calculator.rs"
OUR_FOLDER, RMCP_FOLDER = ROOT / "target/bench/ours", ROOT / "target/bench/rmcp"
ADD: Json = {"name": "add", "arguments": {"a": 20, "b": 22}}
CONNECTIONS = 64
TOKIO = 'tokio = { version = "1", features = ["macros", "rt-multi-thread"] }'
RMCP_DEPENDENCIES = """
rmcp = { version = "3.17", features = ["transport-io", "transport-streamable-http-server"] }
axum = "0.8"
hyper = "1"
hyper-util = "0.1"
schemars = "1"
serde = "1"
"""

Launch = Callable[[int], Command]


def build_alone(folder: Path, source: Path, dependencies: str) -> Path:
    """Builds a one-file server in a crate of its own, at our locked versions."""
    (folder / "src").mkdir(parents=True, exist_ok=True)
    shutil.copy(source, folder / "src/main.rs")
    shutil.copy(ROOT / "Cargo.lock", folder)
    (folder / "Cargo.toml").write_text(
        '[workspace]\n[package]\nname = "server"\nedition = "2024"\n'
        f"[dependencies]\n{TOKIO}\n{dependencies}"
    )
    manifest = f"--manifest-path={folder}/Cargo.toml"
    build = ["cargo", "build", "-q", "--release", manifest, f"--target-dir={folder}/target"]
    subprocess.run(build, check=True)
    return Path(shutil.copy(folder / "target/release/server", folder / source.stem))


def build_rmcp(source: str = "rmcp_calculator.rs") -> Path:
    return build_alone(RMCP_FOLDER, Path(__file__).with_name(source), RMCP_DEPENDENCIES)


def build_ours(source: Path, features: Sequence[str] = ("ledger-sqlite",)) -> Path:
    runtime = f'path = "{ROOT}/mcp-runtime", features = {json.dumps(features)}'
    return build_alone(OUR_FOLDER, source, f"mcp-runtime = {{ {runtime} }}")


def cold(folder: Path, build: Callable[[], Path]) -> tuple[Sample, Sample]:
    """The time that a build takes from nothing, and its CPU time."""
    shutil.rmtree(folder / "target", ignore_errors=True)
    start, before = time.perf_counter(), os.times()
    build()
    after = os.times()
    used = after.children_user + after.children_system
    used -= before.children_user + before.children_system
    return Sample(time.perf_counter() - start), Sample(used)


def build_times() -> None:
    # Downloads are no part of the time.
    subprocess.run(["cargo", "fetch", "-q"], cwd=ROOT, check=True)
    peer = cold(RMCP_FOLDER, build_rmcp)
    ours = cold(OUR_FOLDER, partial(build_ours, CALCULATOR, features=[]))
    race_table("Cold release build of `calculator` with default features, once", "rmcp")
    race_row("Time", ours[0], peer[0], 1 / 1.5)
    race_row("CPU time", ours[1], peer[1], None)


def session_of(connection: Connection) -> dict[str, str]:
    """Opens a legacy session. Gives its header, if the server wants one back."""
    hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": CLIENT}
    head = connection.exchange(post(request("initialize", hello)))[0].decode()
    return dict(re.findall(r"(?i)(mcp-session-id): (\S+)", head))


def add_request(revision: str, more: Mapping[str, str] | None = None) -> bytes:
    headers = {"MCP-Protocol-Version": revision, **(more or {})}
    if revision == MODERN:
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": "add"}
    return post(request("tools/call", ADD, revision), headers=headers)


@dataclass
class Collector:
    """Counts the tool spans that reach it over OTLP/HTTP."""

    url: str = ""
    spans: int = 0


@contextmanager
def collecting() -> Iterator[Collector]:
    collector = Collector()

    class Receive(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/v1/traces":
                collector.spans += body.count(b"tool.add")
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    with ThreadingHTTPServer(("127.0.0.1", 0), Receive) as server:
        collector.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        try:
            yield collector
        finally:
            server.shutdown()


def load(
    launch: Launch,
    revision: str,
    scratch: Path,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
) -> tuple[Sample, int]:
    """The server's CPU time a call, on one core with wrk on another; and the number of calls."""
    port, script = free_port(), scratch / "load.lua"
    with on_port(["taskset", "-c", "0", *launch(port)], port, env) as server:
        connection = Connection(port)
        message = add_request(revision, session_of(connection) if revision == LEGACY else headers)
        # Unlike `request`, `wrk.format` runs once, which keeps wrk ahead of the server.
        script.write_text(f"""
            function wrk.format() return {json.dumps(message.decode())} end
            function done(s) print(s.requests, s.bytes, s.errors.status + s.errors.read) end
        """)
        head, body = connection.exchange(message)
        check(text_of(body) == "42", body.decode())
        wrk = ["wrk", "-t1", f"-c{CONNECTIONS}", "-d3s", f"-s{script}", f"http://127.0.0.1:{port}"]
        before = server.cpu_seconds()
        output = timed(["taskset", "-c", "1", *wrk])[2]
        calls, received, errors = map(int, output.splitlines()[-1].split())
        sample = Sample((server.cpu_seconds() - before) / calls, server.peak_bytes())
    # Parsing each reply would make wrk the bottleneck; any other reply has another length.
    stray = abs(received / len(head + body) - calls)
    check(errors == 0 and stray <= CONNECTIONS, f"{errors} errors; {stray:.0f} replies differ")
    return sample, calls


def flood(server: Server, call: Json, calls: int) -> tuple[float, bytes]:
    """Sends the calls without waiting. Gives the seconds until the last reply, and the replies."""
    messages = b"\n".join(request("tools/call", call, number=n + 2) for n in range(calls))
    chunks, lines, start = [], 0, time.perf_counter()
    threading.Thread(target=server.send, args=[messages]).start()
    while lines < calls:
        chunks.append(os.read(server.stdout.fileno(), 1 << 16))
        check(bool(chunks[-1]), f"the server stopped after {lines} replies")
        lines += chunks[-1].count(b"\n")
    return time.perf_counter() - start, b"".join(chunks)


def pipelined(program: Path) -> Sample:
    calls = 200_000
    with on_stdio([program]) as server:
        seconds, replies = flood(server, ADD, calls)
        check(replies.count(b'"text":"42"') == calls, "some sums are wrong")
        return Sample(seconds / calls, server.peak_bytes())


def percentile(exchange: Callable[[], bytes], rank: int) -> Sample:
    times = []
    for _ in range(5000):
        start = time.perf_counter()
        reply = exchange()
        times.append(time.perf_counter() - start)
        check(b'"text":"42"' in reply, "a sum is wrong")
    return Sample(sorted(times)[len(times) * rank // 100])


def stdio_latency(program: Path, rank: int) -> Sample:
    with on_stdio([program]) as server:
        return percentile(partial(server.ask, request("tools/call", ADD)), rank)


def http_latency(launch: Launch, rank: int) -> Sample:
    port, message = free_port(), add_request(MODERN)
    with on_port(launch(port), port):
        connection = Connection(port)
        return percentile(lambda: connection.exchange(message)[1], rank)


def sse_latency(calculator: Path) -> Sample:
    port = free_port()
    with on_port([calculator, "-mode=sse", f"-httpListenAddr=127.0.0.1:{port}"], port):
        events, posts = Connection(port), Connection(port)
        events.socket.sendall(b"GET /sse HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        data = (line[5:].strip() for line in events.reader if line.startswith(b"data:"))
        message = post(request("tools/call", ADD), urljoin("/sse", next(data).decode()))

        def exchange() -> bytes:
            head = posts.exchange(message)[0]
            check(head.startswith(b"HTTP/1.1 202"), head.decode())
            return next(data)

        return percentile(exchange, 50)


def run(rounds: int, scratch: Path) -> None:
    calculator, rmcp, hyper = build_ours(CALCULATOR), build_rmcp(), build_rmcp("bare_hyper.rs")

    def ours(port: int) -> Command:
        return [calculator, "-mode=http", f"-httpListenAddr=127.0.0.1:{port}"]

    def counted(port: int) -> Command:
        metrics = f"-metricsListenAddr=127.0.0.1:{free_port()}"
        return [*ours(port), metrics, f"-ledger={scratch}/lanes.db"]

    def theirs(port: int) -> Command:
        return [rmcp, f"127.0.0.1:{port}"]

    def bare(port: int) -> Command:
        return [hyper, f"127.0.0.1:{port}"]

    def cpu(launch: Launch, revision: str) -> Sample:
        return load(launch, revision, scratch)[0]

    def traced(revision: str) -> Sample:
        with collecting() as collector:
            env = {"OTEL_ENABLED": "true", "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
            sample, calls = load(ours, revision, scratch, env)
        check(collector.spans >= calls, f"only {collector.spans} of {calls} calls were exported")
        return sample

    race_table("`add`", "rmcp")
    for era, revision in [("modern", MODERN), ("legacy", LEGACY)]:
        trials = [partial(cpu, launch, revision) for launch in (theirs, bare, ours, counted)]
        trials.append(partial(traced, revision))
        peer, floor, plain, metered, exported = alternate(rounds, *trials)
        race_row(f"HTTP, {era}: CPU a call", plain, peer, 3.5)
        race_row("… with Prometheus and the ledger", metered, peer, 3)
        race_row("… traced, logged and exported", exported, peer, 1.5)
        race_row("… the limit: bare hyper with a fixed reply", floor, peer, None)
    with issuer(scratch / "issuer") as provider:

        def guarded(port: int) -> Command:
            oauth = [f"-oauth-issuer={provider.url}", f"-oauth-scopes={SCOPE}"]
            # The limit is counted, and never reached.
            return [*ours(port), *oauth, f"-public-url={AUDIENCE}", "-rate-limit=10000000"]

        def authorized() -> Sample:
            headers = {"Authorization": f"Bearer {provider.token}"}
            return load(guarded, MODERN, scratch, headers=headers)[0]

        mine, peer = alternate(rounds, authorized, partial(cpu, theirs, MODERN))
    race_row("HTTP, modern, with an OAuth token, a scope and the rate limit", mine, peer, 2.5)
    mine, peer = alternate(rounds, partial(pipelined, calculator), partial(pipelined, rmcp))
    race_row("stdio, pipelined: time a call", mine, peer, 10)
    for rank in (50, 99):
        mine, peer = alternate(
            rounds, *[partial(stdio_latency, p, rank) for p in (calculator, rmcp)]
        )
        race_row(f"stdio, one at a time, p{rank}", mine, peer, 1)
        mine, peer = alternate(rounds, *[partial(http_latency, p, rank) for p in (ours, theirs)])
        race_row(f"HTTP, one at a time, p{rank}", mine, peer, 1)
    row("SSE, one at a time, p50", show(sse_latency(calculator)), "", "", "")
