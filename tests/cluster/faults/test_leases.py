"""Every way to lose a worker. The faults all begin together, so that their waits overlap."""

import json
import time
from datetime import datetime
from types import SimpleNamespace

import pytest

from pinfold.runs.presence import RECONNECT_GRACE
from tests.cluster.harness.kube import condition, eventually, has
from tests.cluster.harness.network import Network
from tests.cluster.harness.runs import SANDBOXES, Runs, reason
from tests.faults.chats import Chat, signal_worker, tiny_profile
from tests.faults.worker.tiny_harness import IMPATIENT

SILENT = "{hold}\n/say done"
SPEAKING = "/say half\n{hold}\n/say whole"
STORED = (
    "SELECT head, epoch, generation, active_run, worker_key FROM conversations WHERE name = :name",
    "SELECT e.key, e.version, e.data FROM entries e JOIN conversations c ON c.id = e.owner WHERE c.name = :name",
    """SELECT r.name, r.last_event, r.outcome, (SELECT count(*) FROM calls WHERE run = r.id)
       FROM runs r JOIN conversations c ON c.id = r.conversation WHERE c.name = :name ORDER BY r.name""",
)


@pytest.fixture(scope="module")
def runs(module_kube, scripted_model):
    return Runs(module_kube)


@pytest.fixture(scope="module")
def turns(plane, runs, tiny):
    """A held turn for each test. The first three workers are already silent."""
    usual = tiny_profile(runs.kube, tiny)
    cases = {
        "frozen": (usual, SILENT),
        "zombie": (usual, SPEAKING),
        "orphan": (usual, f"{IMPATIENT}\n{SILENT}"),
        "evicted": (usual, SILENT),
        "doomed": (usual, SILENT),
        "old": (tiny_profile(runs.kube, tiny, maxLifetime="2s"), SPEAKING),
        "outdated": (tiny_profile(runs.kube, tiny), SPEAKING),
        "overdue": (tiny_profile(runs.kube, tiny, drainTimeout="2s"), SPEAKING),
    }
    chats = SimpleNamespace(**{name: Chat(runs, profile) for name, (profile, _) in cases.items()})
    chats.zombie.start()
    for name, chat in vars(chats).items():
        if name == "zombie":
            chat.finished()
        chat.start(cases[name][1])
    for chat in vars(chats).values():
        chat.wait_held()
        chat.first = chat.claim(plane)
        chat.first_pod = chat.first["status"]["pod"]

    chats.zombie.wait_shown(plane)
    # A new engine gives workers time to find it before it counts their silence.
    eventually(lambda: time.time() > plane.metric("process_start_time_seconds") + RECONNECT_GRACE + 2, interval=0.5)
    network, cut_off = Network(), [chats.zombie.first_pod, chats.orphan.first_pod]
    try:
        for pod in cut_off:
            for operator in plane.operators:
                operator.control.linger(pod["name"])
            network.cut_off(pod["uid"])
        chats.orphan.states = runs.kube.states("Pod", chats.orphan.first_pod["name"], SANDBOXES, timeout=60)
        next(chats.orphan.states)
        chats.zombie.network = network
        assert signal_worker(runs.kube, chats.frozen.first_pod["name"], "STOP").returncode == 0
        chats.frozen.since = time.time()
        yield chats
    finally:
        network.restore()
        for pod in cut_off:
            runs.kube.delete("Pod", pod["name"], SANDBOXES, grace=1)


def replacement(chat, generation=2):
    """Why the claim lost a pod, once it has."""
    name = chat.first["metadata"]["name"]
    claim = chat.kube.wait("SandboxClaim", name, lambda claim: claim["status"]["leaseGeneration"] >= generation)
    return claim["status"]["lastReplacement"]


def retirement(chat):
    claim = chat.kube.wait("SandboxClaim", chat.first["metadata"]["name"], lambda claim: claim["status"]["retirement"])
    assert claim["status"]["pod"] == chat.first_pod
    return claim["status"]["retirement"]["reason"]


def outcome(chat):
    run = chat.finished()
    return reason(run), run["status"]["attempts"], run["status"]["leaseGeneration"]


def edit_profile(chat):
    chat.kube.patch("SandboxProfile", chat.profile, {"spec": {"maxProcesses": 300}})


def test_an_evicted_worker_that_showed_nothing_is_retried(turns):
    chat, pod = turns.evicted, turns.evicted.first_pod["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    chat.kube.request("POST", chat.kube.path("Pod", pod, SANDBOXES, "eviction"), eviction)
    assert replacement(chat)["reason"] == "Evicted"
    chat.kube.wait("AgentRun", chat.turns[-1], lambda run: run["status"]["attempts"] == 2)
    chat.release()
    assert outcome(chat) == ("Succeeded", 2, 2)


def test_retries_end_after_three_dead_workers(plane, turns):
    chat = turns.doomed
    for attempt in (1, 2, 3):
        chat.kube.wait("AgentRun", chat.turns[-1], lambda run: run["status"]["attempts"] == attempt)  # noqa: B023
        signal_worker(chat.kube, chat.pod(plane)["name"], "KILL")
        assert replacement(chat, attempt + 1)["reason"] == "WorkerExited"
    assert outcome(chat) == ("WorkerLost", 3, 3)


@pytest.mark.parametrize(("case", "why"), [("old", "MaxLifetime"), ("outdated", "ProfileChanged")])
def test_a_planned_replacement_waits_for_the_running_turn(turns, case, why):
    chat = getattr(turns, case)
    if case == "outdated":
        edit_profile(chat)
    assert retirement(chat) == why
    chat.release()
    assert outcome(chat) == ("Succeeded", 1, 1)
    assert replacement(chat)["reason"] == why
    chat.kube.patch("SandboxProfile", chat.profile, {"spec": {"maxLifetime": "1h"}})
    assert chat.ask()["status"]["leaseGeneration"] > 1


def test_a_planned_replacement_is_forced_at_the_drain_timeout(turns):
    chat = turns.overdue
    edit_profile(chat)
    assert replacement(chat)["reason"] == "ProfileChanged"
    assert outcome(chat) == ("UncertainDurability", 1, 1)
    assert "ProfileChanged" in condition(chat.finished(), "Succeeded")["message"]


def test_a_frozen_worker_is_noticed_within_15_seconds(turns):
    chat = turns.frozen
    assert datetime.fromisoformat(replacement(chat)["time"]).timestamp() - chat.since < 15
    chat.kube.wait("AgentRun", chat.turns[-1], lambda run: run["status"]["attempts"] == 2)
    chat.release()
    assert outcome(chat) == ("Succeeded", 2, 2)


def test_an_orphaned_worker_stops_itself(turns):
    """Its five minutes were cut to seconds. Had the kubelet ended it, the code would be 137."""
    containers = (state for pod in turns.orphan.states if pod for state in pod["status"].get("containerStatuses", []))
    assert next(one["state"]["terminated"]["exitCode"] for one in containers if "terminated" in one["state"]) == 1


def test_a_zombie_has_every_kind_of_call_refused(plane, turns):
    chat, pod = turns.zombie, turns.zombie.first_pod
    lost = chat.finished()
    assert (reason(lost), lost["status"]["durability"]) == ("UncertainDurability", "Uncertain")
    assert "WorkerSilent" in condition(lost, "Succeeded")["message"]
    chat.kube.wait("SandboxClaim", chat.first["metadata"]["name"], has("Ready"))
    # With a turn running, the fence is open, though not for the zombie.
    chat.start(SILENT)
    chat.wait_held()
    assert chat.pod(plane)["uid"] != pod["uid"]

    def stored():
        return [plane.query(sql, name=chat.name) for sql in STORED]

    before, counted = stored(), plane.metric("pinfold_stale_calls_total")
    chat.network.reconnect(pod["uid"])
    answers = json.loads(chat.kube.exec(pod["name"], "python", "-m", "tiny_harness", namespace=SANDBOXES).stdout)

    assert answers == dict.fromkeys(
        ("events", "head", "changes", "commit", "fail", "openai", "anthropic"), "409 stale_lease"
    )
    assert stored() == before
    assert chat.runs.model_calls("written-by-a-zombie") == []
    assert plane.metric("pinfold_stale_calls_total") - counted >= len(answers)
    after = chat.kube.wait("AgentRun", lost["metadata"]["name"], lambda run: run["status"]["staleCalls"] >= 7)
    assert after["status"]["conditions"] == lost["status"]["conditions"]
    chat.release()
    assert outcome(chat) == ("Succeeded", 1, 2)
    assert len(chat.audit(plane)) == 2
