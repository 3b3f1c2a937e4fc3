"""Calls to the broker. Each may be sent twice, so an engine that restarts only delays a turn."""

import asyncio
import random
from collections.abc import Iterator
from dataclasses import dataclass

import aiohttp
import msgspec

from pinfold_worker.protocol import MCP_PATH, STALE_LEASE

CONNECT_SECONDS = 2.0
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, total=60)


class Unavailable(Exception):
    """No answer, or one that says to try again."""


class Refused(Exception):
    """The engine will not take this call, and says why."""


class StaleLease(Exception):
    """The turn is no longer this worker's."""


class _Error(msgspec.Struct):
    type: str = ""
    message: str = ""


class _Refusal(msgspec.Struct):
    error: _Error


def _refusal(content: bytes) -> _Error:
    try:
        return msgspec.json.decode(content, type=_Refusal).error
    except msgspec.DecodeError:
        return _Error()


def will_pass(refusal: bytes) -> bool:
    """Whether waiting mends it. A token that ran out while the engine was away is renewed over the channel."""
    return _refusal(refusal).type in ("store_unavailable", "too_many_requests", "invalid_token")


def backoff(ceiling: float = 0.5) -> Iterator[float]:
    """Growing pauses, spread out so that all the workers do not return to a restarted engine together."""
    pause = 0.02
    while True:
        yield random.uniform(pause / 2, pause)
        pause = min(pause * 2, ceiling)


@dataclass
class Broker:
    session: aiohttp.ClientSession
    url: str

    async def post(self, path: str, body: object, token: str | None = None) -> bytes:
        kind, data = (
            ("json", msgspec.json.encode(body)) if path == MCP_PATH else ("msgpack", msgspec.msgpack.encode(body))
        )
        headers = {"Content-Type": f"application/{kind}"} | ({"Authorization": f"Bearer {token}"} if token else {})
        try:
            async with self.session.post(self.url + path, data=data, headers=headers, timeout=_TIMEOUT) as response:
                content = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise Unavailable from error
        if response.ok:
            return content
        if response.status >= 500 or will_pass(content):
            raise Unavailable
        refusal = _refusal(content)
        if refusal.type == STALE_LEASE:
            raise StaleLease
        raise Refused(refusal.message or f"The engine answered with status {response.status}")


@dataclass
class Lease:
    """The right to act for one turn. The engine renews the token while the turn runs."""

    broker: Broker
    token: str

    async def post(self, path: str, body: object) -> bytes:
        """Send until the engine answers. A new assignment cancels the wait."""
        pauses = backoff()
        while True:
            try:
                # The engine often withdraws a turn just before it answers the commit. Keep the connection.
                return await asyncio.shield(self.broker.post(path, body, self.token))
            except Unavailable:
                await asyncio.sleep(next(pauses))
