"""`helm-tools` beside Helm: rendering, and reading a large index."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from charts import Chart, web_server
from programs import Command, peak_of, timed
from report import Sample, alternate, check, middle, race_row, race_table

# A PEM block as it is, and in base64.
MADE_KEY = re.compile(rb"-----BEGIN |LS0tLS1CRUdJTi")


@dataclass(frozen=True)
class Race:
    chart: Chart
    ours: Sample
    helms: Sample
    makes_keys: bool

    def ratio(self) -> float:
        return self.helms.seconds / self.ours.seconds


def template(program: Path, chart: Chart) -> Command:
    return [program, "template", "release", chart.archive, "--namespace", "default"]


def race(helm_tools: Path, helm: Path, chart: Chart, rounds: int) -> Race | None:
    """`None` for a chart that both refuse."""
    ours, helms = template(helm_tools, chart), template(helm, chart)
    (_, status, output), (_, helm_status, expected) = timed(ours), timed(helms)
    check(status == helm_status, f"{chart.name}: we exit {status}, and Helm {helm_status}")
    if status:
        return None
    varying = set(expected.splitlines()) - set(timed(helms)[2].splitlines())
    missing = set(expected.splitlines()) - varying - set(output.splitlines())
    # A line with the time in it can be the same in two runs of Helm and differ in ours.
    check(len(missing) <= 2, f"{chart.name} lacks {sorted(missing)[:3]}")

    def trial(command: Command, peak: int) -> Sample:
        return Sample(timed(command)[0], peak)

    mine, theirs = alternate(rounds, *[partial(trial, c, peak_of(c)) for c in (ours, helms)])
    makes_keys = bool(varying and MADE_KEY.search(expected))
    return Race(chart, mine, theirs, makes_keys)


def mean(samples: list[Sample]) -> Sample:
    peaks = [sample.peak_bytes for sample in samples if sample.peak_bytes]
    return Sample(geometric_mean(sample.seconds for sample in samples), geometric_mean(peaks))


def templates(helm_tools: Path, helm: Path, charts: list[Chart], rounds: int) -> None:
    races = [found for chart in charts if (found := race(helm_tools, helm, chart, rounds))]
    ours, helms = [r.ours for r in races], [r.helms for r in races]
    race_table(f"`template`, whole process, on the {len(races)} charts that render", "Helm")
    race_row("Geometric mean", mean(ours), mean(helms), 10)
    race_row("Median", middle(ours), middle(helms), None)
    keyless = sorted((r for r in races if not r.makes_keys), key=Race.ratio)
    for worst in keyless[:3]:
        race_row(f"Lowest ratio, no keys: {worst.chart.name}", worst.ours, worst.helms, 5)
    for slowest in sorted(keyless, key=lambda r: -r.helms.seconds)[:2]:
        race_row(f"Slowest in Helm, no keys: {slowest.chart.name}", slowest.ours, slowest.helms, 5)
    for keyed in sorted((r for r in races if r.makes_keys), key=Race.ratio)[:1]:
        race_row(f"Lowest ratio, with keys: {keyed.chart.name}", keyed.ours, keyed.helms, None)
    fattest = max(races, key=lambda r: (r.ours.peak_bytes or 0) / (r.helms.peak_bytes or 1))
    race_row(f"Most memory beside Helm: {fattest.chart.name}", fattest.ours, fattest.helms, None)


def index(helm_tools: Path, helm: Path, source: Path, rounds: int, scratch: Path) -> None:
    root = scratch / "index"
    root.mkdir()
    shutil.copy(source, root / "index.yaml")
    env = os.environ | {f"HELM_{kind}_HOME": str(root / kind) for kind in ("CACHE", "CONFIG")}
    with web_server(root) as url:
        ours: Command = [helm_tools, "call", "list_repository_charts", f"repository_url={url}"]
        helms: Command = [helm, "repo", "add", "--force-update", "big", url]

        def trial(command: Command, peak: int) -> Sample:
            seconds, status, _ = timed(command, env)
            check(status == 0, f"{command[0]} refused the index")
            return Sample(seconds, peak)

        mine, theirs = alternate(
            rounds, *[partial(trial, c, peak_of(c, env)) for c in (ours, helms)]
        )
        found = json.loads(timed([helm, "search", "repo", "--devel", "-o", "json"], env)[2])
        names = sorted(entry["name"].removeprefix("big/") for entry in found)
        check(timed(ours)[2].decode().strip().split(", ") == names, "the chart names differ")
    race_table("A large index", "`helm repo add`")
    race_row(f"First answer from {source.stat().st_size / 1e6:.0f} MB", mine, theirs, 8)
