"""The deployed engine, with its own boto3, calls the real app on the node."""

import json

import pytest

from hack.binaries.layout import NODE_IP
from tests.agentcore import runtime
from tests.agentcore.runtime import KEYS, script
from tests.cluster.harness.kube import eventually, has
from tests.cluster.harness.runs import SYSTEM, reason
from tests.cluster.harness.scratch import unique


@pytest.fixture
def app(own_node):
    with runtime.serving(NODE_IP) as served:
        yield served


def test_a_turn_a_cancel_and_a_subagent_need_no_pod(kube, runs, app):
    name = unique("runtime")
    kube.create("Agent", "remote", spec={"harness": {"id": "agentcore", "options": {"runtime": name}}})
    first = runs.start(script(stream=["From ", "afar."]), agent="remote", conversation="c")
    runs.waiting(first, "RuntimeNotFound")
    kube.create("Secret", name, namespace=SYSTEM, stringData=KEYS)
    kube.create("AgentCoreRuntime", name, spec=app.spec(name))
    kube.wait("AgentCoreRuntime", name, has("Ready"))
    assert runs.succeeded(first)["status"]["output"] == "From afar."

    held = runs.start(script(hang=True), agent="remote", conversation="c")
    eventually(lambda: len(app.state()["calls"]) == 2 and app.state()["running"])
    assert kube.list("SandboxClaim") == []
    kube.patch("AgentRun", held, {"spec": {"cancel": True}})
    assert reason(runs.finished(held)) == "Cancelled"
    eventually(lambda: not app.state()["running"])

    runs.agent(subagents=[{"agent": "remote"}])
    task = json.dumps({"task": script(whole="Delegated.")})
    assert "Delegated." in runs.ask(f"/call delegate_remote {task}\n/result")["status"]["output"]
