"""The real SDK, API, store and worker calls on loopback. Access checks are left to the cluster's tests."""

import asyncio
import secrets
from contextlib import AsyncExitStack
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from pinfold.api.ticket import TicketSpec
from pinfold.broker.calls import Lines
from pinfold.client import AsyncRun, AsyncSandbox
from pinfold.client.calls import Calls
from pinfold.client.connection import Connection
from pinfold.kube.cache import Cache
from pinfold.kube.resources import Key
from pinfold.server import app
from pinfold.server.access import Access
from pinfold.server.backend import Backend
from pinfold.server.tickets import Caller, Tickets
from pinfold.store.snapshots import Quota
from pinfold_worker.calls import serve
from pinfold_worker.protocol import key_digest
from tests.unit.engine.conftest import empty_sqlite, rig, sqlite_url, store  # noqa: F401


@pytest.fixture
def store_url(request):
    return request.getfixturevalue(getattr(request, "param", "sqlite_url"))


def returning(value):
    async def function(*_):
        return value

    return function


class Engine:
    def __init__(self, rig, directory, stack):  # noqa: F811
        self.rig, self._directory, self._stack = rig, directory, stack
        self.workers, self.dials, self._tasks = {}, 0, set()

    async def start(self):
        self.http = await self._stack.enter_async_context(aiohttp.ClientSession())
        self.lines = Lines(self._ring, "")
        broker = web.Application()
        broker.add_routes(self.lines.routes())
        runner = web.AppRunner(broker, handler_cancellation=True, shutdown_timeout=0.01)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.lines._address = f"127.0.0.1:{runner.addresses[0][1]}"

        quota = Quota(2**24, 2**25)
        self.backend = Backend(None, self.rig.store, self.rig.digests, self.rig.watched, self.lines, 100, quota)
        self.server = app.server(self.backend, "127.0.0.1", 0)
        self.server.config.load()
        self.server.lifespan = self.server.config.lifespan_class(self.server.config)
        await self.server.startup()
        self.url = f"http://127.0.0.1:{self.server.servers[0].sockets[0].getsockname()[1]}"

        self.connection = Connection(SimpleNamespace(session=lambda: self.http), "pinfold-system", self.url)
        self.calls = Calls(self.connection)
        self._stack.push_async_callback(self._stop)

    async def _stop(self):
        await self.calls.close()
        await self.connection._session.close()
        self.server.servers[0].close()
        self.drop_connections()
        tasks = [*self._tasks, *self.server.server_state.tasks]
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def drop_connections(self):
        for connection in list(self.server.server_state.connections):
            connection.transport.abort()

    async def _ring(self, worker_key, call):
        self.dials += 1
        if worker := self.workers.get(worker_key):
            self._tasks.add(asyncio.create_task(worker(call)))

    def claim(self, name, key, generation=1, spec=(), **status):
        pod = {"name": "pod", "uid": "pod", "workerKey": key_digest(key), "since": 0}
        status = {"leaseGeneration": generation, "pod": pod} | status
        return self.rig.put(self.rig.watched.claims, name, spec={"profile": "plain"} | dict(spec), status=status)

    def sandbox(self, worker=None, **spec):
        """A handle, with its `.root`. `worker(key, call)` takes the place of the real one."""
        name, key = f"box-{secrets.token_hex(3)}", secrets.token_hex(16)
        root = self._directory / name
        root.mkdir()
        real = serve.Calls(self.http, key, root).serve
        self.workers[key_digest(key)] = (lambda call: worker(key, call)) if worker else real
        uid = self.claim(name, key, spec=spec).metadata.uid
        handle = AsyncSandbox(self.connection, self.calls, Key("team", name), uid, 1)
        handle.root = root
        return handle

    def run(self, chat, uid):
        return AsyncRun(self.connection, "team", chat.requests[uid].metadata.name, uid)


@pytest.fixture
async def engine(rig, tmp_path, monkeypatch):  # noqa: F811
    async def cached(cache, _kube, key):
        return cache.get(key)

    monkeypatch.setattr(Cache, "refresh", cached)
    monkeypatch.setattr(Connection, "nonce", returning("nonce"))
    monkeypatch.setattr(Tickets, "authenticate", returning(Caller("ticket", TicketSpec(user="alice"), 0)))
    monkeypatch.setattr(Tickets, "require_valid", lambda *_: None)
    monkeypatch.setattr(Access, "allows", returning(True))
    async with AsyncExitStack() as stack:
        running = Engine(rig, tmp_path, stack)
        await running.start()
        yield running


@pytest.fixture
def box(engine):
    return engine.sandbox()
