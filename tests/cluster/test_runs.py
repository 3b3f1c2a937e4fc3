"""An AgentRun, from apply to status."""

import subprocess

import pytest

from examples.demo.scripted_model import CANARY
from tests.cluster.harness.kube import Refused, condition, eventually, has
from tests.cluster.harness.runs import SANDBOXES, SYSTEM, reason
from tests.cluster.harness.scratch import unique

PROVIDER_KEY = "scripted-model-key"


def kubectl(kube, *words):
    return subprocess.run(["kubectl", "-n", kube.namespace, *words], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("provider", ["scripted", "scripted-anthropic"])
def test_the_shell_runs_in_the_pod_and_status_reports_it(kube, runs, provider):
    runs.agent(model={"provider": provider, "name": "scripted"})
    held = runs.hold("/shell uname -n", "/result")
    name, pod = held["metadata"]["name"], runs.pod(held)
    runs.release(name)
    kubectl(kube, "wait", "--for=condition=Succeeded", f"agentrun/{name}")

    status = kube.get("AgentRun", name)["status"]
    assert status["output"].strip() == pod["name"]
    assert (status["leaseGeneration"], status["attempts"], status["durability"]) == (1, 1, "Committed")
    usage = status["usage"]
    assert usage["modelCalls"] == 2
    assert float(usage["cost"]) == pytest.approx((usage["inputTokens"] + 2 * usage["outputTokens"]) / 1e6)
    assert {c["type"]: c["status"] for c in status["conditions"]} == {"Succeeded": "True", "Ready": "True"}
    assert {f"agentrun.pinfold.dev/{name}", "agent.pinfold.dev/helper"} <= set(kubectl(kube, "get", "pinfold").split())
    kube.wait_gone("Pod", pod["name"], SANDBOXES)


def test_reapplying_a_finished_run_changes_nothing(kube, runs):
    marker = unique("once")
    manifest = kube.manifest("AgentRun", "once", spec={"agent": "helper", "input": f"/say {marker}"})
    kube.apply(manifest)
    done = runs.succeeded("once")
    assert all(kube.apply(manifest) == done for _ in range(20))
    assert len(runs.model_calls(marker)) == 1
    kube.patch("AgentRun", "once", {"spec": {"cancel": True}})
    late = kube.wait("AgentRun", "once", lambda run: run["status"]["observedGeneration"] == 2)
    assert reason(late) == "Succeeded"


@pytest.mark.parametrize("how", ["Cancelled", "TimedOut", "deleted"])
def test_stopping_a_run_cuts_its_model_call_and_frees_its_pod(kube, runs, how):
    runs.agent(limits={"timeout": "4s" if how == "TimedOut" else "5m"})
    held = runs.hold("/say begun", conversation="chat")
    name, pod = held["metadata"]["name"], runs.pod(held)
    if how == "deleted":
        kube.delete("AgentRun", name)
    else:
        if how == "Cancelled":
            kube.patch("AgentRun", name, {"spec": {"cancel": True}})
        stopped = runs.finished(name)
        assert (reason(stopped), condition(stopped, "Stalled")["status"]) == (how, "True")
        assert not condition(stopped, "Reconciling") and "durability" not in stopped["status"]
    kube.wait_gone("Pod", pod["name"], SANDBOXES)
    assert kube.list("SandboxClaim") == []
    eventually(lambda: [call["outcome"] for call in runs.model_calls(name)] == ["disconnected"])


def test_a_run_names_what_it_lacks_and_goes_on_when_it_appears(kube, runs):
    name = unique("late")
    runs.start(f"/say {name}", name, agent=name)

    def lacks(why):
        assert name in condition(runs.waiting(name, why), "Succeeded")["message"]
        if why != "AgentNotFound":
            kube.wait("Agent", name, has("Reconciling", reason=why))
        assert kube.list("SandboxClaim") == [] and runs.model_calls(name) == []

    lacks("AgentNotFound")
    runs.agent(name, sandboxProfile=name, model={"provider": name, "name": "scripted"})
    lacks("ProfileNotFound")
    runs.agent(name, model={"provider": name, "name": "scripted"})
    lacks("ProviderNotFound")
    spec = kube.get("ModelProvider", "scripted")["spec"]
    spec |= {"namespaceSelector": {"matchLabels": {"team": name}}, "apiKeySecretRef": {"name": name, "key": "key"}}
    kube.create("ModelProvider", name, spec=spec)
    lacks("ProviderNotAllowed")
    kube.patch("Namespace", kube.namespace, {"metadata": {"labels": {"team": name}}})
    lacks("SecretNotFound")
    kube.wait("ModelProvider", name, has("Reconciling", reason="SecretNotFound"))
    kube.create("Secret", name, namespace=SYSTEM, stringData={"key": PROVIDER_KEY + "\n"})
    assert runs.succeeded(name)["status"]["output"] == name
    kube.wait("Agent", name, has("Ready"))
    kube.wait("ModelProvider", name, has("Ready"))


def test_a_providers_error_reaches_status_without_its_text(runs):
    failed = runs.finished(runs.start("/fail 401"))
    assert reason(failed) == "ProviderUnauthorized"
    assert "Check the key" in condition(failed, "Stalled")["message"] and CANARY not in str(failed)


def test_the_providers_key_is_nowhere_in_the_pod(kube, runs):
    held = runs.hold("/shell echo control-canary > /tmp/planted")
    pod = runs.pod(held)["name"]
    (_, call) = runs.model_calls(held["metadata"]["name"])
    assert PROVIDER_KEY in str(call["headers"])
    assert PROVIDER_KEY not in str(kube.get("Pod", pod, SANDBOXES)) + kube.logs(pod, SANDBOXES)
    search = "grep -rlsa -e control-canary -e $0 /tmp /workspace /etc /run /var /dev/shm /proc/[0-9]*/environ; true"
    assert kube.exec(pod, "sh", "-c", search, PROVIDER_KEY, namespace=SANDBOXES).stdout.split() == ["/tmp/planted"]


RUN = {"agent": "a", "input": "hi"}
AGENT = {"model": {"provider": "p", "name": "m"}}
PROVIDER = {"namespaceSelector": {}, "format": "OpenAI", "baseURL": "http://m.example.com", "models": [{"name": "m"}]}


def test_what_a_schema_can_catch_is_refused_at_apply(kube):
    for kind, spec in (("AgentRun", RUN), ("Agent", AGENT), ("ModelProvider", PROVIDER)):
        kube.create(kind, "valid", dry_run=True, spec=spec)
    for kind, spec, named in [
        ("AgentRun", {"agent": "a"}, "spec.input"),
        ("AgentRun", RUN | {"input": " \n"}, "spec.input"),
        ("AgentRun", RUN | {"input": "x" * 200_001}, "spec.input"),
        ("AgentRun", RUN | {"conversation": "a\x00b"}, "spec.conversation"),
        ("AgentRun", RUN | {"ttlSecondsAfterFinished": 5}, "idempotencyKey or generateName"),
        ("AgentRun", RUN | {"after": "invalid"}, "after itself"),
        ("Agent", AGENT | {"image": "mine"}, "spec.image"),
        ("Agent", AGENT | {"builtinTools": ["browser"]}, "spec.builtinTools"),
        ("Agent", AGENT | {"limits": {"timeout": "soon"}}, "spec.limits.timeout"),
        ("Agent", AGENT | {"limits": {"timeout": "0s"}}, "longer than zero"),
        ("ModelProvider", PROVIDER | {"baseURL": "http://user:key@m.example.com"}, "spec.baseURL"),
        ("ModelProvider", PROVIDER | {"models": [{"name": "m"}, {"name": "m"}]}, "Duplicate"),
        ("ModelProvider", PROVIDER | {"namespaceSelector": None}, "spec.namespaceSelector"),
    ]:
        with pytest.raises(Refused, match=named):
            kube.create(kind, "invalid", dry_run=True, spec=spec)


def test_only_cancel_can_change(kube):
    kube.create("AgentRun", "fixed", spec=RUN | {"cancel": True})
    for change in ({"input": "other"}, {"conversation": "added"}, {"cancel": False}, {"cancel": None}):
        with pytest.raises(Refused, match="cannot be"):
            kube.patch("AgentRun", "fixed", {"spec": change})
