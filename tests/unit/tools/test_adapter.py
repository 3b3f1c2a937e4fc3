"""Brokered tools through the real SDK, worker, broker and MCP server."""

import json
import time

import pytest

from examples.demo import scripted_model
from pinfold.store import calls, interrupts
from pinfold.store.records import Verdict
from pinfold_worker.protocol import MCP_PATH
from tests.unit.worker.conftest import until
from tests.unit.worker.test_turns import both_formats, format, of, world

__all__ = ["format", "world"]

FIND = 'find_parcel {"parcel": "K-58"}'
FOUND = "K-58 is at the northern depot."


def refund(amount):
    return f'refund {{"parcel": "K-58", "amount": {amount}}}'


@pytest.fixture
def parcels(world, parcels):
    world.rig.now = time.time()  # The broker stops a waiting run's clock by the real one.
    parcels.grant(requireApproval=["refund"], agent={"builtinTools": ["shell"]})
    return parcels


async def waiting(world, uid):
    """The run's interrupts, by amount, once it has given up its pod."""

    async def stopped():
        run = await world.chat.run(uid)
        assert run.outcome is None, run.outcome
        return run.open_calls

    await until(stopped)
    await world.chat.advance()
    return {one.call.arguments["amount"]: one.call.interrupt for one in world.chat.state.interrupts[uid]}


async def resume(world, *answers):
    for interrupt, verdict, values in answers:
        await world.rig.store.write(interrupts.decide, "team", "run", interrupt, Verdict(verdict, "alice", values), 0)
    await world.chat.lease()
    world.start_worker()


@both_formats
async def test_held_and_other_calls_of_one_reply_each_happen_once_across_two_waits(world, parcels, monkeypatch):
    # Like some real models, this one numbers its calls from the start in every reply.
    block_of, numbers = scripted_model.block_of, {refund(2): 1, refund(3): 2, FIND: 3}

    def numbered(step):
        block = block_of(step)
        block.id = f"call_{numbers.get(step.argument, 4 if step.argument.startswith('shell') else 0)}"
        return block

    monkeypatch.setattr(scripted_model, "block_of", numbered)
    note = 'shell {"command": "echo once >> note"}'
    first = f"/call {refund(1)}\n/and {refund(2)}\n/and {refund(3)}\n/and {FIND}\n/and {note}"
    uid = await world.start(f"{first}\n/call {refund(4)}\n/shell cat note", name="run", conversation=None)
    held = await waiting(world, uid)
    assert parcels.refunds == [] and len(world.model.calls) == 1
    edited = {"parcel": "K-58", "amount": 20}
    await resume(world, (held[1], "Approve", None), (held[2], "Edit", edited), (held[3], "Reject", None))
    await resume(world, ((await waiting(world, uid))[4], "Approve", None))

    events = await world.finish(uid)
    assert events[-1]["output"].splitlines() == [
        *("Refunded 1 for K-58.", "Refunded 20 for K-58.", "Rejected: A person rejected this call."),
        *(FOUND, "[no output]", "Refunded 4 for K-58.", "once"),
    ]
    assert sorted(amount for _, amount in parcels.refunds) == [1, 4, 20] and len(parcels.calls) == 4
    assert len(world.model.calls) == 4 and len(of(events, "run.attempt")) == 3
    started = [event["id"] for event in of(events, "tool.started")]
    assert sorted(started) == sorted(event["id"] for event in of(events, "tool.ended")) and len(started) == 7
    assert {event["call"] for event in of(events, "interrupt.requested")} < set(started)
    assert "Say where a parcel is." in json.dumps(world.model.calls[0]["body"]["tools"])


async def test_after_a_cancelled_wait_the_next_turn_has_what_did_happen(world, parcels):
    uid = await world.start(f"/call {refund(1)}\n/and {FIND}", name="run")
    await waiting(world, uid)
    world.chat.ask("run", cancel=True)
    await world.chat.advance()
    results = [text for role, text in json.loads(await world.ask("/history")) if role == "tool"]
    assert "ended before its result" in results[0] and results[1] == FOUND
    assert parcels.refunds == []


async def test_a_lost_reply_repeats_nothing_and_a_lost_turn_is_told_to_the_next(world, parcels):
    uid = await world.start('/call hold {"name": "a"}\n/say made\n/hold end')
    await until(lambda: parcels.reached)
    world.lose_reply_to = MCP_PATH
    parcels.released.add("a")
    assert (await world.shown(uid, "tool.ended"))[0]["result"] == "released"
    assert world.lose_reply_to is None and parcels.refunds == [("a", 0)]
    await world.chat.lose_worker()
    told = json.loads(await world.ask("/history"))[-1][1]
    assert 'parcels/hold {"name":"a"}: Succeeded' in told and told.endswith("\n\n/history")


async def test_the_tools_follow_the_agent_with_no_rebuild_and_cost_nothing_when_there_are_none(world, parcels, rig):
    parcels.grant({"server": "parcels-too", "allow": ["absent"]}, allow=["find_parcel"])
    parcels.define("parcels-too")
    uid = await world.start(f"/call {FIND}\n/and {refund(1)}")
    events = await world.finish(uid)
    assert events[-1]["output"] == f"{FOUND}\nToolNotAllowed: This agent has no such tool."
    assert [event["code"] for event in of(events, "warning")] == ["tools_unavailable"]
    assert "ToolNotAllowed" in [call.result for call in await rig.store.read(calls.in_state, uid, "done")]

    built = world.turns._adapter._built
    rig.agent()
    world.lose_reply_to = MCP_PATH
    await world.ask("/say hello")
    assert world.lose_reply_to and "tools" not in world.model.calls[-1]["body"]
    assert world.turns._adapter._built is built
