import asyncio

from msgspec import msgpack

from pinfold_worker.events import MAX_TEXT, TextDelta, ToolStarted
from pinfold_worker.outbox import Outbox
from pinfold_worker.protocol import EventBatch
from tests.unit.worker.conftest import until


class SlowEngine:
    def __init__(self):
        self.batches, self.answering = [], asyncio.Event()
        self.outbox = Outbox(self)
        self.delivery = asyncio.create_task(self.outbox.deliver())

    async def post(self, path, batch):
        self.batches.append(msgpack.decode(msgpack.encode(batch), type=EventBatch))
        await self.answering.wait()

    async def finish(self):
        self.answering.set()
        self.outbox.close()
        await self.delivery
        await self.post("", self.outbox.rest())
        return [event for batch in self.batches for event in batch.events]


async def test_the_first_event_goes_alone_and_those_behind_it_together():
    engine = SlowEngine()
    await engine.outbox.emit(TextDelta("a", "1"))
    await until(lambda: engine.batches)
    for id, text in ("a2", "a3", "b4"):
        await engine.outbox.emit(TextDelta(id, text))
    await engine.finish()
    assert engine.batches == [
        EventBatch(0, [TextDelta("a", "1")]),
        EventBatch(1, [TextDelta("a", "23"), TextDelta("b", "4")]),
    ]


async def test_a_slow_engine_holds_up_the_writer_and_loses_nothing():
    engine, text = SlowEngine(), "é" * (6 * MAX_TEXT + 1)
    writing = asyncio.create_task(engine.outbox.emit(TextDelta("a", text)))
    await until(lambda: engine.batches)
    assert not writing.done()
    engine.answering.set()
    await writing
    assert "".join(event.text for event in await engine.finish()) == text


async def test_what_the_engine_would_refuse_is_made_to_fit():
    engine = SlowEngine()
    await engine.outbox.emit(ToolStarted("i" * 300, "", "\ud800" * (MAX_TEXT + 1)))
    [event] = await engine.finish()
    assert event.arguments.startswith("\ufffd")
    assert event.arguments.endswith("[cut]")
