import json

from tests.conformance.checks import check
from tests.conformance.harnesses import HARNESSES
from tests.conformance.stage import of
from tests.conformance.test_acting import FIND, FOUND, call


def refund(amount):
    return f'refund {{"parcel": "K-58", "amount": {amount}}}'


def refunded(stage):
    return sorted(amount for _, amount in stage.parcels.refunds)


async def with_approval(stage, **spec):
    await stage.agent(tools=[await stage.tools(requireApproval=["refund"])], **spec)


@check("forms", live=True)
async def test_a_form_is_answered(stage):
    await stage.agent(forms=True)
    run = await stage.start(call("ask_user", message="Where to?", fields=[{"name": "town", "type": "string"}]))
    [form] = await stage.interrupts(run)
    await stage.decide(run, form, "Answer", values={"town": "Tromsø"})
    assert form["type"] == "Form" and "Troms" in await stage.output(run)


@check("approvals", live=True)
async def test_each_verdict_on_one_call(stage):
    await with_approval(stage)
    run = await stage.start("\n".join(f"/call {refund(amount)}" for amount in (1, 2, 3)) + "\nOne call per reply.")
    edit = {"arguments": {"parcel": "K-58", "amount": 20}}
    for verdict, spec, before in (
        ("Approve", {}, []),
        ("Edit", edit, [1]),
        ("Reject", {"message": "Too dear"}, [1, 20]),
    ):
        [interrupt] = await stage.interrupts(run)
        assert refunded(stage) == before
        await stage.decide(run, interrupt, verdict, **spec)
    output = await stage.output(run)
    assert all(text in output for text in ("Refunded 1 ", "Refunded 20 ", "Too dear")) and refunded(stage) == [1, 20]


@check("parallelApprovals", live=True, each_format=True)
async def test_each_verdict_on_the_calls_of_one_reply(stage):
    await with_approval(stage)
    run = await stage.start(f"/call {refund(1)}\n/and {refund(2)}\n/and {FIND}\n/and {refund(3)}")
    held = {json.loads(one["arguments"])["amount"]: one for one in await stage.interrupts(run, 3)}
    assert len(stage.parcels.calls) == 1
    await stage.decide(run, held[3], "Reject", message="Too dear")
    await stage.decide(run, held[1], "Approve")
    await stage.decide(run, held[2], "Edit", arguments={"parcel": "K-58", "amount": 20})
    events = await stage.finish(run)
    assert all(text in events[-1]["output"] for text in ("Refunded 1 ", "Refunded 20 ", FOUND, "Too dear"))
    assert refunded(stage) == [1, 20] and len(stage.parcels.calls) == 3
    assert len(of(events, "tool.started")) == 4 and of(events, "usage.updated")[-1]["modelCalls"] == 2
    assert {event["call"] for event in of(events, "interrupt.requested")} < {
        e["id"] for e in of(events, "tool.started")
    }


@check("subagents")
async def test_a_parent_delegates_to_the_other_harnesses_and_shows_their_interrupts(stage):
    others = [one for one in HARNESSES.values() if one is not stage.harness]
    # The default harness has a child on each of the others. Each of those has one on the default.
    children = others if stage.harness.id == "deepagents" else [HARNESSES["deepagents"]]
    asking = [child for child in children if child.claim("approvals")[0] != "unsupported"]
    script = ""
    for amount, child in enumerate(children, 1):
        tools = [await stage.tools(requireApproval=["refund"])] if child in asking else []
        await stage.agent(f"child{amount}", on=child, tools=tools)
        task = f"/call {refund(amount)}\n" * (child in asking) + f"/say {child.id} is done.\n/result"
        script += f"/{'and' if script else 'call'} delegate_child{amount} {json.dumps({'task': task})}\n"
    await stage.agent(subagents=[{"agent": f"child{index + 1}"} for index in range(len(children))])

    run = await stage.start(script)
    for interrupt in await stage.interrupts(run, len(asking)):
        assert interrupt["run"] != run
        await stage.decide(run, interrupt, "Approve")
    events = await stage.finish(run)
    assert all(f"{child.id} is done." in events[-1]["output"] for child in children)
    assert events[-1]["output"].count("Refunded") == len(asking) == len(refunded(stage))
    nested = [event["event"] for event in of(events, "namespace.event")]
    assert len(of(nested, "interrupt.requested")) == len(asking) and len(of(events, "namespace.ended")) == len(children)
