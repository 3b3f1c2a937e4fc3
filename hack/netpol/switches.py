"""Ways for a test to make the network misbehave."""

import json
import socket
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Switches:
    # When false, every policy is ignored.
    enforce: bool = True
    # For this many seconds after it starts, a pod's own policies do not apply.
    delay: float = 0
    # UIDs of pods that lose all traffic, on established connections too.
    cut_off: list[str] = field(default_factory=list)


def send(path: Path, switches: Switches) -> None:
    """Returns once the kernel has the rules."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(30)
        connection.connect(str(path))
        connection.sendall(json.dumps(asdict(switches)).encode() + b"\n")
        if not connection.recv(16):
            raise ConnectionError("The policy enforcer did not apply the switches.")
