"""The example backend, between `tasan dev` and a mail server, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox

BACKEND = Path(__file__).resolve().parents[2] / "examples" / "backend.py"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, f"waited a minute for {what}"
        time.sleep(0.25)


def test_a_user_who_loses_their_phone_gets_a_mail_and_a_wrong_signature_is_refused(tmp_path: Path) -> None:
    with ExitStack() as running:
        tasan = subprocess.Popen([os.environ["TASAN_BIN"], "dev", "--json", "--port", "0"], stdout=subprocess.PIPE)
        running.callback(tasan.kill)
        assert tasan.stdout
        ready = json.loads(tasan.stdout.readline())

        def api(method: str, path: str, body: object = None) -> Any:
            with closing(HTTPConnection(ready["url"].removeprefix("http://"))) as connection:
                headers = {"Authorization": f"Bearer {ready['api_key']}"}
                connection.request(method, path, json.dumps(body) if body else None, headers)
                answer = connection.getresponse()
                assert answer.status < 300, answer.read()
                return json.loads(answer.read() or "null")

        mail, mail_port = Mailbox(tmp_path / "mail"), free_port()
        mail_server = Controller(mail, hostname="127.0.0.1", port=mail_port, server_hostname="localhost")
        mail_server.start()
        running.callback(mail_server.stop)

        port, endpoint = free_port(), "/v1/endpoints/backend"
        secret = api("PUT", endpoint, {"url": f"http://127.0.0.1:{port}/", "events": ["user.unreachable"]})["secret"]
        env = {"WEBHOOK_SECRET": secret, "SMTP_SERVER": f"127.0.0.1:{mail_port}", "PORT": str(port)}
        running.callback(subprocess.Popen([sys.executable, BACKEND], env=env).kill)
        eventually("the backend to take a test", lambda: api("POST", f"{endpoint}/test")["delivered"])

        device = "/v1/users/ada@example.com/devices/installation-of-ada"
        api("PUT", device, {"token": "ExponentPushToken[ada]", "time_zone": "UTC"})
        api("DELETE", device)
        eventually("a mail", lambda: len(mail.mailbox))
        assert [message["To"] for message in mail.mailbox] == ["ada@example.com"]

        api("POST", f"{endpoint}/rotate", {"keep_old_minutes": 0})
        assert api("POST", f"{endpoint}/test")["error"] == "it answered 401"
