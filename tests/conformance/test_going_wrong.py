import json
import secrets
from contextlib import suppress
from pathlib import Path

from examples.demo.scripted_model import CANARY
from tests.conformance.checks import check
from tests.conformance.stage import of, unique, until
from tests.conformance.test_acting import FIND, FOUND
from tests.conformance.test_waiting import refund, with_approval
from tests.tools.server import TOKEN


def is_running(argument):
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if file.read_bytes() == f"sleep\0{argument}\0".encode():
                return True
    return False


async def hung_up(stage, mark):
    async def disconnected():
        return [call["outcome"] for call in await stage.model_calls(mark)] == ["disconnected"]

    await until(disconnected)


@check("cancel")
async def test_a_cancel_before_the_turn_before_the_answer_and_in_mid_answer(stage):
    await stage.ask("/say heliotrope")
    for before in ("", "/say half\n"):
        run = await stage.start(f"{before}/hold {(hold := unique('hold'))}")
        await stage.held(hold)
        await stage.cancel(await stage.start(queued := unique("queued")))
        await stage.cancel(run)
        await hung_up(stage, hold)
        assert not await stage.model_calls(queued)
    assert [text for _, text in json.loads(await stage.ask("/history"))][1:] == ["heliotrope", "/history"]


@check("cancel", "approvals")
async def test_a_cancel_in_a_tool_call_and_in_a_wait(stage):
    await with_approval(stage)
    run = await stage.start('/call hold {"name": "a"}')

    async def reached():
        return stage.parcels.reached

    await until(reached)
    await stage.cancel(run)
    run = await stage.start(f"/call {refund(1)}\n/and {FIND}")
    await stage.interrupts(run)
    await stage.cancel(run)
    history = await stage.ask("/history")
    assert all(told in history for told in ("/hold", "ended before its result", FOUND))
    assert stage.parcels.refunds == [("a", 0)]


@check("cancel", pod=True)
async def test_a_cancel_leaves_nothing_running(stage):
    await stage.agent(builtinTools=["shell"])
    seconds = 10**6 + secrets.randbelow(10**6)
    run = await stage.start(f"/shell setsid sleep {seconds} & wait")

    async def running(wanted):
        return is_running(seconds) == wanted

    await until(lambda: running(True))
    await stage.cancel(run)
    await until(lambda: running(False))


@check(each_format=True)
async def test_garbage_and_errors_from_the_provider_fail_the_turn_and_leak_nothing(stage):
    for script, reason in (("/say half\n/garbage", "provider_bad_reply"), ("/fail 401", "provider_unauthorized")):
        run = await stage.start(f"{script}\n{(private := unique('private'))}")
        events = await stage.finish(run)
        assert (events[-1]["type"], events[-1]["reason"]) == (
            "run.failed",
            reason if stage.harness.pod else "runtime_failed",
        )
        assert len(await stage.model_calls(private)) == 1
        told = json.dumps([events, await stage.status(run)]) + stage.logs()
        assert not [text for text in (CANARY, private, stage.models[stage.format].key) if text in told]
    assert await stage.ask(f"/fail 500 1\n/say at last\n{unique('mark')}") == "at last"


@check("brokeredTools", each_format=True)
async def test_a_call_that_is_cut_off_or_not_json_never_runs(stage):
    await stage.agent(tools=[await stage.tools()])
    for script in (f"/limit\n/call {refund(1)}", f"/call {FIND}\n/and refund nonsense"):
        events = await stage.events(script)
        assert (events[-1].get("reason"), of(events, "tool.started"), stage.parcels.calls) == ("model_error", [], [])


@check(live=True, pod=True)
async def test_no_key_is_in_reach(stage):
    await stage.agent(builtinTools=["shell"], tools=[await stage.tools()])
    look = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n'"
    events = await stage.events(f'/shell {look}\n/call leak {{"how": "plain"}}')
    seen = "".join(event["result"] for event in of(events, "tool.ended"))
    assert "PATH=" in seen and len(stage.parcels.calls) == 1
    assert not [key for key in (TOKEN, *(model.key for model in stage.models.values())) if key in seen]
