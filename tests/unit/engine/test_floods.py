"""One sandbox cannot make the engine hold much more than it sent, or hold on to it without end."""

import pytest

from pinfold_worker.protocol import MCP_PATH, OPENAI_PATH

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
