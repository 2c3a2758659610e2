"""`tasan dev`, for its fake Expo and Graph and for its AWS services."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import TASAN, Client, eventually, free_port, serving


def token(phone: str) -> str:
    return f"ExponentPushToken[{phone}]"


@dataclass(frozen=True)
class Dev:
    client: Client
    #: What it wrote for `sam local --env-vars`.
    variables: dict[str, str]

    def pushes(self, phone: str) -> list[Any]:
        return [push for push in self.client("GET", "/dev/expo/inbox")["items"] if push["token"] == token(phone)]


@contextmanager
def running_dev(folder: Path, *options: str) -> Iterator[Dev]:
    port, variables = free_port(), folder / "env.json"
    # Its own Teams half reads the same fake tenant, and would use up the limits.
    command = [TASAN, "dev", "--port", str(port), "--graph-rate", "0", "--sam-env", variables, *options]
    with serving(command, port, folder / "log", {}):
        client = Client(port, {})
        eventually("tasan dev to answer", lambda: client("GET", "/openapi.json"))
        yield Dev(client, json.loads(variables.read_text())["Parameters"])
