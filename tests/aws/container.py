"""A network namespace that stands in for a container of `sam local`, where there is no Docker. It needs root."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

#: The two ends of its only link.
BRIDGE, CONTAINER = "10.213.77.1", "10.213.77.2"


def ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


@contextmanager
def running_container(folder: Path) -> Iterator[list[str | Path]]:
    """Gives the words to put before a command to run it inside."""
    name, hosts = f"tasan{os.getpid()}", folder / "hosts"
    # What `--add-host host.docker.internal:host-gateway` does.
    hosts.write_text(f"127.0.0.1 localhost\n{BRIDGE} host.docker.internal\n")
    ip(f"netns add {name}")
    try:
        ip(f"link add {name} type veth peer name eth0 netns {name}")
        ip(f"address add {BRIDGE}/30 dev {name}")
        ip(f"link set {name} up")
        ip(f"-netns {name} address add {CONTAINER}/30 dev eth0")
        ip(f"-netns {name} link set eth0 up")
        ip(f"-netns {name} link set lo up")
        # The mount is the command's own, since `ip netns exec` gives it a mount namespace too.
        yield ["ip", "netns", "exec", name, "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', hosts]
    finally:
        ip(f"netns delete {name}")
