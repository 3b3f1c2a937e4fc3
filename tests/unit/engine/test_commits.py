import random

import pytest
from sqlalchemy import func, select

from pinfold.store import entries, events, lifecycle, retention, schema, turns
from pinfold.store.errors import Refused, StaleLease, StoreUnavailable
from pinfold_worker.events import TextDelta, TextEnded, TextStarted, ToolStarted
from pinfold_worker.protocol import Changes, Entry, EventBatch, Failure
from tests.unit.engine.rig import HELLO, NO_EVENTS


def file(name, data=b"x", part=0):
    return Entry("files", name, part, data, 0o100644, 7)


def rows(db, table):
    return db.scalar(select(func.count()).select_from(schema.metadata.tables[table]))


async def test_the_head_is_exactly_what_committed_turns_left(chat, monkeypatch):
    monkeypatch.setattr(entries, "_PAGE_ROWS", 3)
    dice, expected = random.Random(7), {}
    for _ in range(25):
        lease = await chat.begin()
        names = dice.sample([b"a", b"a/b", b"\xff\x00", b"c", b"d"], 4)
        written = {name: [file(name, dice.randbytes(5), n) for n in range(dice.randint(1, 3))] for name in names[:3]}
        early = Changes(written[names[0]])
        await chat.store.write(turns.stage, lease, early)
        await chat.store.write(turns.stage, lease, early)
        assert await chat.head(lease) == [part for name in sorted(expected) for part in expected[name]]
        if dice.random() < 0.3:
            await chat.store.write(turns.fail, lease, Failure(NO_EVENTS, "HarnessError", ""), chat.rig.now)
            continue
        await chat.commit(lease, *written[names[1]], *written[names[2]], removed=[("files", names[3])])
        expected = {name: parts for name, parts in (expected | written).items() if name != names[3]}
    stored = await chat.store.read(lambda db: db.scalar(select(func.sum(schema.entries.c.size))))
    assert (await chat.row()).stored_bytes == stored
    assert await chat.store.read(rows, "entries") == sum(map(len, expected.values()))


async def test_a_commit_that_breaks_half_way_leaves_no_trace(chat, monkeypatch):
    await chat.commit(await chat.begin(), file(b"kept"))
    lease = await chat.begin()
    monkeypatch.setattr(lifecycle, "end_turn", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await chat.commit(lease, file(b"new"), removed=[("files", b"kept")], batch=EventBatch(0, HELLO))
    assert await chat.head(lease) == [file(b"kept")]
    assert [event["type"] for event in await chat.events(lease.run)] == ["run.started", "run.attempt"]


async def test_a_commit_sent_twice_counts_once_even_after_a_later_turn_began(chat):
    first = await chat.begin()
    await chat.commit(first, file(b"a"), output="nul \x00 survives")
    second = await chat.begin()
    await chat.commit(first, file(b"b"), output="other")
    assert await chat.head(second) == [file(b"a")]
    assert (await chat.run(first.run)).outcome.output == "nul \x00 survives"


async def test_a_zombie_cannot_pass_its_commit_off_as_a_resend_of_its_successors(chat):
    zombie = await chat.begin()
    await chat.lose_worker()
    await chat.commit(await chat.lease())
    with pytest.raises(StaleLease):
        await chat.commit(zombie)


async def test_state_past_the_limit_is_refused_also_when_it_grew_turn_by_turn(rig, chat, monkeypatch):
    monkeypatch.setattr("pinfold.runs.references.MAX_STATE_BYTES", 0)
    rig.profile("deepagents", workspaceSize="3Mi")
    for name in (b"a", b"b", b"a"):
        await chat.commit(await chat.begin(), file(name, bytes(2**20)))
    with pytest.raises(Refused, match="limit of 3 MiB"):
        await chat.commit(await chat.begin(), file(b"c", bytes(2**20)))


async def test_a_full_store_is_not_a_success(chat):
    lease = await chat.begin()

    def commit_without_room(db):
        if chat.store.shared:
            db.exec_driver_sql("DO $$ BEGIN RAISE disk_full; END $$")
        db.exec_driver_sql("PRAGMA max_page_count=1")
        turns.stage(db, lease, Changes([file(b"big", bytes(2**20))]))

    with pytest.raises(StoreUnavailable, match=r"DiskFull|SQLITE_FULL"):
        await chat.store.write(commit_without_room)
    assert (await chat.run(lease.run)).outcome is None


async def test_resent_events_appear_once_and_what_was_left_open_is_closed(chat):
    lease = await chat.begin()
    sent = [TextStarted("t"), TextDelta("t", "a"), TextDelta("t", "b"), ToolStarted("t", "shell", "{}")]
    for first, last in [(0, 2), (0, 2), (1, 4)]:
        await chat.store.write(turns.record, lease, EventBatch(first, sent[first:last]))
    await chat.lose_worker()
    log = await chat.events(lease.run)
    assert [event["type"] for event in log] == [
        *("run.started", "run.attempt", "text.started", "text.delta", "text.delta", "tool.started"),
        *("tool.ended", "text.ended", "run.failed"),
    ]
    assert log[-2]["abandoned"] and log[-1]["reason"] == "uncertain_durability"


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (EventBatch(1, HELLO), "only 0 have arrived"),
        (EventBatch(0, [TextDelta("t", "x")]), "not open"),
        (EventBatch(0, [ToolStarted("t", "shell", "{}"), TextEnded("t")]), "not open"),
        (EventBatch(0, [TextStarted("t"), TextStarted("t")]), "already open"),
        (EventBatch(0, [TextStarted(str(n)) for n in range(257)]), "More than 256"),
        (EventBatch(0, [TextStarted("t"), TextDelta("t", "x" * 30_000)]), "pass the limit"),
    ],
)
async def test_ill_formed_events_are_refused_whole_and_the_turn_can_still_fail(chat, monkeypatch, batch, message):
    monkeypatch.setattr(events, "MAX_RUN_BYTES", 20_000)
    lease = await chat.begin()
    with pytest.raises(Refused, match=message):
        await chat.store.write(turns.record, lease, batch)
    await chat.store.write(turns.fail, lease, Failure(batch, "HarnessError", "refused"), chat.rig.now)
    assert [event["type"] for event in await chat.events(lease.run)] == ["run.started", "run.attempt", "run.failed"]


async def test_clearing_raises_the_epoch_ends_the_turn_and_keeps_nothing(chat):
    await chat.commit(await chat.begin(), file(b"old"))
    running = await chat.begin()
    await chat.store.write(turns.stage, running, Changes([file(b"staged")]))
    await chat.store.write(lifecycle.clear, chat.id, chat.rig.now)
    fresh = await chat.begin()
    assert (fresh.epoch, fresh.generation) == (running.epoch + 1, running.generation + 1)
    assert (await chat.run(running.run)).outcome.reason == "Cancelled"
    assert await chat.store.read(rows, "entries") == 0


async def test_retention_removes_the_old_and_keeps_the_live_and_the_keys(rig):
    old, live = rig.chat("old"), rig.chat("live")
    await old.commit(await old.begin(idempotencyKey="k"), file(b"old"), output="kept")
    await live.commit(await live.begin(), file(b"live"))
    lease = await live.begin()
    rig.now += 700
    await old.advance()
    for remove in (retention.remove_runs, retention.remove_conversations):
        while await rig.store.write(remove, rig.now):
            pass
    assert await old.row() is None
    assert [await rig.store.read(rows, table) for table in ("runs", "events", "entries")] == [1, 2, 1]
    assert await live.head(lease) == [file(b"live")]
    again = old.ask(idempotencyKey="k")
    await old.advance()
    assert (await old.run(again)).outcome.output == "kept"
