"""Times each Helm tool through stdio, HTTP and the command line, also at ten times the size."""

import json
import shutil
import tarfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from charts import Chart, web_server
from programs import (
    Command,
    Connection,
    Home,
    call,
    empty_home,
    free_port,
    on_port,
    on_stdio,
    post,
    text_of,
    timed,
)
from report import Sample, alternate, check, row, table

USUAL_CHARTS, USUAL_TEMPLATES = 30, 50
TEMPLATE = """apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-NUMBER
  labels: {app: {{ .Values.nameOverride | default .Chart.Name }}}
spec:
  containers:
    {{- toYaml .Values.podNUMBER.containers | nindent 4 }}
"""


@dataclass(frozen=True)
class Question:
    """`about` names the repository or the chart, and `expected` is a part of the right answer."""

    tool: str
    expected: str
    arguments: dict[str, str]
    about: dict[str, str]

    def label(self) -> str:
        return f"`{' '.join([self.tool, *self.arguments])}`"


def make_repository(root: Path, charts: int) -> None:
    root.mkdir()
    with (root / "index.yaml").open("w") as index:
        index.write("apiVersion: v1\nentries:\n")
        for chart in range(charts):
            index.write(f"  c{chart}:\n")
            for n in range(100):
                index.write(
                    f"  - name: c{chart}\n    version: 1.{n}.0\n    urls: [c{chart}-{n}.tgz]\n"
                    f"    digest: {chart:032x}{n:032x}\n    description: {'A chart. ' * 90}\n"
                )


def make_chart(archive: Path, templates: int) -> None:
    root = archive.with_suffix("")
    (root / "templates").mkdir(parents=True)
    (root / "Chart.yaml").write_text("apiVersion: v2\nname: made\nversion: 1.0.0\n")
    env = "".join(f"        - name: V{n}\n          value: x\n" for n in range(20))
    values = 'nameOverride: ""\n'
    for n in range(templates):
        (root / f"templates/{n}.yaml").write_text(TEMPLATE.replace("NUMBER", str(n)))
        values += f"pod{n}:\n  containers:\n    - name: c\n      image: app{n}:1\n      env:\n{env}"
    (root / "values.yaml").write_text(values)
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(root, "made")


def about_repository(url: str, charts: int) -> list[Question]:
    last = f"c{charts - 1}"
    repository = {"repository_url": url}
    chart = repository | {"chart_name": last}
    return [
        Question("search_charts", f'"name":"{last}"', {}, {"query": last}),
        Question("list_repository_charts", last, {}, repository),
        Question("list_chart_versions", "1.99.0, 1.98.0", {}, chart),
        Question("get_latest_version_of_chart", "1.99.0", {}, chart),
    ]


def about_chart(archive: Path) -> list[Question]:
    ask = partial(Question, about={"repository_url": f"file://{archive}"})
    return [
        ask("get_chart_values", ":", {}),
        ask("get_chart_values", "image", {"search": "image"}),
        ask("get_chart_contents", "/Chart.yaml", {}),
        ask("get_chart_dependencies", '"dependencies"', {}),
        ask("get_chart_images", '"imageCount"', {}),
        ask("get_chart_images", '"imageCount"', {"all": "true"}),
        ask("validate_chart_values", '"valid"', {"values": "nameOveride: other"}),
        ask("render_chart", "kind:", {}),
        ask("explain_chart", '"value"', {"path": "nameOverride"}),
        ask("diff_chart_versions", '"blockers"', {"to_values": "nameOverride: other"}),
    ]


def answered(question: Question, ask: Callable[[], str]) -> Sample:
    start = time.perf_counter()
    answer = ask()
    seconds = time.perf_counter() - start
    check(question.expected in answer, f"{question} gave {answer[:200]}")
    return Sample(seconds)


def measure(
    helm_tools: Path, questions: list[Question], home: Home, rounds: int, scratch: Path
) -> list[list[Sample]]:
    """For each question, its time on stdio, on HTTP and in `call`. Nothing is kept on disk."""
    port, env = free_port(), home | {"MCP_HELM_CACHE_DIR": ""}
    serve: Command = [helm_tools, "-max-result-bytes=0", f"-local-charts={scratch}"]
    listen = ["-mode=http", f"-httpListenAddr=127.0.0.1:{port}"]
    with on_stdio(serve, env) as server, on_port([*serve, *listen], port, env):

        def each_way(question: Question) -> list[Sample]:
            given = question.about | question.arguments
            message, connection = call(question.tool, given), Connection(port)
            words = [f"{name}={value}" for name, value in given.items()]
            ways: list[Callable[[], str]] = [
                lambda: text_of(server.ask(message)),
                lambda: text_of(connection.exchange(post(message))[1]),
                lambda: timed([helm_tools, "call", question.tool, *words], env)[2].decode(),
            ]
            trials = [partial(answered, question, way) for way in ways]
            # The servers have read the index or the chart before they are timed.
            alternate(1, *trials[:2])
            return alternate(rounds, *trials)

        return [each_way(question) for question in questions]


def milliseconds(sample: Sample) -> str:
    value = sample.seconds * 1000
    return f"{value:.1f}" if value < 10 else f"{value:.0f}"


def print_rows(questions: list[Question], columns: list[list[list[Sample]]]) -> None:
    """The last two columns are the usual size and ten times that."""
    for question, *cells in zip(questions, *columns, strict=True):
        growth = max(b.seconds / a.seconds for a, b in zip(*cells[-2:], strict=True))
        times = [" / ".join(map(milliseconds, cell)) for cell in cells]
        row(question.label(), *times, f"{growth:.0f}x")


def run(helm_tools: Path, charts: list[Chart], rounds: int, scratch: Path) -> None:
    ways = "ms on stdio / on HTTP, both running / as a whole `call`"
    columns, sizes = [], []
    for count in (USUAL_CHARTS, USUAL_CHARTS * 10):
        root = scratch / f"index{count}"
        make_repository(root, count)
        with web_server(root) as url:
            listed = root / "repositories.yaml"
            listed.write_text(json.dumps({"repositories": [{"name": "made", "url": url}]}))
            home = empty_home(scratch) | {"HELM_REPOSITORY_CONFIG": str(listed)}
            questions = about_repository(url, count)
            columns.append(measure(helm_tools, questions, home, rounds, scratch))
        sizes.append(f"{(root / 'index.yaml').stat().st_size / 1e6:.1f} MB")
    table(f"The tools on an index: {ways}", "Tool", *sizes, "Most growth")
    print_rows(questions, columns)

    archives = {chart.name: Path(shutil.copy(chart.archive, scratch)) for chart in charts}
    for count in (USUAL_TEMPLATES, USUAL_TEMPLATES * 10):
        archives[f"{count} templates"] = archive = scratch / f"made{count}.tgz"
        make_chart(archive, count)
    columns = []
    for archive in archives.values():
        questions = about_chart(archive)
        columns.append(measure(helm_tools, questions, empty_home(scratch), rounds, scratch))
    table(f"The tools on a chart: {ways}", "Tool", *archives, "Most growth")
    print_rows(questions, columns)
