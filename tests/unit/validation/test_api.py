"""The catalog and validation through the real SDK and API, and the same verdicts on Agents and runs."""

import base64
from types import SimpleNamespace

import pytest
from sqlalchemy import event

from pinfold.client import errors
from pinfold.client.harnesses import harnesses, validate
from pinfold.server.access import Access

pytestmark = pytest.mark.usefixtures("reports")

MODEL = {"provider": "main", "name": "scripted"}
STRANDS = {"harness": {"id": "strands"}}
ELSEWHERE = {"matchLabels": {"team": "other"}}


@pytest.fixture
def client(engine):
    return SimpleNamespace(connection=engine.connection, namespace="team")


async def listed(client, **options):
    return {harness.id: harness for harness in (await harnesses(client, **options)).harnesses}


def found(problems):
    return {(problem.field, problem.reason, problem.effect) for problem in problems}


async def test_the_catalog_says_what_this_namespace_can_use(client, rig):
    rig.profile("strands", namespaceSelector=ELSEWHERE)
    rig.profile("theirs", harness="third_party")
    rig.profile("plain", harness=None)
    catalog = await listed(client)
    states = {id_: (one.available, one.reason, one.certification, one.default) for id_, one in catalog.items()}
    assert states.items() >= {
        ("deepagents", (True, None, "conformant", True)),
        ("claude_agent_sdk", (False, "HarnessDisabled", "experimental", False)),
        ("strands", (False, "ProfileNotAllowed", "conformant", False)),
        ("third_party", (True, None, "experimental", False)),
    }
    assert [(model.name, model.file_types) for model in catalog["deepagents"].models] == [("scripted", ["Text"])]
    assert (catalog["strands"].models, catalog["strands"].capabilities["forms"].support) == ([], "unsupported")
    assert {one.support for one in catalog["third_party"].capabilities.values()} == {"unavailable"}
    assert (catalog["third_party"].profiles, catalog["third_party"].execution) == (["theirs"], "pod")
    assert (await listed(client, all_namespaces=True))["strands"].available


async def test_a_broken_harness_shows_a_reason_and_no_message_and_a_busy_pool_changes_nothing(client, rig):
    def status(**fields):
        spec = {"namespaceSelector": {}, "harness": "deepagents"}
        rig.put(rig.watched.profiles, "deepagents", "", spec=spec, status=fields)

    before = (await harnesses(client)).fingerprint
    status(warm=3, claimed=7)
    assert (await harnesses(client)).fingerprint == before
    stall = {"type": "Stalled", "status": "True", "reason": "WorkerCrashing", "message": "raw", "lastTransitionTime": 0}
    status(conditions=[stall])
    catalog = await harnesses(client)
    assert (catalog.harnesses[0].reason, catalog.fingerprint != before) == ("WorkerCrashing", True)
    assert not [text for text in ("raw", "127.0.0.1", "canary") if text in repr(catalog)]


async def test_every_error_comes_with_its_field_and_nothing_is_written(client, rig):
    server = {"namespaceSelector": {}, "url": "http://127.0.0.1:1", "tools": [{"name": "wipe", "deny": True}]}
    rig.put(rig.watched.tool_servers, "parcels", "", spec=server, status={"tools": ["find", "wipe"]})
    spec = STRANDS | {
        "model": MODEL | {"name": "huge"},
        "forms": True,
        "memory": {},
        "builtinTools": ["shell", "shell"],
        "tools": [{"server": "parcels", "allow": ["find", "wipe", "fnid"]}, {"server": "absent", "allow": ["find"]}],
        "subagents": [{"agent": "helper"}, {"agent": "new"}, {"agent": "nobody"}],
        "skills": [{"configMap": "one"}, {"configMap": "two"}],
        "limits": {"maxTokens": 5},
    }
    statements = []
    event.listen(rig.store._engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    report = await validate(client, spec, name="new", file_types=["Text", "PDF"])
    assert found(report.errors) == {
        ("spec.builtinTools[1]", "Duplicate", "Rejected"),
        ("spec.harness.id", "ProfileNotFound", "RunsWait"),
        ("spec.model.provider", "ModelFormatUnsupported", "RunsFail"),
        ("spec.model.name", "ModelNotFound", "RunsWait"),
        ("spec.forms", "CapabilityUnsupported", "RunsFail"),
        ("spec.limits.maxTokens", "CapabilityUnsupported", "RunsFail"),
        ("spec.tools[0].allow[1]", "ToolDenied", "RunsFail"),
        ("spec.tools[0].allow[2]", "ToolNotFound", "RunsProceed"),
        ("spec.tools[1].server", "ToolServerNotFound", "RunsWait"),
        ("spec.tools[1].allow[0]", "ToolNameConflict", "RunsFail"),
        ("spec.subagents[1].agent", "SubagentCycle", "RunsFail"),
        ("spec.subagents[2].agent", "SubagentNotFound", "RunsWait"),
        ("spec.skills[0].configMap", "ConfigMapNotFound", "RunsWait"),
        ("spec.skills[1].configMap", "ConfigMapNotFound", "RunsWait"),
        ("fileTypes[1]", "CapabilityUnsupported", "RunsFail"),
    }
    assert (report.valid, found(report.warnings)) == (False, {("spec.memory", "CapabilityUntried", "RunsProceed")})
    assert not statements


async def test_a_half_filled_form_gets_its_errors(client):
    assert found((await validate(client, {})).errors) == {("spec.model", "Required", "Rejected")}
    report = await validate(client, {"limits": {"timeout": "soon"}})
    assert {error.field for error in report.errors} == {"spec.model", "spec.limits.timeout"}
    report = await validate(client, {"model": {"provider": "main"}, "subagents": [{"agent": "nobody"}]})
    assert {error.field for error in report.errors} == {"spec.model.name", "spec.subagents[0].agent"}
    report = await validate(client, {"model": MODEL}, file_types=["Image"])
    assert found(report.errors) == {("fileTypes[0]", "FileTypeUnreadable", "RunsProceed")}


async def test_the_fingerprint_follows_the_meaning_the_catalog_and_the_verdict(client, rig):
    async def mark(**spec):
        return (await validate(client, {"model": MODEL, "subagents": [{"agent": "later"}]} | spec)).fingerprint

    marks = [await mark(), await mark(instructions="Be brief.")]
    assert await mark(harness={"id": "deepagents"}, forms=False, memory=None) == marks[0]
    rig.agent("later")
    marks.append(await mark())
    rig.profile("strands")
    assert len({*marks, await mark()}) == 4
    report = await validate(client, {"model": MODEL})
    assert (report.valid, report.catalog_fingerprint) == (True, (await harnesses(client)).fingerprint)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"spec": {"model": MODEL, "harness": {"options": {"depth": 1}}}}, "spec.harness.options.depth"),
        ({"spec": {"model": MODEL, "instructons": ""}}, "spec.instructons"),
        ({"spec": {"model": MODEL, "forms": "yes"}}, "spec.forms"),
        ({"spec": []}, None),
        ({"spec": {}, "namespace": "a/b"}, None),
        ({"spec": {}, "harness": "strands"}, None),
        ({"spec": {}, "fileTypes": ["Video"]}, None),
    ],
)
async def test_an_unknown_option_or_a_malformed_request_gets_422(engine, body, field):
    async with engine.http.post(f"{engine.url}/api/v1/harnesses/validate", json={"namespace": "team"} | body) as reply:
        answer = await reply.json()
    assert (reply.status, answer["error"]["type"]) == (422, "Invalid")
    assert [error["field"] for error in answer.get("errors", ())] == ([field] if field else [])


async def test_a_third_partys_options_are_its_own_affair(client, rig):
    rig.profile("echo")
    report = await validate(client, {"model": MODEL, "harness": {"id": "echo", "options": {"any": [1]}}, "forms": True})
    assert (report.valid, {one.reason for one in report.warnings}) == (
        True,
        {"HarnessExperimental", "CapabilityUntried"},
    )
    with pytest.raises(errors.Invalid, match="has no option any"):
        await validate(client, {"model": MODEL, "harness": {"options": {"any": [1]}}})


async def test_huge_and_deep_drafts_get_a_bounded_answer(client):
    tools = [{"server": f"s{n}", "allow": ["!"] * 256} for n in range(32)]
    assert len((await validate(client, {"model": MODEL, "tools": tools})).errors) == 200
    assert not (await validate(client, {"model": MODEL, "harness": {"id": "echo", "options": {"n": 10**400}}})).valid
    deep = {}
    for _ in range(100):
        deep = {"a": deep}
    with pytest.raises(errors.Invalid, match="nest"):
        await validate(client, {"model": MODEL, "harness": {"id": "echo", "options": deep}})


async def test_nothing_is_told_of_a_namespace_that_the_caller_may_not_read(client, monkeypatch):
    async def a_viewer_of_team(_access, _caller, action):
        return action.verb == "list" and action.namespace in ("", "team")

    monkeypatch.setattr(Access, "allows", a_viewer_of_team)
    assert (await validate(client, {"model": MODEL})).valid
    with pytest.raises(errors.Forbidden, match="skills"):
        await validate(client, {"model": MODEL, "skills": [{"configMap": "private"}]})
    client.namespace = "absent"
    for attempt in (harnesses(client), validate(client, {"model": MODEL})):
        with pytest.raises(errors.Forbidden):
            await attempt


async def test_the_same_problems_stall_an_agent_and_fail_its_runs(client, rig, chat):
    spec = {"model": MODEL, "forms": True} | STRANDS
    rig.agent(**spec)
    uid = chat.ask()
    assert (await chat.advance()).claim_name is None
    problem, outcome = rig.watched.references("team", "helper").problem(), (await chat.run(uid)).outcome
    assert (problem.final, problem.reason, problem.message) == (True, outcome.reason, outcome.message)
    report = await validate(client, spec)
    assert outcome.message == " ".join(f"{error.field}: {error.message}" for error in report.errors)


async def test_a_conversation_is_judged_on_the_harness_that_it_stays_on(rig, chat):
    rig.profile("strands")
    rig.provider(format="Anthropic")
    rig.agent(**STRANDS)
    await chat.commit(await chat.begin())
    rig.agent(forms=True)
    uid = chat.ask()
    await chat.advance()
    assert rig.watched.references("team", "helper").problem() is None
    assert "stays on the harness strands" in (await chat.run(uid)).outcome.message


async def test_a_file_or_a_budget_that_a_harness_cannot_honour_is_refused(rig, chat):
    rig.profile("strands")
    rig.provider(format="Anthropic")
    rig.agent(**STRANDS)
    uid = chat.ask(files=[{"path": "a", "text": "fine"}, {"path": "b", "base64": base64.b64encode(b"%PDF-1").decode()}])
    await chat.advance()
    assert "pdfFiles, which spec.files[1] needs" in (await chat.run(uid)).outcome.message
    rig.agent("parent", subagents=[{"agent": "helper"}], limits={"maxTokens": 9})
    assert rig.watched.references("team", "parent").problem().field == "spec.subagents[0].agent"
