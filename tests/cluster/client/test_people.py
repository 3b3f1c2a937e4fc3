"""Memory, interrupts and the invocation log, as people use them: real RBAC, real Decisions and the real agent SDK."""

import json

import pytest

from pinfold.client import errors, events
from tests.cluster.harness.kube import has


def call(tool, word="/call", **arguments):
    return f"{word} {tool} {json.dumps(arguments)}\n"


def test_memory_outlasts_a_cleared_conversation_is_private_and_is_audited(runs, user, alice, cli, connect):
    runs.agent(memory={"organisation": "Read"})
    bob = connect(user("bob", roles=["pinfold-runner", "pinfold-author"]))
    bob.memory(scope="organisation").put("hours", "The tea room shuts at five.")
    bob.memory("helper").put("drink", "Bob hates tea.")

    mine = connect(alice)
    run = mine.start("helper", call("memory_put", key="drink", content="green tea") + "/say noted", conversation="c")
    assert run.result() == "noted"
    found = json.loads(mine.ask("helper", call("memory_search", query="tea"), conversation="c"))
    assert sorted(record["content"] for record in found["records"]) == ["The tea room shuts at five.", "green tea"]

    mine.clear("helper", "c")
    runs.kube.delete("AgentRun", run.name)
    shown = cli("memory", "get", "drink", "-a", "helper")
    assert shown.stdout == "green tea" and f"by run {run.name} for alice" in shown.stderr
    assert "exists already" in cli("memory", "put", "drink", "-", "-a", "helper", stdin="coffee", code=125).stderr
    for refused in (
        lambda: mine.memory(scope="organisation").delete("hours"),
        bob.memory("helper", subject="alice").search,
    ):
        with pytest.raises(errors.Forbidden):
            refused()
    mine.memory("helper").delete("drink")
    assert [record.key for record in mine.memories()] == ["hours"]

    lines = [json.loads(line) for line in cli("audit", run.name, "--json").stdout.splitlines()]
    assert [line["kind"] for line in lines] == ["model", "memory", "model"]
    assert lines[1]["details"]["arguments"]["content"] == "green tea"
    assert [line.details for line in bob.audit(run.name, details=True)] == [None] * 3
    assert [line.actor for line in bob.audit(target="subject/delete")] == ["alice"]


def test_people_answer_interrupts_once_and_in_their_own_names(runs, user, alice, cli, connect, monkeypatch):
    runs.agent(memory={"subject": "WriteWithApproval"}, forms=True)
    carol = user("carol", roles=["pinfold-approver"])
    form = {"message": "Which?", "fields": [{"name": "zip", "type": "string"}, {"name": "count", "type": "integer"}]}
    script = call("ask_user", **form) + "".join(
        call("memory_put", "/and", key=key, content=key * 2000) for key in "abc"
    )
    mine = connect(alice)
    run = mine.start("helper", script)
    next(event for event in run.events() if isinstance(event, events.RunWaiting))
    ids = {one.arguments.get("key", "form"): one.id for one in run.interrupts()}
    with pytest.raises(errors.Forbidden):
        run.approve(ids["a"])

    monkeypatch.setenv("KUBECONFIG", str(carol.kubeconfig))
    hers = connect(carol).run(run.name)
    assert "a" * 2000 in cli("interrupts", run.name).stdout
    with pytest.raises(errors.Invalid, match="content"):
        hers.approve(ids["a"], arguments={"key": "a"})
    assert carol.list("Decision") == []
    carol.create("Decision", ids["a"], spec={"run": run.name, "by": "carol", "verdict": "Edit", "arguments": {}})
    carol.wait("Decision", ids["a"], has("Stalled", reason="InvalidAnswer"))
    edit = {"key": "a", "content": "edited"}
    assert hers.approve(ids["a"], arguments=edit) == hers.approve(ids["a"], arguments=edit)
    assert has("Ready")(carol.get("Decision", ids["a"]))
    hers.reject(ids["b"], message="Not that.")
    assert "another answer" in cli("approve", run.name, ids["b"], code=125).stderr
    cli("approve", run.name, "--all")
    cli("answer", run.name, "-f", "zip=1010", "-f", "count=3")

    said = run.result()
    assert "Not that." in said and json.loads(said.splitlines()[0]) == {"zip": "1010", "count": 3}
    assert [(one.key, one.size, one.written.approved_by) for one in mine.memories()] == [
        ("a", 6, "carol"),
        ("c", 2000, "carol"),
    ]
    assert {line.decision.verdict for line in mine.audit(decided=True)} == {"Approve", "Edit", "Reject", "Answer"}
    assert (
        f"pinfold approve -n {alice.namespace} {run.name} {ids['c']}"
        in cli("logs", run.name, "--kubeconfig", alice.kubeconfig).stderr
    )
    owners = [decision["metadata"]["ownerReferences"][0]["uid"] for decision in carol.list("Decision")]
    assert owners == [runs.kube.get("AgentRun", run.name)["metadata"]["uid"]] * 4
