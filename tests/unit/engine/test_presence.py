import asyncio

import pytest

from pinfold.runs.presence import Presence
from pinfold.store.bus import RESYNC
from pinfold.store.database import Store

KEY = "a" * 64


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    async def run(self, seconds, *presences):
        for _ in range(seconds):
            self.now += 1
            for presence in presences:
                await presence.tick()


@pytest.fixture
def store_url(sqlite_url):
    return sqlite_url


async def test_a_worker_is_silent_ten_seconds_after_it_was_last_heard(store):
    clock = Clock()
    presence = Presence(store, clock)
    presence.hear(KEY)
    await clock.run(10, presence)
    assert not presence.is_silent(KEY)
    await clock.run(1, presence)
    assert presence.is_silent(KEY)


async def test_silence_does_not_count_while_the_engine_is_frozen_or_cut_off(store):
    clock = Clock()
    presence = Presence(store, clock)
    presence.hear(KEY)
    clock.now += 60
    assert not presence.is_silent(KEY)
    store.bus.connected = False
    await clock.run(30, presence)
    store.bus.connected = True
    await clock.run(10, presence)
    assert not presence.is_silent(KEY)


async def test_replicas_share_the_work_and_what_they_hear_and_take_over_from_the_dead(reused_postgres):
    clock, stores = Clock(), [Store(reused_postgres) for _ in range(2)]
    one, two = (Presence(store, clock) for store in stores)
    following = []
    for store in stores:
        with store.bus.signal(RESYNC) as listening:
            following.append(asyncio.create_task(store.follow()))
            await listening.wait()
    keys = [str(n) for n in range(50)]
    assert not two.is_silent(KEY)
    for _ in range(15):
        one.hear(KEY)
        with stores[1].bus.signal("alive") as heard:
            await clock.run(1, one)
            await heard.wait()
        await two.tick()
    assert not two.is_silent(KEY)
    assert all(one.owns(key) != two.owns(key) for key in keys) and 0 < sum(map(two.owns, keys)) < 50
    await clock.run(5, two)
    assert all(map(two.owns, keys))
    for task, store in zip(following, stores, strict=True):
        task.cancel()
        store.close()
