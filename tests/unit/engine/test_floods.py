"""One sandbox cannot make the engine hold much more than it sent, or hold on to it without end."""

import asyncio

import pytest

from pinfold.broker.egress import doorway
from pinfold_worker.protocol import HEAD_PATH, MCP_PATH, OPENAI_PATH

CHAT_PATH = OPENAI_PATH + "/chat/completions"


@pytest.fixture
def store_url(sqlite_url):
    return sqlite_url


def model_call(text, objects=0):
    body = {"model": "scripted", "stream": True, "messages": [{"role": "user", "content": text}]}
    return body | {"response_format": {"padding": [{}] * objects}}


@pytest.mark.parametrize("path", [CHAT_PATH, MCP_PATH])
async def test_a_small_body_that_would_parse_into_a_huge_one_is_refused(chat, broker, model, path):
    reply = await broker.post(path, await chat.begin(), data=b'{"padding":[%s{}]}' % (b"{}," * 300_000))
    assert reply.status == 413 and not model.calls


async def test_calls_in_flight_are_charged_for_what_they_parse_into(chat, broker):
    lease = await chat.begin()
    heavy = model_call("/say x\n/hold never", 150_000)
    async with broker.post(CHAT_PATH, lease, json=heavy) as held:
        assert held.status == 200
        assert (await broker.post(CHAT_PATH, lease, json=heavy)).status == 429
        assert (await broker.post(CHAT_PATH, lease, json=model_call("hi"))).status == 200


async def test_arguments_are_bounded_in_values_as_well_as_in_bytes(rig, chat, broker):
    rig.agent(forms=True)
    caller = await broker.leases.caller(await chat.begin())
    reply = await broker.invoker.call(caller, "ask_user", {"fields": [{}] * 20_001}, "call")
    assert reply.result == "InvalidArguments" and "20000 values" in reply.content[0]["text"]


async def test_long_headers_are_not_held(chat, broker):
    assert (await broker.http.post(HEAD_PATH, headers={"x-padding": "x" * 4000})).status == 400
    assert (await broker.http.post(HEAD_PATH, headers={f"x-{n}": "x" for n in range(100)})).status == 400


async def test_an_address_gets_only_so_many_connections(broker, monkeypatch):
    async def answered(source):
        reader, writer = await asyncio.open_connection("127.0.0.1", broker.port, local_addr=(source, 0))
        opened.append(writer)
        writer.write(b"GET / HTTP/1.1\r\nHost: broker\r\n\r\n")
        try:
            return bool(await reader.read(1))
        except ConnectionError:
            return False

    monkeypatch.setattr(doorway, "MAX_PER_ADDRESS", 2, raising=False)
    opened = []
    assert [await answered("127.0.0.1") for _ in range(3)] == [True, True, False]
    opened[0].close()
    async with asyncio.timeout(10):
        while not await answered("127.0.0.1"):
            await asyncio.sleep(0.01)
    for writer in opened:
        writer.close()
