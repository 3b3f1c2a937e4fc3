"""Real worker processes, in the place of pods."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from pinfold_worker import protocol
from tests.conformance import zygote


class Zygote:
    def __init__(self, harness, **environment):
        self.harness, self._turn = harness, threading.Lock()
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            isolated = ("unshare", "--map-root-user", "--net")
            self._process = subprocess.Popen(
                [*isolated, sys.executable, "-P", zygote.__file__, harness, str(theirs.fileno())],
                env={"PATH": os.defpath, "LANG": "C.UTF-8"} | environment,
                pass_fds=[theirs.fileno()],
            )

    def fork(self, **request):
        with self._turn:
            self._line.send(json.dumps(request).encode())
            pid, descriptors, *_ = socket.recv_fds(self._line, 32, 1)
        assert pid, f"the harness {self.harness} did not load"
        return int(pid), socket.socket(fileno=descriptors[0])

    def close(self):
        self._process.kill()
        self._process.wait()
        self._line.close()


class Worker:
    """Its one way out leads to the port that `broker()` names, as a Service's address leads to some replica."""

    def __init__(self, directory, broker):
        self.directory, self._broker = directory, broker
        self.key = asyncio.get_running_loop().create_future()
        self.pid = None
        self._connections = set()

    async def start(self, source):
        (self.directory / "workspace").mkdir(parents=True)
        environment = {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": "6443",
            protocol.ENV_BROKER: "{}:{}".format(*zygote.BROKER),
            protocol.ENV_TRIPWIRE: "127.0.0.1:8082",
            protocol.ENV_NODE_IP: "127.0.0.1",
            protocol.ENV_POD_NAME: self.directory.name,
            protocol.ENV_SECRET: "single-use-canary",
            protocol.ENV_HARNESS: source.harness,
            protocol.ENV_MAX_PROCESSES: "4000",
        }
        self.pid, door = await asyncio.to_thread(source.fork, directory=str(self.directory), environment=environment)
        self._door = await asyncio.start_server(self._forward, sock=door)

    async def _forward(self, reader, writer):
        async def copy(source, sink):
            with suppress(OSError):
                while data := await source.read(2**16):
                    sink.write(data)
                    await sink.drain()
            sink.close()

        self._connections.add(asyncio.current_task())
        # asyncio does this only for a socket that it made itself.
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            upstream = await asyncio.open_connection("127.0.0.1", self._broker())
            await asyncio.gather(copy(reader, upstream[1]), copy(upstream[0], writer))
        writer.close()

    def strays(self):
        """How often anything in the worker looked up a name, or tried an address beyond loopback."""
        network = Path(f"/proc/{self.pid}/net")
        rows = [line.split() for line in (network / "snmp").read_text().splitlines()]
        counters = {
            names[0][:-1] + name: value
            for names, values in zip(rows[::2], rows[1::2], strict=True)
            for name, value in zip(names, values, strict=True)
        }
        counters |= {
            name: value
            for file in network.glob("snmp6")
            for name, value in map(str.split, file.read_text().splitlines())
        }
        return sum(int(counters.get(name, 0)) for name in ("IpOutNoRoutes", "UdpOutDatagrams", "Ip6OutNoRoutes"))

    async def stop(self):
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            self.pid = None
            self._door.close()
            await asyncio.gather(*self._connections)
