"""Who is alive: the engine's replicas, and the workers that any of them has heard.

Each replica keeps its own account, on its own monotonic clock, from what all of them broadcast. Nothing unsafe follows
from a wrong one: two replicas may reconcile a conversation at once, and a worker may be replaced needlessly.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256

from pinfold.store.database import Store
from pinfold.store.errors import StoreUnavailable

TICK_SECONDS = 1.0
REPLICA_TIMEOUT = 4.0
SILENCE_SECONDS = 10.0
RECONNECT_GRACE = 10.0
_STALL_SECONDS = 3.0
_KEY_PREFIX = 16
_KEYS_PER_NOTICE = 400


class Presence:
    def __init__(self, store: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self._store = store
        self._clock = clock
        self._me = store.bus.origin
        self._others: dict[str, float] = {}
        self._heard: dict[str, float] = {}
        self._news: set[str] = set()
        self._last_tick = clock()
        self._deaf_until = clock()
        self.on_change: list[Callable[[], None]] = []
        """Called when a replica has left, and its work falls to others."""
        store.bus.subscribe("alive", self._on_alive)
        store.bus.subscribe("leaving", self._forget)

    def owns(self, key: str) -> bool:
        """Rendezvous hashing: a replica that comes or goes moves only its own share."""
        return self._me == max(self.replicas, key=lambda one: sha256(f"{one} {key}".encode()).digest())

    @property
    def replicas(self) -> set[str]:
        return {self._me, *self._others}

    def hear(self, worker_key: str) -> None:
        prefix = worker_key[:_KEY_PREFIX]
        self._heard[prefix] = self._clock()
        self._news.add(prefix)

    def is_silent(self, worker_key: str) -> bool:
        """Silence counts from the first time of asking, and only while this replica could have heard."""
        now = self._clock()
        heard = self._heard.setdefault(worker_key[:_KEY_PREFIX], now)
        attentive = now - self._last_tick < _STALL_SECONDS
        return attentive and now - max(heard, self._deaf_until) > SILENCE_SECONDS

    async def run(self) -> None:
        self._deaf_until = self._clock() + RECONNECT_GRACE
        try:
            while True:
                await self.tick()
                await asyncio.sleep(TICK_SECONDS)
        finally:
            with suppress(StoreUnavailable):
                await self._store.publish("leaving", self._me)

    async def tick(self) -> None:
        news, self._news = sorted(self._news), set()
        reached = self._store.bus.connected
        try:
            for start in range(0, len(news) or 1, _KEYS_PER_NOTICE):
                await self._store.publish("alive", " ".join([self._me, *news[start : start + _KEYS_PER_NOTICE]]))
        except StoreUnavailable:
            reached = False
        now = self._clock()
        if not reached or now - self._last_tick >= _STALL_SECONDS:
            self._deaf_until = max(self._deaf_until, now)
        self._last_tick = now
        for replica in [replica for replica, seen in self._others.items() if now - seen > REPLICA_TIMEOUT]:
            self._forget(replica)
        self._heard = {key: heard for key, heard in self._heard.items() if now - heard < 30 * SILENCE_SECONDS}

    def _on_alive(self, payload: str) -> None:
        replica, *keys = payload.split()
        if replica != self._me:
            self._others[replica] = self._clock()
            self._heard.update(dict.fromkeys(keys, self._clock()))

    def _forget(self, replica: str) -> None:
        if self._others.pop(replica, None) is not None:
            # Its workers need time to notice, and to find another replica.
            self._deaf_until = max(self._deaf_until, self._clock())
            for callback in self.on_change:
                callback()
