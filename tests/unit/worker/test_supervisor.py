"""The real `pinfold-worker` as PID 1 of its own namespace, with the test as its broker."""

import asyncio
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from msgspec import msgpack

from pinfold_worker import channel, protocol
from pinfold_worker.pod import Fatal
from pinfold_worker.protocol import Announcement, Assignment, Failure, ModelChoice, Turn, key_digest
from tests.unit.worker.conftest import until

LAUNCH = "import sys, pathlib, pinfold_worker.__main__ as m; m.main(pathlib.Path(sys.argv[1]))"
# A third party's adapter, which is careless with what it prints.
ADAPTER = """
import logging, sys
from pinfold_worker.adapters.shell import run_shell

class Shell:
    state_formats = ("none",)
    async def warm(self): pass
    async def run(self, context):
        print(context.turn.input, flush=True)
        logging.getLogger("sdk").error(context.turn.input)
        result = await run_shell(context.turn.input, context.workspace)
        if result.failed:
            raise ValueError(context.turn.input)
        return result.text
"""


class Pod:
    def __init__(self, directory):
        self.directory, self.process, self.announce_statuses = directory, None, []
        self.announcements, self.channels, self.outcomes = [], [], asyncio.Queue()
        self.tripwire, self.closed = socket.socket(), socket.socket()
        for reserved in (self.tripwire, self.closed):
            reserved.bind(("127.0.0.1", 0))
        self.runner = web.ServerRunner(web.Server(self.serve), shutdown_timeout=0.01)
        self.runs = 0

    async def serve(self, request):
        if request.path == protocol.CHANNEL_PATH:
            await (connection := web.WebSocketResponse()).prepare(request)
            self.channels.append((request.headers["Authorization"].removeprefix("Bearer "), connection))
            async for _ in connection:
                pass
            return connection
        if request.path == protocol.ANNOUNCE_PATH:
            self.announcements.append(msgpack.decode(await request.read(), type=Announcement))
            return web.Response(status=self.announce_statuses.pop(0) if self.announce_statuses else 204)
        kind = protocol.Commit if request.path == protocol.COMMIT_PATH else Failure
        self.outcomes.put_nowait(msgpack.decode(await request.read(), type=kind))
        return web.Response(status=204)

    async def start(self, harness="", **changed):
        (self.directory / "third.py").write_text(ADAPTER)
        (info := self.directory / "third-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: third\n")
        (info / "entry_points.txt").write_text("[pinfold.adapters]\nshell = third:Shell\nbroken = absent:Adapter\n")
        env = {
            "PATH": os.defpath,
            "PYTHONPATH": str(self.directory),
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(self.closed.getsockname()[1]),
            protocol.ENV_BROKER: self.address,
            protocol.ENV_TRIPWIRE: f"127.0.0.1:{self.tripwire.getsockname()[1]}",
            protocol.ENV_NODE_IP: "127.77.0.1",
            protocol.ENV_POD_NAME: "sandbox-1",
            protocol.ENV_SECRET: "single-use",
            protocol.ENV_HARNESS: harness,
            protocol.ENV_MAX_PROCESSES: "4000",
        } | changed
        isolated = ("unshare", "--map-user=1000", "--map-group=1000", "--pid", "--mount-proc", "--kill-child")
        self.process = await asyncio.create_subprocess_exec(
            *(*isolated, sys.executable, "-c", LAUNCH, self.directory),
            env={name: value for name, value in env.items() if value is not None},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )

    async def assign(self, command):
        await until(lambda: self.channels)
        self.runs += 1
        turn = command and Turn(
            str(self.runs), command, "", "", {}, ModelChoice("OpenAI", "", 1), [], False, self.runs - 1
        )
        await self.channels[-1][1].send_bytes(msgpack.encode(Assignment(turn, "token")))

    async def run(self, command):
        await self.assign(command)
        return await self.outcomes.get()

    def children(self, pid):
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    @property
    def worker(self):
        return self.children(self.process.pid)[0]

    async def last_words(self):
        assert await self.process.wait() == 1
        return (await self.process.stdout.read()).decode().splitlines()[-1]


@pytest.fixture
async def pod(tmp_path):
    pod = Pod(tmp_path)
    await pod.runner.setup()
    await web.TCPSite(pod.runner, "127.0.0.1", 0).start()
    pod.address = f"127.0.0.1:{pod.runner.addresses[0][1]}"
    with pod.tripwire, pod.closed:
        yield pod
    if pod.process:
        with suppress(ProcessLookupError):
            pod.process.kill()
        await pod.process.communicate()
    await pod.runner.cleanup()


async def test_no_channel_opens_until_the_seal_holds_and_is_noted(pod):
    pod.tripwire.listen()
    await pod.start()
    await until(lambda: len(pod.announcements) > 1)
    assert pod.announcements[0].seal.tripwire_reachable
    assert not pod.channels
    pod.announce_statuses = [503, 503, 503]
    pod.tripwire.close()
    [(key, _)] = await until(lambda: pod.channels)
    last = pod.announcements[-1]
    assert (last.seal.sealed, last.secret, last.worker_key) == (True, "single-use", key_digest(key))
    assert not pod.announce_statuses

    os.kill(pod.worker, signal.SIGTERM)
    assert await pod.process.wait() == 143


async def test_a_refused_announcement_ends_the_worker(pod):
    pod.announce_statuses = [403]
    await pod.start()
    assert "announcement was refused" in await pod.last_words()


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"harness": "other"}, "no adapter for the harness other"),
        ({"harness": "broken"}, "failed to load: ModuleNotFoundError: No module named 'absent'"),
        ({"KUBERNETES_SERVICE_HOST": None}, "KUBERNETES_SERVICE_HOST"),
    ],
)
async def test_a_worker_that_cannot_start_says_why(pod, settings, said):
    await pod.start(**settings)
    assert said in await pod.last_words()
    assert not pod.announcements


async def test_commands_cannot_see_into_the_worker_or_reach_its_log(pod):
    await pod.start("shell")
    seen = (await pod.run("env; cat /proc/1/environ; grep processes /proc/1/limits")).output
    assert "single-use" not in seen
    assert "Permission denied" in seen
    assert seen.split()[-3:-1] == ["4000", "4000"]

    assert (await pod.run("echo private-words; false")).message == "The harness raised ValueError"
    os.kill(pod.worker, signal.SIGTERM)
    log, _ = await pod.process.communicate()
    assert b"ValueError" in log
    assert b"private-words" not in log


async def test_orphans_are_reaped_and_a_stopped_turn_leaves_no_process(pod):
    await pod.start("shell")
    await pod.run("for i in 1 2 3; do (true &); done; setsid sleep 100 & true")
    await until(lambda: len(pod.children(pod.worker)) == 1)
    await pod.assign("setsid sleep 100 & touch begun; wait")
    await until((pod.directory / "begun").exists)
    await pod.assign(None)
    await until(lambda: not pod.children(pod.worker))


async def test_a_silent_engine_is_dialled_again_and_at_last_given_up(pod, monkeypatch):
    monkeypatch.setattr(channel, "SILENCE_SECONDS", 0.01)
    async with aiohttp.ClientSession() as session:
        listening = asyncio.create_task(channel.listen(session, f"http://{pod.address}", "key", print))
        await until(lambda: len(pod.channels) > 2)
        monkeypatch.setattr(channel, "ORPHANED_SECONDS", 0)
        with pytest.raises(Fatal, match="Nothing was heard"):
            await listening
