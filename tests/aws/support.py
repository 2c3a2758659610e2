"""The template, processes, ports and HTTP."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, TypeVar

from samcli.yamlhelper import yaml_parse

ROOT = Path(__file__).resolve().parents[2]
#: What `sam build` made, for arm64.
BUILD = ROOT / ".aws-sam" / "build"
#: What cargo made, for this machine.
BINARIES = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"
TASAN = os.environ.get("TASAN_BIN", BINARIES / "tasan")
LOOPBACK = "127.0.0.1"
T = TypeVar("T")


def read_template(folder: Path = ROOT) -> Any:
    """With intrinsic functions in their long form."""
    return json.loads(json.dumps(yaml_parse((folder / "template.yaml").read_text())))


def binary_name(function: Any) -> str:
    return Path(function["Properties"]["CodeUri"]).name


def functions(template: Any) -> dict[str, Any]:
    return {name: it for name, it in template["Resources"].items() if it["Type"] == "AWS::Serverless::Function"}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def eventually(what: str, check: Callable[[], T | None], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"waited {seconds:.0f} s for {what}"
        time.sleep(0.25)
    return value


@contextmanager
def serving(
    command: Sequence[str | Path], port: int, log: Path, env: Mapping[str, str], host: str = LOOPBACK
) -> Iterator[None]:
    """Runs a server until the block ends, and then ends it with all its children."""

    def listens() -> bool:
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex((host, port)) == 0

    with log.open("w") as output:
        process = subprocess.Popen(command, env={**os.environ, **env}, stdout=output, stderr=output, process_group=0)
    try:
        eventually(f"{command[0]} to listen", listens)
        yield
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def exchange(
    port: int, method: str, path: str, body: bytes | None, headers: Mapping[str, str], host: str = LOOPBACK
) -> tuple[int, dict[str, str], bytes]:
    connection = HTTPConnection(host, port, timeout=90)
    try:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, dict(response.getheaders()), response.read()
    finally:
        connection.close()


@dataclass(frozen=True)
class Client:
    """A JSON API."""

    port: int
    headers: Mapping[str, str]
    host: str = LOOPBACK

    def send(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        encoded = None if body is None else json.dumps(body).encode()
        status, _, answer = exchange(
            self.port, method, path, encoded, {"Content-Type": "application/json", **self.headers}, self.host
        )
        return status, answer

    def __call__(self, method: str, path: str, body: object = None) -> Any:
        status, answer = self.send(method, path, body)
        assert 200 <= status < 300, f"{method} {path}: {status} {answer!r}"
        return json.loads(answer or b"null")
