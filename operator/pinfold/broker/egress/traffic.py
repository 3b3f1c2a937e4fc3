"""Carries a connection that has been allowed, and keeps it to the one site that it was allowed for."""

import asyncio
import re
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import h11

from pinfold.broker.egress import hello
from pinfold.broker.egress.rules import Denied, Target
from pinfold.broker.egress.streams import End, Http

_ABSOLUTE = re.compile(r"http://([^/?#]*)([^#]*)", re.IGNORECASE)
# Headers for one hop, and those by which a front end can be told to serve another site.
_DROPPED = re.compile(
    rb"host|connection|keep-alive|proxy-.*|te|trailer|upgrade|http2-settings|forwarded"
    rb"|x[-_](forwarded[-_](host|server)|host|original[-_](host|url)|rewrite[-_]url|http[-_]host[-_]override)"
)
_CLOSE = (b"Connection", b"close")


def target_of(request: h11.Request) -> Target:
    if request.method == b"CONNECT":
        return Target.parse(request.target.decode())
    if match := _ABSOLUTE.fullmatch(request.target.decode()):
        return Target.parse(match[1], 80)
    raise Denied(400, "BadTarget", "The proxy takes CONNECT, and requests for http:// URLs.")


async def carry(client: Http, request: h11.Request, origin: End, target: Target, any_protocol: bool) -> None:
    if request.method == b"CONNECT":
        client.end.unread(client.state.trailing_data[0])
        await client.send(h11.Response(status_code=200, reason="Connection established", headers=[]))
        await (_both_ways(client.end, origin) if any_protocol else _tunnel(client.end, origin, target))
    else:
        match = _ABSOLUTE.fullmatch(request.target.decode())
        assert match
        await _exchange(client, request, "/" + match[2].removeprefix("/"), origin, target)
    await client.end.flush()


async def _tunnel(client: End, origin: End, target: Target) -> None:
    """Nothing reaches the origin until the client has shown which site it wants."""
    first = await client.read(1)
    if first == hello.HANDSHAKE:
        try:
            records, message = await hello.read_hello(client.read_exactly)
            names = [name.lower().removesuffix(b".") for name in hello.server_names(message)]
        except ValueError:
            raise Denied(403, "UnknownProtocol", "The tunnel does not begin with a TLS ClientHello.") from None
        # With no name, a shared address answers with its default site.
        if names != [str(target.host).encode()] and (names or isinstance(target.host, str)):
            raise Denied(403, "OtherSite", "The TLS server name is not the tunnel's host.")
        await origin.write(records)
        await _both_ways(client, origin)
    elif first:
        client.unread(first)
        inner = Http(client, h11.SERVER)
        try:
            request = await inner.request()
        except h11.RemoteProtocolError:
            raise Denied(403, "UnknownProtocol", "A tunnel may carry only TLS or HTTP.") from None
        if request.method == b"CONNECT" or not request.target.startswith(b"/"):
            raise Denied(403, "OtherSite", "A request in a tunnel must be for a path.")
        await _exchange(inner, request, request.target.decode(), origin, target)


async def _both_ways(client: End, origin: End) -> None:
    await _alongside(origin.pour_into(client), client.pour_into(origin))


async def _exchange(client: Http, request: h11.Request, path: str, end: End, target: Target) -> None:
    """One request, framed afresh, so that no second one can hide behind it with another Host."""
    names = {name for name, _ in request.headers}
    if {b"content-length", b"transfer-encoding"} <= names:
        raise Denied(400, "BadRequest", "A request cannot have both Content-Length and Transfer-Encoding.")
    origin = Http(end, h11.CLIENT)
    host = (b"Host", str(target).removesuffix(":80").encode())
    await origin.send(h11.Request(method=request.method, target=path, headers=[host, *_passed(request), _CLOSE]))

    async def upload() -> None:
        while isinstance(event := await client.receive(), h11.Data):
            with suppress(OSError, h11.LocalProtocolError):  # An origin may answer without reading it all.
                await origin.send(event)
        with suppress(OSError, h11.LocalProtocolError):
            await origin.send(h11.EndOfMessage())
        await client.end.drain_away()
        raise ConnectionResetError

    async def download() -> None:
        while not isinstance(event := await origin.receive(), h11.EndOfMessage):
            if isinstance(event, h11.Response):
                headers = [*_passed(event), _CLOSE]
                await client.send(h11.Response(status_code=event.status_code, reason=event.reason, headers=headers))
            elif isinstance(event, h11.Data | h11.InformationalResponse):
                await client.send(event)
            else:
                raise ConnectionResetError
        await client.send(h11.EndOfMessage())

    await _alongside(download(), upload())


def _passed(message: h11.Request | h11.Response) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in message.headers.raw_items() if not _DROPPED.fullmatch(name.lower())]


async def _alongside(main: Coroutine[Any, Any, None], side: Coroutine[Any, Any, None]) -> None:
    """Until `main` ends, or either fails."""
    tasks = [asyncio.create_task(main), asyncio.create_task(side)]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if not tasks[0].done():
            tasks[1].result()
        await tasks[0]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
