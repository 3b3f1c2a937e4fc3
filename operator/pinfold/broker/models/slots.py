"""Each provider's limit on calls in flight."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pinfold.api import ModelProvider
from pinfold.runs.presence import Presence


class Slots:
    """Not a semaphore, because the limit changes when the provider is edited or a replica comes or goes."""

    def __init__(self, presence: Presence) -> None:
        self._presence = presence
        self._taken: Counter[str] = Counter()
        self._queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._freed: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    @asynccontextmanager
    async def take(self, provider: ModelProvider) -> AsyncIterator[None]:
        name = provider.metadata.name
        async with self._queues[name]:  # First come, first served.
            while self._taken[name] >= max(1, provider.spec.max_concurrency // len(self._presence.replicas)):
                self._freed[name].clear()
                await self._freed[name].wait()
            self._taken[name] += 1
        try:
            yield
        finally:
            self._taken[name] -= 1
            self._freed[name].set()
