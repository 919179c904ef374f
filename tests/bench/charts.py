"""The charts under test, served on loopback by nginx and by a real registry."""

import os
import shutil
import socket
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from programs import free_port, on_port


@dataclass(frozen=True)
class Chart:
    name: str
    archive: Path


def find(folder: Path) -> list[Chart]:
    """From the smallest archive to the largest."""
    charts = []
    for archive in sorted(folder.glob("*.tgz"), key=lambda path: path.stat().st_size):
        with tarfile.open(archive) as tar:
            charts.append(Chart(next(iter(tar)).name.split("/")[0], archive.resolve()))
    return charts


@contextmanager
def web_server(root: Path) -> Iterator[str]:
    port, config = free_port(), root / "nginx.conf"
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary = " ".join(f"{kind}_temp_path {root}/.{kind};" for kind in kinds)
    config.write_text(f"""
        daemon off; master_process off; pid {root}/nginx.pid; events {{}}
        http {{
            access_log off; sendfile on; {temporary}
            server {{ listen 127.0.0.1:{port}; root {root}; }}
        }}
    """)
    with on_port(["nginx", "-e", "stderr", "-c", config], port):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def repository(helm: Path, charts: list[Chart], root: Path) -> Iterator[str]:
    root.mkdir()
    for chart in charts:
        shutil.copy(chart.archive, root)
    with web_server(root) as url:
        subprocess.run([helm, "repo", "index", root, "--url", url], check=True)
        yield url


@contextmanager
def registry(helm: Path, charts: list[Chart], root: Path) -> Iterator[str | None]:
    """mcp-helm takes a port for a tag, so this needs port 80. `None` if that cannot be had."""
    host = f"127.80.{os.getpid() >> 8 & 255}.{os.getpid() & 255}"
    try:
        socket.create_server((host, 80)).close()
    except OSError as error:
        print(f"\nNot run: OCI, since {host}:80 cannot be used: {error}.")
        yield None
        return
    root.mkdir()
    config = root / "registry.yml"
    config.write_text(
        "version: 0.1\nlog: {level: error, accesslog: {disabled: true}}\n"
        f"storage: {{filesystem: {{rootdirectory: {root}}}}}\nhttp: {{addr: '{host}:80'}}\n"
    )
    with on_port(["docker-registry", "serve", config], 80, host=host):
        url = f"oci://{host}/charts"
        for chart in charts:
            push = [str(helm), "push", "--plain-http", str(chart.archive), url]
            subprocess.run(push, check=True, capture_output=True)
        yield url
