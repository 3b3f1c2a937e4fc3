"""Notices between the parts of an engine and, on PostgreSQL, between its replicas.

A notice is only a hint to look at the store again. Any may be lost while PostgreSQL is out of reach, so RESYNC
follows each reconnection.
"""

import asyncio
import logging
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

log = logging.getLogger(__name__)

CHANNEL = "pinfold"
RESYNC = "resync"
CONVERSATION = "conversation"  # payload: the id of one that needs reconciling
AMENDED = "amended"  # payload: namespace/name of a finished run whose counts have changed


def events_topic(run: str) -> str:
    return f"events:{run}"


def fence_topic(conversation: str) -> str:
    return f"fence:{conversation}"


def worker_topic(worker_key: str) -> str:
    return f"worker:{worker_key}"


class Bus:
    def __init__(self) -> None:
        self.origin = secrets.token_hex(8)
        self.connected = True
        self._listeners: defaultdict[str, set[Callable[[str], None]]] = defaultdict(set)

    def subscribe(self, topic: str, listener: Callable[[str], None]) -> None:
        self._listeners[topic].add(listener)

    @contextmanager
    def listening(self, topic: str, listener: Callable[[str], None]) -> Iterator[None]:
        self.subscribe(topic, listener)
        try:
            yield
        finally:
            self._listeners[topic].discard(listener)
            if not self._listeners[topic]:
                del self._listeners[topic]

    @contextmanager
    def signal(self, topic: str) -> Iterator[asyncio.Event]:
        """An event that is set whenever the topic may have news. Clear it before each look at the store."""
        event = asyncio.Event()

        def wake(_: str) -> None:
            event.set()

        with self.listening(topic, wake), self.listening(RESYNC, wake):
            yield event

    def deliver(self, topic: str, payload: str = "") -> None:
        for listener in list(self._listeners.get(topic, ())):
            listener(payload)

    def frame(self, topic: str, payload: str) -> str:
        return f"{self.origin} {topic} {payload}"

    async def follow(self, parameters: dict[str, Any]) -> None:
        """Deliver other replicas' notices, for ever."""
        while True:
            with suppress(psycopg.OperationalError):
                async with await psycopg.AsyncConnection.connect(autocommit=True, **parameters) as connection:
                    await connection.execute(f"LISTEN {CHANNEL}")
                    self.connected = True
                    self.deliver(RESYNC)
                    async for notice in connection.notifies():
                        origin, topic, payload = notice.payload.split(" ", 2)
                        if origin != self.origin:
                            self.deliver(topic, payload)
            if self.connected:
                log.warning("Lost the connection to PostgreSQL")
            self.connected = False
            await asyncio.sleep(0.5)
