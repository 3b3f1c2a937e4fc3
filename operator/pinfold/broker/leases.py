"""Lease tokens, and the gate that every call with one passes.

A token only says which lease is calling. Whether that lease still counts is for `store.fence` to say.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import jwt
import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from cachetools import LRUCache
from prometheus_client import Counter as Metric

from pinfold.broker.refusals import Refusal, stale, too_large
from pinfold.store import calls, fence
from pinfold.store.bus import fence_topic
from pinfold.store.database import Store
from pinfold.store.errors import StaleLease, StoreUnavailable
from pinfold.store.identity import Digests
from pinfold.store.records import Caller, Lease
from pinfold_worker.protocol import MAX_BODY_BYTES

TOKEN_SECONDS = 600
_BYTES_IN_FLIGHT = 2 * MAX_BODY_BYTES
_LEAST_CHARGE = _BYTES_IN_FLIGHT // 64
_BYTES_PER_VALUE = 128

STALE_CALLS = Metric("pinfold_stale_calls", "Worker calls refused because their lease had ended.", ["call"])

LeasedHandler = Callable[[web.Request, Lease], Awaitable[web.StreamResponse]]


def bearer(request: web.Request) -> str:
    return request.headers.get("x-api-key") or request.headers.get("Authorization", "").removeprefix("Bearer ")


def _parsed_size(body: bytes) -> int:
    """Three bytes of JSON can become an object. Each value follows one of these marks, so none is missed."""
    return len(body) + _BYTES_PER_VALUE * sum(map(body.count, (b",", b"[", b"{")))


class Leases:
    def __init__(self, store: Store, digests: Digests) -> None:
        self._store = store
        self._key = digests.of("lease tokens")
        self._callers: LRUCache[Lease, Caller] = LRUCache(4096)
        self._in_flight: Counter[str] = Counter()
        self._stale: Counter[Lease] = Counter()

    def sign(self, lease: Lease) -> str:
        return jwt.encode(msgspec.structs.asdict(lease) | {"exp": int(time.time()) + TOKEN_SECONDS}, self._key, "HS256")

    def verify(self, token: str) -> Lease:
        try:
            return msgspec.convert(jwt.decode(token, self._key, ["HS256"], options={"require": ["exp"]}), Lease)
        except (jwt.InvalidTokenError, UnicodeError):
            raise Refusal(401, "invalid_token", "The lease token is missing, forged or expired.") from None

    async def caller(self, lease: Lease) -> Caller:
        """Who is behind a lease, which never changes. It is no check that the lease still counts."""
        caller = self._callers.get(lease) or await self._store.read(fence.caller, lease)
        self._callers[lease] = caller
        return caller

    def gate(self, call: str, handler: LeasedHandler, *, json: bool = False) -> Handler:
        """Check the token, bound what one worker can make the engine hold, and count stale calls."""

        async def gated(request: web.Request) -> web.StreamResponse:
            lease = self.verify(bearer(request))
            size = request.content_length or (MAX_BODY_BYTES if request.body_exists else 0)
            if size > MAX_BODY_BYTES:
                raise too_large()
            charge, holder = max(size, _LEAST_CHARGE), lease.conversation
            self._charge(holder, charge)
            try:
                if json and (parsed := _parsed_size(await request.read())) > charge:
                    if parsed > _BYTES_IN_FLIGHT:
                        raise Refusal(413, "too_large", "The request has too many commas and brackets to be parsed.")
                    self._charge(holder, parsed - charge)
                    charge = parsed
                return await handler(request, lease)
            except StaleLease:
                self.count_stale(call, lease)
                raise
            finally:
                self._in_flight[holder] -= charge
                if not self._in_flight[holder]:
                    del self._in_flight[holder]

        return gated

    def _charge(self, holder: str, size: int) -> None:
        if self._in_flight[holder] + size > _BYTES_IN_FLIGHT:
            raise Refusal(429, "too_many_requests", "This sandbox has too many calls in flight.")
        self._in_flight[holder] += size

    def count_stale(self, call: str, lease: Lease) -> None:
        STALE_CALLS.labels(call).inc()
        self._stale[lease] += 1

    @asynccontextmanager
    async def while_held(self, lease: Lease) -> AsyncIterator[None]:
        """Cut the body short when the lease ends. The body must pass the fence itself, after it is entered."""

        async def watch() -> None:
            while await changed.wait():
                changed.clear()
                with suppress(StoreUnavailable):  # A resync follows an outage.
                    if not await self._store.read(fence.holds, lease):
                        scope.reschedule(0)
                        return

        try:
            with self._store.bus.signal(fence_topic(lease.conversation)) as changed:
                async with asyncio.timeout(None) as scope:
                    watcher = asyncio.create_task(watch())
                    try:
                        yield
                    finally:
                        watcher.cancel()
        except TimeoutError:
            if scope.expired():
                raise stale() from None
            raise

    async def record_stale_calls(self) -> None:
        """Once a second, so that a zombie cannot turn its refusals into a flood of writes. Never returns."""
        while True:
            await asyncio.sleep(1)
            with suppress(StoreUnavailable):
                # A transaction each: one for all would take conversations' locks in no set order.
                for lease, count in list(self._stale.items()):
                    await self._store.write(calls.count_stale, {lease: count}, time.time())
                    self._stale -= Counter({lease: count})
