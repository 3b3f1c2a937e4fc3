"""Tokens and cost, against a worker that calls the gateway as it likes."""

import asyncio
from decimal import Decimal

import pytest

from pinfold.store import model_calls
from pinfold.store.budgets import Ask
from pinfold.store.records import Usage
from pinfold_worker.protocol import OPENAI_PATH

PRICES = (Decimal("0.001"), Decimal("0.002"))


def ask(broker, lease, content, **fields):
    body = {"model": "scripted", "messages": [{"role": "user", "content": content}]}
    return broker.post(OPENAI_PATH + "/chat/completions", lease, json=body | fields)


@pytest.mark.parametrize(("limit", "value"), [("maxTokens", 20), ("maxCost", "0.00002")])
async def test_a_call_that_cannot_fit_is_never_sent_and_ends_the_run(rig, chat, broker, model, limit, value):
    rig.agent(limits={limit: value})
    lease = await chat.begin()
    assert (await ask(broker, lease, "hi")).status in (403, 409)
    outcome = (await chat.run(lease.run)).outcome
    assert outcome.reason == "BudgetExceeded" and limit in outcome.message
    assert not model.calls


async def test_a_reply_is_bounded_by_what_is_left(rig, chat, broker, model):
    rig.agent(limits={"maxTokens": 200})
    lease = await chat.begin()
    assert (await ask(broker, lease, "/say short")).status == 200
    assert 0 < model.calls[0]["body"]["max_completion_tokens"] < 150
    run = await chat.run(lease.run)
    assert run.outcome is None and run.reserved.tokens == 0


async def test_calls_at_once_cannot_reserve_more_than_the_budget(rig, chat):
    rig.agent(limits={"maxCost": "1"})
    lease = await chat.begin()

    def begin():
        return rig.store.write(model_calls.begin, lease, "main/scripted", Ask(100, 100, PRICES), True, rig.now)

    grants = [grant for grant in await asyncio.gather(*(begin() for _ in range(10))) if grant]
    assert len(grants) == 3 and (await chat.run(lease.run)).reserved.cost == Decimal("0.9")
    for grant in grants:
        await rig.store.write(model_calls.settle, lease, grant, Usage(1, 1, 1, Decimal("0.25")), None, rig.now)
    last = await begin()
    assert last.output_tokens == 75
    await rig.store.write(model_calls.settle, lease, last, Usage(100, 75, 1, Decimal("0.25")), None, rig.now)
    assert (await chat.run(lease.run)).outcome.reason == "BudgetExceeded"


async def test_max_cost_on_a_model_without_prices_is_invalid(rig, chat):
    rig.agent(limits={"maxCost": "1"})
    rig.provider(models=[{"name": "scripted"}])
    uid = chat.ask()
    assert (await chat.advance()).claim_name is None
    assert (await chat.run(uid)).outcome.reason == "ModelHasNoPrice"


async def test_a_provider_gets_only_so_many_calls_at_once(rig, chat, broker, model):
    rig.provider(baseURL=f"{model.url}/v1", maxConcurrency=2)
    lease = await chat.begin()
    sent = [asyncio.ensure_future(ask(broker, lease, "/hold all\n/say done")) for _ in range(5)]
    while len(model.calls) < 2:
        await asyncio.sleep(0.01)
    await asyncio.wait(sent, timeout=0.2)
    assert len(model.calls) == 2
    model.released["all"].set()
    assert [reply.status for reply in await asyncio.gather(*sent)] == [200] * 5
