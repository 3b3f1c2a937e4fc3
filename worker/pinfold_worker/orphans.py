"""The worker is PID 1, so the pod's orphans become its children. Each counts against the process limit until reaped."""

import asyncio
import os
import signal
from collections.abc import Iterator
from contextlib import suppress

SWEEP_SECONDS = 0.02
OWNER_SWEEPS = 50


async def reap_orphans() -> None:
    """Reap for ever, without taking an exit status from code in this process that waits for it."""
    exited = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, exited.set)
    waited: dict[int, int] = {}
    while True:
        if not waited:
            await exited.wait()
        await asyncio.sleep(SWEEP_SECONDS)
        exited.clear()
        waited = {pid: waited.get(pid, 0) + 1 for pid in _dead_children()}
        for pid, sweeps in waited.items():
            with suppress(ChildProcessError, ProcessLookupError):
                # What this process started is in its session or leads one. Its owner gets time to collect it.
                if os.getsid(pid) not in (pid, os.getsid(0)) or sweeps > OWNER_SWEEPS:
                    os.waitpid(pid, os.WNOHANG)


def _dead_children() -> Iterator[int]:
    if _has_exited(os.P_ALL, 0):
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        yield from (pid for pid in pids if _has_exited(os.P_PID, pid))


def _has_exited(kind: int, pid: int) -> bool:
    try:
        return os.waitid(kind, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except ChildProcessError:
        return False
