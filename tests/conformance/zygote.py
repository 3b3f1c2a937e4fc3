"""Loads one harness, and forks real workers from itself: each is PID 1, on a network of its own with only loopback.

Run as a program, in a user namespace. Importing an SDK takes seconds, and a fork takes milliseconds.
"""

import asyncio
import ctypes
import fcntl
import gc
import json
import os
import signal
import socket
import struct
import sys
import tempfile
from pathlib import Path

BROKER = ("127.0.0.1", 8081)
_NEW_MOUNTS, _NEW_PIDS, _NEW_NETWORK = 0x20000, 0x20000000, 0x40000000
_SET_INTERFACE_FLAGS, _SET_PARENT_DEATH_SIGNAL = 0x8914, 1
libc = ctypes.CDLL(None)


def raise_loopback():
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", 1))


def pod(line, request):
    """Hands the test the socket at which the worker expects its broker."""
    from pinfold_worker import __main__, inputs

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    assert libc.unshare(_NEW_MOUNTS | _NEW_PIDS | _NEW_NETWORK) == 0
    raise_loopback()
    with socket.create_server(BROKER) as door:
        socket.send_fds(line, [str(os.getpid()).encode()], [door.fileno()])
    line.close()
    if os.fork():
        signal.pause()  # Until the test ends this process, and with it the worker.
    libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    assert libc.mount(b"proc", b"/proc", b"proc", 0, None) == 0
    directory = Path(request["directory"])
    os.dup2(os.open(directory / "log", os.O_WRONLY | os.O_CREAT), 2)
    inputs.SKILLS, tempfile.tempdir = directory / "skills", str(directory)
    os.environ.update(request["environment"])
    __main__.main(directory / "workspace")


def main(harness, descriptor):
    from pinfold_worker import supervisor, turns  # noqa: F401
    from pinfold_worker.adapters.loading import load

    async def warmed_already(self):
        pass

    # As in its own image, the other harnesses cannot be imported.
    sys.modules.update(dict.fromkeys({"deepagents", "strands", "claude_agent_sdk"} - {harness}))
    raise_loopback()
    type(asyncio.run(load(harness))).warm = warmed_already
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    line = socket.socket(fileno=int(descriptor))
    line.set_inheritable(False)
    while request := line.recv(65536):
        if os.fork() == 0:
            try:
                pod(line, json.loads(request))
            finally:
                os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
