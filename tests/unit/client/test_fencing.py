"""A call reaches its own pod or none, and a worker is believed no further than its own sandbox."""

import asyncio
from socket import SHUT_RDWR
from types import SimpleNamespace

import aiohttp
import pytest
from msgspec import msgpack

from pinfold.broker import calls as relay
from pinfold.client import AsyncSandbox, errors
from pinfold.kube.resources import Key
from pinfold.server import calls
from pinfold_worker.calls import frames
from pinfold_worker.calls.line import Line
from tests.unit.client.waiting import until

LOST = {"generation": 1, "reason": "OutOfDisk", "message": "It wrote too much.", "time": 0}


def by_name(engine, name, generation):
    return AsyncSandbox(engine.connection, engine.calls, Key("team", name), None, generation)


def ready(reason):
    return [{"type": "Ready", "status": "False", "reason": reason, "message": "Why.", "lastTransitionTime": 0}]


def replace(engine, box):
    """Give the claim a second, working pod, and return that pod's workspace."""
    spare = engine.sandbox()
    pod = engine.rig.watched.claims.get(Key("team", spare.name)).status.pod.to_json()
    engine.claim(box.name, "", 2, pod=pod, lastReplacement=LOST)
    return spare.root


async def test_a_handle_to_a_replaced_pod_is_stale_in_mid_call_and_after(engine, box):
    items = box.stream("echo started; sleep 60")
    await anext(items)
    second = replace(engine, box)
    for call in (anext(items), box.write("file", ""), box.snapshot(), by_name(engine, box.name, 1).attach(5)):
        with pytest.raises(errors.StaleLease, match=f"It wrote too much. Its new pod is {box.name}@2") as caught:
            await call
        assert caught.value.reason == "OutOfDisk"
    assert not list(second.iterdir())

    successor = await by_name(engine, box.name, None).attach(5)
    await successor.write("file", "")
    assert successor.generation == 2 and (second / "file").exists()


async def test_a_handle_does_not_follow_the_name_to_another_claim(engine, box):
    key = Key("team", box.name)
    old = engine.rig.watched.claims.get(key)
    engine.rig.watched.claims.remove(key, old.metadata.uid)
    engine.claim(box.name, "", pod=old.status.pod.to_json())
    with pytest.raises(errors.StaleLease, match="released"):
        await box.exec("true")


async def test_only_attach_may_leave_the_lease_open(engine, box):
    with pytest.raises(errors.Invalid):
        await by_name(engine, box.name, None).exec("true")


async def test_claims_that_are_not_plain_sandboxes_are_refused(engine):
    with pytest.raises(errors.Forbidden, match="conversation"):
        await engine.sandbox(conversation="abc").exec("true")
    with pytest.raises(errors.Invalid, match="for agents"):
        await engine.sandbox(profile="deepagents").exec("true")
    with pytest.raises(errors.NotFound):
        await by_name(engine, "nothing", 1).attach(5)
    assert engine.dials == 0


async def test_attach_waits_for_a_pod_and_says_why(engine, box):
    pod = engine.rig.watched.claims.get(Key("team", box.name)).status.pod.to_json()
    engine.claim(box.name, "", pod=None, conditions=ready("AtCapacity"))
    with pytest.raises(errors.NotReady, match="Why") as caught:
        await box.attach(0.3)
    assert caught.value.reason == "AtCapacity"
    await box.attach(5, on_wait=lambda _: engine.claim(box.name, "", pod=pod))
    engine.claim(box.name, "", pod=None, conditions=ready("Expired"))
    with pytest.raises(errors.StaleLease, match="expired"):
        await box.attach(5)


async def dial(engine, key, call):
    url = f"http://{call.address}{frames.WORKER_PATH.format(id=call.id)}"
    return await engine.http.ws_connect(url, headers={"Authorization": f"Bearer {key}"})


def saying(engine, *replies):
    """A worker that answers every order with these bytes."""

    async def worker(key, call):
        async with await dial(engine, key, call) as socket:
            async for _ in socket:
                worker.orders += 1
                for reply in replies:
                    await socket.send_bytes(reply)

    worker.orders = 0
    return worker


async def test_another_worker_cannot_take_the_line(engine, monkeypatch):
    monkeypatch.setattr(relay, "DIAL_SECONDS", 0.2)
    monkeypatch.setattr(calls, "VERDICT_SECONDS", 0)
    refusals = []

    async def neighbour(_key, call):
        try:
            await dial(engine, "another key", call)
        except aiohttp.WSServerHandshakeError as error:
            refusals.append(error.status)

    with pytest.raises(errors.Interrupted, match="did not answer"):
        await engine.sandbox(neighbour).exec("true")
    assert set(refusals) == {403}


@pytest.mark.parametrize(
    "reply", [b"junk", msgpack.encode(frames.Data(bytes(2**20))), msgpack.encode(frames.Done(256))], ids=range(3)
)
async def test_a_malformed_reply_ends_that_call_alone(engine, box, reply, monkeypatch):
    monkeypatch.setattr(calls, "VERDICT_SECONDS", 0)
    with pytest.raises(errors.Interrupted, match="worker"):
        await engine.sandbox(saying(engine, reply)).exec("true")
    assert (await box.exec("true")).exit_code == 0


async def test_a_worker_cannot_speak_for_the_engine(engine):
    worker = saying(engine, msgpack.encode(frames.Failed("Unauthenticated", "try again")))
    with pytest.raises(errors.PinfoldError) as caught:
        await engine.sandbox(worker).exec("true")
    assert (caught.value.reason, worker.orders) == ("WorkerError", 1)


@pytest.mark.parametrize("abruptly", [False, True])
async def test_a_lost_worker_is_explained_by_its_claim(engine, abruptly):
    async def dying(key, call):
        async with await dial(engine, key, call) as socket:
            await socket.receive()
            if abruptly:
                socket.get_extra_info("socket").shutdown(SHUT_RDWR)
        asyncio.get_running_loop().call_later(0.05, replace, engine, box)

    box = engine.sandbox(dying)
    with pytest.raises(errors.StaleLease, match="OutOfDisk"):
        await box.exec("true")


async def test_closing_a_line_fails_its_reader_and_does_not_cancel_it():
    line = Line(SimpleNamespace(receive=asyncio.Event().wait, close=lambda: asyncio.sleep(0)), None)
    reader = asyncio.create_task(line.receive())
    await asyncio.sleep(0)
    await line.close()
    await asyncio.wait([reader])
    assert not reader.cancelled() and isinstance(reader.exception(), ConnectionError)


async def test_few_lines_are_kept(engine, box):
    await asyncio.gather(*(box.exec("touch $$; until [ $(ls | wc -l) = 8 ]; do sleep 0.01; done") for _ in range(8)))
    await until(lambda: sum(map(len, engine.lines._idle.values())) == relay.MAX_IDLE_LINES)
