"""Every sample event, through its binary under AWS's runtime interface emulator: `sam local invoke` less Docker."""

import json
import os
import platform
import shutil
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest
from samcli.lib.providers.sam_function_provider import SamFunctionProvider
from samcli.lib.providers.sam_stack_provider import SamLocalStackProvider
from samcli.local.lambdafn.env_vars import EnvironmentVariables

from container import BRIDGE, CONTAINER, running_container
from dev import Dev, running_dev
from support import BINARIES, BUILD, LOOPBACK, ROOT, Client, binary_name, free_port, functions, read_template, serving

# In the template's order, so that `register` has made the sample user before `api` needs it.
FUNCTIONS = functions(read_template())
EVENTS = sorted((ROOT / "events").iterdir())
ARM64 = [] if platform.machine() == "aarch64" else [shutil.which("qemu-aarch64") or "qemu-aarch64"]


def events_of(function: str) -> list[Path]:
    return [event for event in EVENTS if event.name.startswith(f"{binary_name(FUNCTIONS[function])}-")]


@pytest.fixture(scope="module")
def sam() -> Any:
    """SAM's own reading of the template."""
    return SamFunctionProvider(SamLocalStackProvider.get_stacks(str(ROOT / "template.yaml"))[0])


def variables_of(function: Any, dev: Dev) -> dict[str, str]:
    """What `sam local` passes: the variables that the template declares, with the file's values over them."""
    given = EnvironmentVariables(
        function.name,
        function.memory,
        function.timeout,
        function.handler,
        variables=function.environment["Variables"],
        override_values=dev.variables,
    )
    return dict(given.resolve())


def run_events(
    function: str,
    binary: Sequence[str | Path],
    env: dict[str, str],
    folder: Path,
    inside: Sequence[str | Path] = (),
    host: str = LOOPBACK,
) -> None:
    emulator, port, log = folder / "rie", free_port(), folder / "log"
    machine = platform.machine().replace("aarch64", "arm64")
    shutil.copy(str(files("samcli") / f"local/rapid/aws-lambda-rie-{machine}"), emulator)
    emulator.chmod(0o755)
    addresses = [
        f"--runtime-interface-emulator-address={host}:{port}",
        f"--runtime-api-address=127.0.0.1:{free_port()}",
    ]

    assert events_of(function)
    with serving([*inside, emulator, *addresses, *binary], port, log, env, host):
        for path in events_of(function):
            event = json.loads(path.read_text())
            answer = Client(port, {}, host)("POST", "/2015-03-31/functions/function/invocations", event)
            if "Records" in event:
                assert answer == {"batchItemFailures": []}, f"{path.name}: {log.read_text()}"
            elif "rawPath" in event:
                assert 200 <= answer.get("statusCode", 0) < 300, f"{path.name}: {answer}"
            else:
                assert answer is None, f"{path.name}: {answer}"
    assert '"level":"ERROR"' not in log.read_text()


def test_every_event_has_a_function() -> None:
    assert sorted(event for function in FUNCTIONS for event in events_of(function)) == EVENTS


@pytest.mark.parametrize("function", FUNCTIONS)
def test_what_sam_built_for_arm64_handles_its_events(function: str, sam: Any, dev: Dev, tmp_path: Path) -> None:
    env = {**variables_of(sam.get(function), dev), "QEMU_LD_PREFIX": "/usr/aarch64-linux-gnu"}
    run_events(function, [*ARM64, BUILD / function / "bootstrap"], env, tmp_path)


@pytest.fixture(scope="module")
def bridged(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[list[str | Path], Dev]]:
    if os.geteuid() != 0:
        pytest.skip("a network namespace needs root")
    folder = tmp_path_factory.mktemp("container")
    with running_container(folder) as inside, running_dev(folder, "--sam-bridge", BRIDGE) as dev:
        yield inside, dev


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_in_a_container_handles_its_events(
    function: str, sam: Any, bridged: tuple[list[str | Path], Dev], tmp_path: Path
) -> None:
    inside, dev = bridged
    binary = BINARIES / binary_name(FUNCTIONS[function])
    run_events(function, [binary], variables_of(sam.get(function), dev), tmp_path, inside, CONTAINER)


def test_the_bridge_serves_nothing_without_its_secret(bridged: tuple[list[str | Path], Dev]) -> None:
    _, dev = bridged
    expo = urlsplit(dev.variables["TASAN_EXPO_URL"])
    bridge = Client(expo.port or 0, {}, BRIDGE)
    assert bridge.send("GET", f"{expo.path}/inbox")[0] == 200
    paths = ["/expo/inbox", "/guess/expo/inbox", "/dev/expo/inbox", "/v1/users", "/console", "/openapi.json"]
    assert {bridge.send("GET", path)[0] for path in paths} == {404}
    with pytest.raises(ConnectionRefusedError):
        Client(dev.client.port, {}, BRIDGE).send("GET", "/openapi.json")
