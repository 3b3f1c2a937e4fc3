"""Random crashes under load, half on SQLite and half on PostgreSQL with two replicas.

Ten conversations send turns without a pause. Again and again one process gets SIGKILL: the operator or an engine at
the nth boundary of its writes (before, inside or after a transaction; before or after a write to the API server), or
a worker at a random moment.

A crash point is one turn that one kill caught unfinished. An engine's or the operator's kill counts each turn that was
created before it and whose end had not been seen by the time the process was starting again; a worker's counts its own
turn. The seed fixes the victims, the boundaries and the scripts, though not how they fall in time.
"""

import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.cluster.harness.kube import eventually
from tests.cluster.harness.runs import SANDBOXES, reason
from tests.faults.chats import audit_all, signal_worker, taken_pods
from tests.faults.plane import CUT_SHORT
from tests.faults.worker.tiny_harness import TRY_OLD_LEASE

POINTS = int(os.environ.get("PINFOLD_CRASH_POINTS", "1000"))
SEED = int(os.environ.get("PINFOLD_CRASH_SEED", "1"))
CONVERSATIONS = 10


class Load:
    def __init__(self, chats):
        self.chats = chats
        self.stopping = threading.Event()
        self.unfinished = {}
        self.acknowledged = {}

    def drive(self, chat, dice):
        while not self.stopping.is_set():
            script = f"/pace {dice.randrange(800)} {dice.randrange(150)}\n/say one two three four five"
            name = self.unfinished[chat] = chat.start(f"{TRY_OLD_LEASE}\n{script}" if dice.random() < 0.3 else script)
            self.acknowledged[name] = chat.finished()["status"]
            del self.unfinished[chat]


def crash(plane, load, dice):
    """Returns where a process died, and how many turns that caught."""
    victim = dice.choices(["engine", "operator", "worker"], [5, 2, 3])[0]
    chat, boundary = dice.choice(load.chats), dice.randint(1, 8 if victim == "operator" else 40)
    if victim == "worker":
        time.sleep(dice.random() / 2)
        pod, turn = chat.pod(plane)["name"], load.unfinished.get(chat)
        running = turn and not chat.kube.get("AgentRun", turn).get("status", {}).get("finishedAt")
        signal_worker(chat.kube, pod, "KILL")
        return "worker", int(bool(running))

    # Only the operator's leader writes.
    replicas = [dice.choice(plane.engines)] if victim == "engine" else plane.operators
    pids, caught = [replica.pid() for replica in replicas], set(load.unfinished.values())
    for replica in replicas:
        with suppress(*CUT_SHORT):  # It may die before it has answered.
            replica.control.die_after(boundary)
    if victim == "operator":  # It has nothing to write until a pod is lost.
        chat.kube.delete("Pod", chat.pod(plane)["name"], SANDBOXES)
    deadline = time.monotonic() + 3
    while not (dead := [one for one, pid in zip(replicas, pids, strict=True) if one.pid() != pid]):
        caught = set(load.unfinished.values())
        if time.monotonic() > deadline:
            replicas[0].kill()
        time.sleep(0.02)
    eventually(dead[0].pid)
    where = f"{victim}: {dead[0].control.last_death()}"
    count = len(caught - set(load.acknowledged))
    plane.reset()
    return where, count


@pytest.mark.timeout(3600)
def test_random_crash_points(plane, new_chat, kube, capsys):
    load = Load([new_chat() for _ in range(CONVERSATIONS)])
    dice, kills, points = random.Random(f"{SEED} {len(plane.engines)}"), Counter(), 0
    with ThreadPoolExecutor(CONVERSATIONS) as threads:
        drivers = [threads.submit(load.drive, chat, random.Random(dice.random())) for chat in load.chats]
        try:
            eventually(lambda: all(len(chat.turns) > 1 for chat in load.chats), timeout=90)
            while points < POINTS / 2 and not any(driver.done() for driver in drivers):
                where, count = crash(plane, load, dice)
                kills[where] += 1
                points += count
        finally:
            load.stopping.set()
            plane.reset()
    for driver in drivers:
        driver.result()

    # A last turn of each tells what the conversation holds in the end.
    for chat in load.chats:
        chat.ask()
    audit_all(plane, load.chats)
    ended = {run["metadata"]["name"]: run for run in kube.list("AgentRun")}
    for name, status in load.acknowledged.items():
        assert [ended[name]["status"].get(field) for field in ("conditions", "output")] == [
            status.get(field) for field in ("conditions", "output")
        ]
    outcomes = Counter(map(reason, ended.values()))
    assert set(outcomes) <= {"Succeeded", "UncertainDurability", "WorkerLost"}
    lost_workers = sum(count for where, count in kills.items() if not where.startswith("engine"))
    assert outcomes.total() - outcomes["Succeeded"] <= lost_workers, "a crash of the engine alone cost a turn"
    stale = sum("409 stale_lease" in run["status"].get("output", "") for run in ended.values())
    assert stale

    kube.delete("SandboxClaim")
    eventually(lambda: not taken_pods(kube, kube.namespace))
    with capsys.disabled():
        print(f"\n{points} crash points in {kills.total()} kills; {dict(outcomes)}; {stale} turns tried an old lease")
        print(*(f"{count:5} {where}" for where, count in sorted(kills.items())), sep="\n")
