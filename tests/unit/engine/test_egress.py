"""The worker's forwarder, the real broker and store, and origins of our own on loopback."""

import asyncio
import socket
import ssl
from contextlib import suppress
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from sqlalchemy import select

from pinfold.broker.app import Broker
from pinfold.broker.egress import dialling, proxy
from pinfold.runs.presence import Presence
from pinfold.store import calls, schema
from pinfold_worker.protocol import key_digest
from pinfold_worker.proxy import Forwarder
from tests.certificates import self_signed
from tests.unit.engine.test_egress_rules import client_hello
from tests.unit.worker.conftest import until

KEY = "the-key-of-a-plain-worker"
PEM = self_signed("site.test")


@pytest.fixture
def store_url(sqlite_url):
    return sqlite_url


@pytest.fixture
async def origin(tmp_path):
    """A web server on two ports, and a bare socket that keeps what it is sent and echoes it."""
    origin = SimpleNamespace(requests=[], bare=[])

    async def answer(request):
        origin.requests.append(request)
        response = web.StreamResponse(headers={"Keep-Alive": "timeout=5", "X-Path": request.raw_path})
        body = await request.read()
        await response.prepare(request)
        await response.write(body or b"hello")
        return response

    async def echo(reader, writer):
        origin.bare.append(seen := bytearray())
        with suppress(OSError):
            while data := await reader.read(2**16):
                seen += data
                writer.write(data)
        writer.close()

    (tmp_path / "site.pem").write_text(PEM)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "site.pem")
    app = web.Application(client_max_size=2**24)
    app.router.add_route("*", "/{path:.*}", answer)
    runner = web.AppRunner(app, shutdown_timeout=0.01)
    await runner.setup()
    for context in (None, tls):
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    server = await asyncio.start_server(echo, "127.0.0.1", 0)
    origin.ports = [port for _, port in (*runner.addresses, server.sockets[0].getsockname())]
    origin.http, origin.https, origin.echo = origin.ports
    yield origin
    server.close()
    await runner.cleanup()


class World:
    def __init__(self, rig, origin):
        self.rig, self.origin, self.looked_up, self.writers = rig, origin, [], []
        self.names = {"site.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]}
        self.live = None

    def allow(self, *hosts, selector=None, **rule):
        egress = [{"host": host, "ports": self.origin.ports} | rule for host in hosts]
        self.rig.profile("deepagents", egress=egress, namespaceSelector=selector or {})

    def look_up(self, name):
        self.looked_up.append(name)
        if name not in self.names:
            raise socket.gaierror
        return self.names[name]

    async def read_claim(self, key):
        return self.live or self.rig.watched.claims.get(key)

    def claim(self, name="box", key=KEY, generation=1, **spec):
        pod = {"name": "pod", "uid": "pod", "workerKey": key_digest(key), "since": 0}
        status = {"leaseGeneration": generation, "pod": pod}
        return self.rig.put(self.rig.watched.claims, name, spec={"profile": "deepagents"} | spec, status=status)

    async def send(self, data):
        reader, writer = await asyncio.open_connection(*self.forwarder.server.sockets[0].getsockname())
        self.writers.append(writer)
        writer.write(data.encode() if isinstance(data, str) else data)
        return reader, writer

    async def connect(self, host="site.test", port=None):
        reader, writer = await self.send(f"CONNECT {host}:{port or self.origin.echo} HTTP/1.1\r\nHost: x\r\n\r\n")
        return int((await reader.readuntil(b"\r\n\r\n")).split()[1]), reader, writer

    async def status(self, *target):
        status, _, writer = await self.connect(*target)
        writer.close()
        return status

    async def journal(self, count):
        async def settled():
            rows = await self.rig.store.read(lambda db: db.execute(select(schema.calls).order_by("started_at")).all())
            return len(rows) == count and all(row.state == "done" for row in rows) and rows

        return await until(settled)

    async def results(self, count):
        return [row.result for row in await self.journal(count)]


@pytest.fixture
async def world(rig, chat, origin, monkeypatch):
    world = World(rig, origin)
    monkeypatch.setattr(dialling, "look_up", world.look_up)
    world.allow("site.test", "127.0.0.1")
    world.lease = await chat.begin()
    broker = Broker(rig.store, rig.watched, rig.digests, Presence(rig.store), "", proxy.Cluster((), world.read_claim))
    async with broker.serving("127.0.0.1", 0) as port:
        world.forwarder = Forwarder(("127.0.0.1", port), f"Bearer {broker.leases.sign(world.lease)}")
        url = (await world.forwarder.start())["HTTPS_PROXY"]
        async with aiohttp.ClientSession(proxy=url) as world.http:
            yield world
        for writer in world.writers:
            writer.close()
        world.forwarder.server.close()


async def test_http_and_tls_go_through_whole_and_are_journalled(world, origin, chat):
    body, trust = bytes(range(256)) * 8192, ssl.create_default_context(cadata=PEM)
    for url in (f"http://site.test:{origin.http}", f"https://site.test:{origin.https}"):
        async with world.http.post(f"{url}/a%2Fb?c=d", data=body, ssl=trust, headers={"Connection": "close"}) as reply:
            assert (await reply.read(), reply.headers["X-Path"]) == (body, "/a%2Fb?c=d")
    plain, tunnel = await world.journal(2)
    assert (plain.kind, plain.target, plain.result) == ("egress", f"site.test:{origin.http}", "Succeeded")
    assert tunnel.reply.structured["address"] == "127.0.0.1" and tunnel.reply.structured["bytesSent"] > len(body)
    assert (await chat.run(world.lease.run)).exposed
    assert plain.target in await world.rig.store.read(calls.notice_of_lost_effects, await chat.row())


@pytest.mark.parametrize("tunnel", [False, True])
async def test_the_origin_gets_one_request_for_the_allowed_site_and_no_token(world, origin, tunnel):
    site = f"site.test:{origin.http}"
    opening = f"CONNECT {site} HTTP/1.1\r\nHost: x\r\n\r\nGET /" if tunnel else f"GET http://{site}/"
    others = "Host: other.test\r\nX-Forwarded-Host: other.test\r\nProxy-Authorization: Basic eA==\r\n"
    reader, _ = await world.send(f"{opening} HTTP/1.1\r\n{others}Accept: a\r\n\r\nGET /2 HTTP/1.1\r\n{others}\r\n")
    assert (await reader.read()).count(b"hello") == 1
    assert [dict(seen.headers) for seen in origin.requests] == [{"Host": site, "Accept": "a", "Connection": "close"}]


async def test_a_tunnel_sends_nothing_to_another_site(world, origin):
    attempts = [
        ("site.test", client_hello("other.test"), "OtherSite"),
        ("site.test", client_hello(None), "OtherSite"),
        ("127.0.0.1", client_hello("other.test"), "OtherSite"),
        ("site.test", b"GET http://other.test/ HTTP/1.1\r\nHost: site.test\r\n\r\n", "OtherSite"),
        ("site.test", b"\r\nGET / HTTP/1.1\r\nHost: other.test\r\n\r\n", "UnknownProtocol"),
        ("site.test", b"\x16\x03\x01\x00\x00", "UnknownProtocol"),
    ]
    for host, opening, _ in attempts:
        _, reader, writer = await world.connect(host)
        writer.write(opening)
        assert await reader.read() == b""
    assert await world.results(len(attempts)) == [result for *_, result in attempts]
    assert not any(origin.bare)
    for host, name in (("site.test", "Site.Test"), ("127.0.0.1", None)):
        _, reader, writer = await world.connect(host)
        writer.write(hello := client_hello(name))
        assert await reader.readexactly(len(hello)) == hello


async def test_any_protocol_carries_anything_to_its_end_until_it_is_withdrawn(world):
    world.allow("site.test", "127.0.0.1", anyProtocol=True)
    _, reader, writer = await world.connect()
    writer.write(b"SSH-2.0-x\r\n")
    writer.write_eof()
    assert await reader.read() == b"SSH-2.0-x\r\n"
    _, reader, _ = await world.connect()
    world.allow("site.test", "127.0.0.1")
    assert await world.results(2) == ["Succeeded", "HostNotAllowed"]


async def test_an_unlisted_name_is_refused_and_never_looked_up(world, origin, chat):
    async with world.http.get(f"http://other.test:{origin.http}/") as reply:
        assert reply.status == 403
        assert f"other.test:{origin.http} is not in the egress of SandboxProfile deepagents" in reply.reason
    assert await world.status("other.test") == 403
    assert await world.results(2) == ["HostNotAllowed"] * 2
    assert (world.looked_up, origin.bare, origin.requests) == ([], [], [])
    assert not (await chat.run(world.lease.run)).exposed


async def test_a_listed_name_does_not_open_an_inside_address(world, origin):
    world.allow("site.test", "gone.test")
    assert (await world.status(), await world.status("gone.test")) == (403, 502)
    assert await world.results(2) == ["AddressNotAllowed", "NameNotFound"]
    assert origin.bare == []


async def test_the_address_that_was_checked_is_the_one_dialled(world, origin):
    dialled = []
    async with await asyncio.start_server(lambda *ends: dialled.append(ends), "127.0.0.2", origin.echo):
        world.names["site.test"] = ["127.0.0.2", "::ffff:127.0.0.1"]
        assert await world.status() == 200
    assert (await world.journal(1))[0].reply.structured["address"] == "127.0.0.1"
    assert (dialled, world.looked_up) == ([], ["site.test"])


@pytest.mark.parametrize("edit", ["name", "address", "selector"])
async def test_an_edit_takes_effect_at_once_on_open_connections_too(world, edit):
    _, reader, _ = await world.connect()
    hosts = {"name": ["127.0.0.1"], "address": ["site.test"]}.get(edit, ["site.test", "127.0.0.1"])
    world.allow(*hosts, selector={"matchLabels": {"a": "b"}} if edit == "selector" else None)
    assert await reader.read() == b""
    assert await world.status() == 403
    world.allow("*.test", "127.0.0.1")
    assert await world.status() == 200


async def test_the_end_of_the_lease_cuts_and_refuses(world, origin, chat):
    _, reader, _ = await world.connect()
    await chat.commit(world.lease)
    assert await reader.read() == b""
    assert await world.status() == 409
    assert await world.results(1) == ["StaleLease"]
    assert (len(origin.bare), world.looked_up) == (1, ["site.test"])


async def test_only_a_lease_or_a_plain_workers_key_is_taken(world, origin, monkeypatch):
    monkeypatch.setattr("pinfold.broker.egress.holders._CACHE_LAG_SECONDS", 0)
    world.claim()
    world.claim("of-a-turn", "another-key", conversation="c")
    for world.forwarder.credentials in (
        "",
        "Bearer x",
        f"Bearer {KEY}",
        f"Worker {key_digest(KEY)}",
        "Worker another-key",
    ):
        assert await world.status() == 407
    assert origin.bare == []


async def test_a_plain_sandbox_is_fenced_by_its_claim(world, origin):
    world.forwarder.credentials = f"Worker {KEY}"
    replaced, claim = world.claim(key="next", generation=2), world.claim()
    status, reader, _ = await world.connect()
    assert (status, await world.status("other.test")) == (200, 403)

    world.live = replaced  # The cache has not heard yet.
    assert await world.status() == 409
    world.claim(key="next", generation=2)
    assert await reader.read() == b""
    rows = [(row.run, row.tool, row.generation, row.result) for row in await world.journal(2)]
    assert rows == [(claim.metadata.uid, "box", 1, result) for result in ("StaleLease", "HostNotAllowed")]
    assert len(origin.bare) == 1


async def test_connections_and_idle_time_are_bounded(world, monkeypatch):
    monkeypatch.setattr(proxy, "MAX_CONNECTIONS", 2)
    assert (await world.connect())[0] == 200
    _, reader, writer = await world.connect()
    assert await world.status() == 429
    monkeypatch.setattr(proxy, "IDLE_SECONDS", 0.01)
    writer.write(hello := client_hello("site.test"))
    assert hello.startswith(await reader.read())
    await until(lambda: world.rig.store.read(lambda db: db.scalar(select(1).where(schema.calls.c.result == "Idle"))))
    assert await world.status() == 200


async def test_bad_requests_get_400_and_show_no_token(world, origin):
    site = f"site.test:{origin.http}"
    for request in (
        "POST /worker/v1/events HTTP/1.1\r\n \0\r\n\r\n",
        "CONNECT /x HTTP/1.1\r\n\0\r\n\r\n",
        f"GET http://{site}/ HTTP/1.1\r\n\0\r\n\r\n",
        f"GET https://{site}/ HTTP/1.1\r\nHost: x\r\n\r\n",
        f"GET http://{site}@other.test/ HTTP/1.1\r\nHost: x\r\n\r\n",
        f"POST http://{site}/ HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
    ):
        reply = await (await world.send(request))[0].read()
        assert reply.startswith(b"HTTP/1.1 400 Pinfold") and b"Bearer" not in reply, request
    assert origin.requests == []
