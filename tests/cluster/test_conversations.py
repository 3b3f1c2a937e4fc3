"""Turns that share history, files and a pod."""

import pytest

from tests.cluster.harness.kube import has
from tests.cluster.harness.runs import SANDBOXES, Runs, history, reason
from tests.cluster.harness.scratch import scratch_namespace, unique

LOOK = "/shell cat note; uname -n"


def test_a_follow_up_reuses_its_own_pod_and_nobody_else_shares_anything(admin, runs):
    runs.ask("/shell echo private > note", conversation="chat")
    again = runs.ask(LOOK, conversation="chat")
    pod = runs.pod(again)["name"]
    assert again["status"]["output"].split() == ["private", pod]
    assert again["status"]["leaseGeneration"] == 1

    runs.agent("other")
    with scratch_namespace(admin) as elsewhere:
        abroad = Runs(elsewhere)
        abroad.agent()
        strangers = [
            (runs, {"subject": "bob"}),
            (runs, {"agent": "other"}),
            (runs, {"conversation": "b"}),
            (abroad, {}),
        ]
        started = [
            (who, who.start(f"{LOOK}\n/result\n/history", **{"conversation": "chat"} | differs))
            for who, differs in strangers
        ]
        for who, name in started:
            output = who.succeeded(name)["status"]["output"]
            assert "No such file" in output and "private" not in output and pod not in output


def test_history_and_files_survive_an_idle_release_and_a_replaced_worker(kube, runs):
    profile = unique("brief")
    kube.create("SandboxProfile", profile, spec={"namespaceSelector": {}, "harness": "deepagents", "idleTimeout": "1s"})
    runs.agent(sandboxProfile=profile)
    first = runs.ask("/shell echo one > note\n/say noted", conversation="chat")
    kube.wait_gone("SandboxClaim", first["status"]["claimName"])

    runs.agent()
    second = runs.ask("/shell echo two >> note\n/say again", conversation="chat")
    assert second["status"]["leaseGeneration"] == 2
    kube.delete("Pod", runs.pod(second)["name"], SANDBOXES)
    kube.wait("SandboxClaim", second["status"]["claimName"], lambda claim: claim["status"]["leaseGeneration"] == 3)

    third = runs.ask("/shell cat note", conversation="chat")
    assert (third["status"]["output"].split(), third["status"]["leaseGeneration"]) == (["one", "two"], 3)
    assert {"noted", "again"} <= set(history(runs.ask("/history", conversation="chat")))


def test_turns_applied_together_run_in_order(kube, runs):
    runs.start("/history", "last", conversation="chat", after="zeroth")
    assert "does not exist" in str(runs.waiting("last", "WaitingForRun")["status"])
    held = runs.hold(conversation="chat")
    for name in ("a", "b", "c"):
        runs.start(f"/say {name}", name, conversation="chat")
    runs.start("/say z", "zeroth", conversation="chat", idempotencyKey="z", ttlSecondsAfterFinished=0)
    kube.wait("AgentRun", "c", has("Reconciling", reason="Queued"))
    runs.release(held["metadata"]["name"])
    assert history(runs.succeeded("last"))[1::2] == ["done", "a", "b", "c", "z"]
    kube.wait_gone("AgentRun", "zeroth")


def test_an_idempotency_key_outlives_its_object(kube, runs):
    marker = unique("keyed")
    request = {"name": "ticket", "conversation": "chat", "idempotencyKey": "ticket-42"}
    runs.ask(f"/say {marker}", **request)
    runs.ask("/say later", conversation="chat")
    kube.delete("AgentRun", "ticket")
    replayed = runs.ask(f"/say {marker}", **request)["status"]
    assert (replayed["output"], replayed["replayOf"], replayed["durability"]) == (marker, "ticket", "Committed")
    assert len(runs.model_calls(marker)) == 1
    assert reason(runs.finished(runs.start("/say other", **request | {"name": "other"}))) == "IdempotencyConflict"


@pytest.mark.soak
def test_an_idle_conversation_gives_its_pod_to_one_that_waits(kube, runs):
    profile = unique("single")
    kube.create("SandboxProfile", profile, spec={"namespaceSelector": {}, "harness": "deepagents", "maxPods": 1})
    runs.agent(sandboxProfile=profile)
    idle = runs.ask("/say first", conversation="idle")
    runs.ask("/say second", conversation="eager")
    assert kube.get("SandboxClaim", idle["status"]["claimName"]) is None
