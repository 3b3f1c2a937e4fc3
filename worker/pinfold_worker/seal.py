"""Finds out whether the network policy holds, before any user code runs.

A policy that drops packets shows only as silence, and so does a network that is not up yet. So silence counts only
between two good connections to the broker, for several probes at once, and for well over a round trip.
"""

import errno
import select
import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

from pinfold_worker.protocol import SealReport

Address = tuple[str, int]

PROBES = 4
MARGIN_SECONDS = 0.05
# Any other error is the probe's own trouble, or came after it connected, and proves no seal.
_BLOCKED = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EPERM, errno.EACCES)


class Targets(NamedTuple):
    broker: Address
    tripwire: Address
    api_server: Address
    node: Address


def check(targets: Targets, patience: float = 0.1) -> SealReport | None:
    """One round, which blocks. None means that the broker did not answer within `patience`, so nothing is known."""
    if _round_trip(targets.broker, patience) is None:
        return None
    with ExitStack() as stack:
        probes = [
            [_Probe(address, stack) for address in (targets.api_server, targets.tripwire, targets.node)]
            for _ in range(PROBES)
        ]
        if (round_trip := _round_trip(targets.broker, patience)) is None:
            return None
        time.sleep(MARGIN_SECONDS + 3 * round_trip)
        return SealReport(*(any(probe.got_through() for probe in column) for column in zip(*probes, strict=True)))


def check_in_background(targets: Targets) -> Future[SealReport | None]:
    return ThreadPoolExecutor(1).submit(check, targets)


def _socket(address: Address) -> socket.socket:
    return socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET)


def _round_trip(address: Address, patience: float) -> float | None:
    with _socket(address) as connection:
        connection.settimeout(patience)
        began = time.monotonic()
        return time.monotonic() - began if connection.connect_ex(address) == 0 else None


class _Probe:
    def __init__(self, address: Address, stack: ExitStack) -> None:
        self._socket = stack.enter_context(_socket(address))
        self._socket.setblocking(False)
        self._error = self._socket.connect_ex(address)

    def got_through(self) -> bool:
        if self._error != errno.EINPROGRESS:
            return self._error not in _BLOCKED
        answers = select.poll()
        answers.register(self._socket, select.POLLOUT)
        return bool(answers.poll(0)) and self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) not in _BLOCKED
