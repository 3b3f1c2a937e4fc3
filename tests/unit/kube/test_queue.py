import asyncio
import contextlib

from pinfold.kube.queue import WorkQueue, backoff


@contextlib.asynccontextmanager
async def running(queue):
    task = asyncio.create_task(queue.run())
    yield
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


class Reconciler:
    def __init__(self, concurrency):
        self.started, self.outcomes = asyncio.Queue(), asyncio.Queue()
        self.queue = WorkQueue("test", self, concurrency)

    async def __call__(self, key):
        self.started.put_nowait(key)
        return (await self.outcomes.get())()

    async def newly_started(self):
        for _ in range(10):
            await asyncio.sleep(0)
        return [self.started.get_nowait() for _ in range(self.started.qsize())]

    def finish(self, count=1):
        for _ in range(count):
            self.outcomes.put_nowait(lambda: None)


async def test_adds_coalesce_and_a_key_never_runs_twice_at_once():
    reconciler = Reconciler(concurrency=2)
    for key in "aabc":
        reconciler.queue.add(key)
    async with running(reconciler.queue):
        assert await reconciler.newly_started() == ["a", "b"]
        reconciler.queue.add("a")
        reconciler.queue.add("a")
        assert await reconciler.newly_started() == []
        reconciler.finish(4)
        assert await reconciler.newly_started() == ["c", "a"]
        assert len(reconciler.queue) == 0


async def test_a_failure_is_retried_and_a_requested_delay_is_honoured():
    reconciler = Reconciler(concurrency=1)
    reconciler.outcomes.put_nowait(lambda: 1 / 0)
    reconciler.outcomes.put_nowait(lambda: 0.01)
    reconciler.queue.add_after("a", 3600)
    reconciler.queue.add_after("a", 0)
    async with running(reconciler.queue), asyncio.timeout(30):
        assert [await reconciler.started.get() for _ in range(3)] == ["a"] * 3


async def test_a_key_that_was_interrupted_runs_in_the_next_term():
    reconciler = Reconciler(concurrency=1)
    reconciler.queue.add("a")
    for _ in range(2):
        async with running(reconciler.queue):
            assert await reconciler.newly_started() == ["a"]


def test_backoff_doubles_up_to_its_bound():
    assert [backoff(failures, 1, 5) for failures in (1, 2, 3, 4, 10**6)] == [1, 2, 4, 5, 5]
