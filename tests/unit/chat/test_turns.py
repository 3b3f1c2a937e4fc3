"""The chat API in Pinfold's own terms, and the SDK's calls on it."""

import asyncio
import json

import pytest

from pinfold.client import Answer, AsyncPinfold, AsyncRun, errors
from pinfold.server import intake
from pinfold.server.chat import results, writes
from pinfold.store.errors import StoreUnavailable

APPROVE, REJECT = {"verdict": "Approve"}, {"verdict": "Reject"}


async def test_a_turn_is_started_streamed_or_awaited_for_the_caller(stage):
    files = [{"path": "a.txt", "text": "A"}]
    result = await stage.invoke("one two", conversation="c", files=files)
    assert (result["state"], result["output"]) == ("Succeeded", "onetwo")
    assert stage.written.specs("agentruns") == [
        {"agent": "helper", "input": "one two", "conversation": "c", "subject": "alice", "files": files}
    ]
    run, *rest, end = await stage.post("/agents/helper/stream", {"input": "three", "subject": ""})
    assert (run["event"], rest[-1]["data"]["output"], end["event"]) == ("run", "three", "end")
    assert "subject" not in stage.written.specs("agentruns")[-1]

    name = (await stage.post("/agents/helper/runs", {"input": "hang"}))["run"]
    handle = AsyncRun(stage.engine.connection, "team", name)
    assert (await handle.wait(0.05)).state == "Running"
    await stage.post(f"/runs/{name}/cancel")
    assert (await handle.wait()).state == "Cancelled"
    await stage.post("/runs/none/cancel", status=404)


async def test_a_request_id_makes_one_run_however_often_it_is_sent(stage):
    path, body = "/agents/helper/stream", {"input": "a b", "requestId": "r"}
    await stage.post(path, body, 404, headers={"Last-Event-ID": "1"})
    await stage.post(path, {"input": "a b"}, 404, headers={"Last-Event-ID": "1"})
    first, second = await asyncio.gather(stage.post(path, body), stage.post(path, body))
    assert first == second
    assert (await stage.post(path, body, headers={"Last-Event-ID": "3"}))[1:] == first[4:]
    await stage.post(path, body | {"input": "other"}, 409)
    assert len(stage.written.specs("agentruns")) == 1


async def test_refusals_name_their_cause_and_leave_no_run(stage, lacks):
    for field in ("harness", "model", "agent", "instructions", "parent", "after"):
        assert field in str(await stage.post("/agents/helper/invoke", {"input": "hi", field: "strands"}, 422))
    assert "no agent" in str(await stage.post("/agents/nobody/runs", {"input": "hi"}, 404))
    assert "actas" in str(await stage.post("/agents/helper/runs", {"input": "hi", "subject": "bob"}, 403))
    await stage.post("/agents/helper/runs", {"input": "x" * intake.MAX_BODY}, 413)
    for verb, routes in [("get", ["stream", "invoke"]), ("create", ["runs"]), ("patch", [])]:
        lacks.add((verb, "agentruns"))
        for route in routes:
            assert f"may not {verb}" in str(await stage.post(f"/agents/helper/{route}", {"input": "hi"}, 403))
    await stage.post("/runs/any/cancel", status=403)
    assert stage.written.specs("agentruns") == []


async def test_another_subjects_run_and_conversation_are_closed(stage, lacks):
    lacks.clear()
    name = (await stage.invoke("save", subject="bob", conversation="c"))["run"]
    lacks.add(("actas", "agentruns"))
    for path in (
        f"/runs/{name}/result",
        f"/runs/{name}/ag-ui",
        "/conversation/interrupts?agent=helper&name=c&subject=bob",
    ):
        assert (await stage.http.get(path)).status_code == 403


@pytest.mark.parametrize(
    ("owner", "limit", "status"),
    [
        (lambda backend: backend.access.streams, "total", 503),
        (lambda backend: backend.access.streams, "per_user", 429),
        (lambda backend: backend.intake.bodies, "total", 503),
        (lambda _: intake, "MAX_ACTIVE", 503),
        (lambda _: intake, "MAX_ACTIVE_PER_NAMESPACE", 503),
    ],
)
async def test_overload_says_when_to_come_back_and_leaves_no_run(stage, monkeypatch, owner, limit, status):
    async with stage.http.stream("POST", "/agents/helper/stream", json={"input": "hang"}):
        monkeypatch.setattr(owner(stage.engine.backend), limit, 1)
        asked = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "hi"}]}
        for route, body in [("stream", {"input": "hi"}), ("invoke", {"input": "hi"}), ("ag-ui", asked)]:
            refused = await stage.http.post(f"/agents/helper/{route}", json=body)
            assert (refused.status_code, refused.headers["Retry-After"]) == (status, "2")
    assert len(stage.written.specs("agentruns")) == 1


async def test_invoke_names_its_run_even_if_the_store_is_down(stage, monkeypatch):
    async def down(*_):
        raise StoreUnavailable("down")

    monkeypatch.setattr(results, "log_length", down)
    assert (await stage.invoke("hi"))["state"] == "Running"


async def test_invoke_returns_all_that_is_asked_and_resume_answers_in_the_callers_name(stage, lacks):
    client = AsyncPinfold.__new__(AsyncPinfold)
    client.connection, client.namespace, client._api = stage.engine.connection, "team", "/api/v1/namespaces/team"
    assert await client.pending("helper", "c") == []
    result = await stage.invoke("form delegate", conversation="c")
    form, nested = result["interrupts"]
    assert (result["state"], form["type"], nested["tool"]) == ("Interrupted", "Form", "memory_put")
    [pending] = await client.pending("helper", "c")
    assert (pending.run, len(pending.interrupts)) == (result["run"], 2)

    run, filled = client.run(pending.run), Answer("Answer", {"depot": "north", "count": 2})
    for kind, wrong in [
        (errors.Invalid, {form["id"]: Answer("Answer", {"depot": "west", "count": 2})}),
        (errors.Invalid, {"\x00": filled}),
        (errors.NotFound, {"i-guess": filled}),
    ]:
        with pytest.raises(kind):
            await run.resume({nested["id"]: Answer("Approve")} | wrong)
    with pytest.raises(errors.Invalid, match="19 levels"):
        await run.resume({form["id"]: Answer("Answer", {"depot": json.loads("[" * 19 + "]" * 19)})})
    huge = {"verdict": "Answer", "values": {"depot": "north", "count": 2**63}}
    assert "64 bits" in str(await stage.post(f"/runs/{run.name}/resume", {"answers": {form["id"]: huge}}, 422))
    lacks.add(("create", "decisions"))
    with pytest.raises(errors.Forbidden):
        await run.resume({form["id"]: filled})
    assert stage.written.specs("decisions") == []

    lacks.remove(("create", "decisions"))
    assert await run.resume({form["id"]: filled}) == await run.resume({form["id"]: filled})
    assert [one.id for one in (await run.wait()).interrupts] == [nested["id"]]
    await run.resume({nested["id"]: Answer("Approve")})
    assert (await run.wait()).output == "done"
    assert [(spec["by"], spec["run"]) for spec in stage.written.specs("decisions")] == [("alice", run.name)] * 2


async def test_of_two_rival_resumes_one_wins_whole_and_the_other_gets_409(stage):
    result = await stage.invoke("save save")
    ids, path = [one["id"] for one in result["interrupts"]], f"/runs/{result['run']}/resume"
    rivals = [dict.fromkeys(ids, APPROVE), dict.fromkeys(reversed(ids), REJECT)]
    replies = await asyncio.gather(*(stage.http.post(path, json={"answers": answers}) for answers in rivals))
    assert sorted(reply.status_code for reply in replies) == [200, 409]
    assert len({spec["verdict"] for spec in stage.written.specs("decisions")}) == 1


async def test_a_decision_that_came_first_wins_unless_it_stalls(stage, lacks):
    result = await stage.invoke("save save")
    (first, second), path = (one["id"] for one in result["interrupts"]), f"/runs/{result['run']}/resume"
    for id_, given in [(first, REJECT), (second, {"verdict": "Edit", "arguments": {}})]:
        spec = {"run": result["run"], "by": "carol"} | given
        await stage.written.create(writes.DECISIONS, {"metadata": {"namespace": "team", "name": id_}, "spec": spec})
    assert "by carol" in str(await stage.post(path, {"answers": {first: APPROVE}}, 409))
    lacks.add(("delete", "decisions"))
    await stage.post(path, {"answers": {second: APPROVE}}, 403)
    lacks.clear()
    assert (await stage.post(path, {"answers": {second: APPROVE}}))["decisions"][second]["by"] == "alice"
