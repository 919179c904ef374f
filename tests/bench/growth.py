"""Work with no peer: the wrapper, each Helm tool, and how cost grows with size."""

import sqlite3
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import every_tool
from beside_rmcp import ADD, CALCULATOR, add_request, build_ours, flood
from charts import Chart
from programs import (
    MODERN,
    Command,
    Connection,
    Json,
    free_port,
    on_port,
    on_stdio,
    peak_of,
    post,
    request,
    text_of,
    timed,
)
from report import Sample, alternate, check, row, show, table


def whole(command: Command, expected: bytes) -> Sample:
    seconds, status, output = timed(command)
    check(status == 0 and expected in output, f"{command} printed {output[:200]!r}")
    return Sample(seconds, peak_of(command))


def wrapper(probe: Path, call: Json) -> Sample:
    calls = 100_000
    with on_stdio([probe, f"-metricsListenAddr=127.0.0.1:{free_port()}"]) as server:
        flood(server, call, calls)
        return Sample(int(server.call("overhead", {})[1]) / calls / 1e9)


def while_rendering(helm_tools: Path, chart: Chart, method: str) -> list[Sample]:
    """The median and the slowest answer while renders wait for every core."""
    port = free_port()
    flags = [
        "-mode=http",
        f"-httpListenAddr=127.0.0.1:{port}",
        f"-local-charts={chart.archive.parent}",
    ]
    images = {
        "name": "get_chart_images",
        "arguments": {"repository_url": f"file://{chart.archive}"},
    }
    times = []
    with on_port([helm_tools, *flags], port):
        busy, quick = [Connection(port) for _ in range(16)], Connection(port)
        for _ in range(20):
            for connection in busy:
                connection.socket.sendall(post(request("tools/call", images)))
            for _ in range(5):
                time.sleep(0.005)
                start = time.perf_counter()
                check(
                    b'"result"' in quick.exchange(post(request(method, {})))[1], f"{method} failed"
                )
                times.append(time.perf_counter() - start)
            for connection in busy:
                text_of(connection.exchange(b"")[1])
    return [Sample(sorted(times)[len(times) // 2]), Sample(max(times))]


def with_message(probe: Path, size: int) -> Sample:
    with on_stdio([probe]) as server:
        sample, answer = server.call("length", {"text": "x" * size})
    check(answer == str(size), answer)
    return sample


def with_tools(probe: Path, tools: int) -> Sample:
    with on_stdio([probe], {"EXTRA_TOOLS": str(tools)}) as server:
        listed = server.ask(request("tools/list", {}))
        sample = Sample(time.perf_counter() - server.started, server.peak_bytes())
    check(listed.count(b'"Rests."') == tools, "some tools are not listed")
    return sample


def with_ledger(calculator: Path, scratch: Path, days: int) -> Sample:
    """Real calls from 200 clients make one day, which is then copied to the days before."""
    path, port = scratch / f"ledger{days}.db", free_port()
    if not path.exists():
        flags = ["-mode=http", f"-httpListenAddr=127.0.0.1:{port}", f"-ledger={path}"]
        with on_port([calculator, *flags], port):
            connection = Connection(port)
            for n in range(200):
                connection.exchange(add_request(MODERN).replace(b'"bench"', b'"c%04d"' % n))
        with sqlite3.connect(path) as ledger:
            today = ledger.execute("SELECT * FROM lane_counts").fetchall()
            earlier = [(day - ago, *rest) for ago in range(1, days) for day, *rest in today]
            ledger.executemany("INSERT INTO lane_counts VALUES (?, ?, ?, ?)", earlier)
    report: Command = [calculator, "lanes", "report", f"-ledger={path}", "-window-days=90"]
    return whole(report, f"modern operations : {200 * days}".encode())


def run(helm_tools: Path, charts: list[Chart], rounds: int, scratch: Path) -> None:
    calculator = build_ours(CALCULATOR)
    probe = build_ours(Path(__file__).with_name("probe.rs"))
    table("The macro's wrapper, metrics on: time beyond the bare function", "Tool", "More")
    calls = {"No arguments": {"name": "nothing"}, "`add`, with its JSON read": ADD}
    for label, call in calls.items():
        row(label, *map(show, alternate(rounds, partial(wrapper, probe, call))))

    every_tool.run(helm_tools, charts, rounds, scratch)

    table("While every core renders", "Request", "Median", "Slowest of 100")
    for method in ("ping", "tools/list"):
        row(f"`{method}`", *map(show, while_rendering(helm_tools, charts[-1], method)))

    table("At ten times the size", "Input", "Usual", "Ten times", "Growth")
    sized: list[tuple[str, int, Callable[[int], Sample]]] = [
        ("A message of {:,} bytes", 800_000, partial(with_message, probe)),
        ("{:,} tools, start to `tools/list`", 99, partial(with_tools, probe)),
        ("A report on {:,} days of ledger", 9, partial(with_ledger, calculator, scratch)),
    ]
    for label, size, trial in sized:
        usual, large = alternate(rounds, partial(trial, size), partial(trial, size * 10))
        row(label.format(size), show(usual), show(large), f"{large.seconds / usual.seconds:.1f}x")
