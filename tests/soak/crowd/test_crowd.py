"""A thousand conversations in mid-turn at once, and a thousand memory writes at once, on the installed engine.

Fifty conversations have real pods. One small node has no room for the rest, so for those the operator is stopped, and
the test gives their claims workers without pods. Their AgentRuns, claims, leases, calls and commits are all real.
"""

import asyncio
import ipaddress
import json
import resource as process_limits
import subprocess
from contextlib import contextmanager

import pytest

from pinfold.client import AsyncPinfold
from pinfold.client.connection import resource
from pinfold_worker.protocol import key_digest
from tests.cluster.harness.kube import eventually
from tests.cluster.harness.runs import SYSTEM, reason
from tests.faults.chats import Chat, tiny_image, tiny_profile
from tests.soak.crowd.podless import Podless

IN_PODS, PODLESS, SUBJECTS = 50, 950, 250
ADDRESSES = ipaddress.ip_network("198.19.248.0/22")
CLAIMS = resource("SandboxClaim")


@pytest.fixture
def addresses(admin, own_node):
    """The node's network namespace takes them for its own. The broker expects each worker to have one."""
    route = ("local", str(ADDRESSES), "dev", "lo")
    subprocess.run(["ip", "route", "add", *route], check=True)
    _, most_files = process_limits.getrlimit(process_limits.RLIMIT_NOFILE)
    process_limits.setrlimit(process_limits.RLIMIT_NOFILE, (most_files, most_files))
    yield map(str, ADDRESSES.hosts())
    subprocess.run(["ip", "route", "del", *route], check=True)


@contextmanager
def operator_stopped(kube):
    system = kube.within(SYSTEM)
    replicas = system.get("Deployment", "pinfold-operator")["spec"]["replicas"]
    system.patch("Deployment", "pinfold-operator", {"spec": {"replicas": 0}})
    try:
        eventually(lambda: not system.list("Pod", labels="app.kubernetes.io/component=operator"), timeout=60)
        yield
    finally:
        try:
            for kind in ("AgentRun", "SandboxClaim"):  # Or it would make pods for them all.
                kube.delete(kind)
        finally:
            system.patch("Deployment", "pinfold-operator", {"spec": {"replicas": replicas}})
            system.wait_rolled_out("pinfold-operator")


def subject(number):
    return f"user-{number % SUBJECTS}"


async def some_at_a_time(work, items):
    room = asyncio.Semaphore(8)

    async def one(item):
        async with room:
            return await work(item)

    return await asyncio.gather(*map(one, items))


async def play_the_operator(kube, client, workers, tasks):
    """Give each new claim a worker. Admission takes a claim's status only in the operator's name."""
    operator = kube.impersonating(f"system:serviceaccount:{SYSTEM}:pinfold-operator")

    async def give(claim):
        worker, name = workers.pop(), claim["metadata"]["name"]
        serving.append(tasks.create_task(worker.serve()))
        await worker.connected.wait()
        pod = {"name": name, "uid": name, "workerKey": key_digest(worker.key), "since": "2030-01-01T00:00:00Z"}
        status = {"status": {"leaseGeneration": 1, "pod": pod}}
        await asyncio.to_thread(operator.patch, "SandboxClaim", name, status, subresource="status")

    serving = []
    while workers:
        claims = [claim async for claim in client.connection.kube.items(CLAIMS, client.namespace)]
        await some_at_a_time(give, [claim for claim in claims if "pod" not in claim.get("status", {})])
        await asyncio.sleep(1)
    return serving


async def crowd(kube, chats, broker, addresses):
    """Returns what each podless turn saw, by label, and each subject's roll."""
    starting_gun = asyncio.Barrier(PODLESS + 1)
    workers = [Podless(broker, next(addresses), starting_gun) for _ in range(PODLESS)]
    async with AsyncPinfold(kube.namespace) as client, asyncio.TaskGroup() as tasks:

        def start(number, label):
            return client.start("podless", label, conversation=f"c{number // SUBJECTS}", subject=subject(number))

        async def saw(run):
            return json.loads(await run.result())

        first = await some_at_a_time(lambda number: start(number, f"a{number}"), range(PODLESS))
        serving = await play_the_operator(kube, client, workers, tasks)
        await starting_gun.wait()  # Only now are all of them in mid-turn.

        def by_hand(number):
            return client.memory("podless", subject=subject(number)).put("note", f"roll a{number}")

        notes = asyncio.gather(*map(by_hand, range(IN_PODS)))
        await asyncio.to_thread(lambda: [chat.release() for chat in chats])
        await notes
        seen = {f"a{number}": one for number, one in enumerate(await some_at_a_time(saw, first))}

        again = range(0, PODLESS, 7)
        second = await some_at_a_time(lambda number: start(number, f"b{number}"), again)
        seen |= {f"b{number}": one for number, one in zip(again, await some_at_a_time(saw, second), strict=True)}
        rolls = await some_at_a_time(
            lambda n: client.memory("podless", subject=subject(n)).get("roll"), range(SUBJECTS)
        )
        writes = [line async for line in client.audit(target="subject/put") if line.result == "Succeeded"]
        assert len(writes) == PODLESS + IN_PODS
        for task in serving:
            task.cancel()
    return seen, rolls


@pytest.mark.timeout(900)
def test_nothing_crosses_over_and_no_update_is_lost(runs, load_image, addresses):
    kube = runs.kube
    profile = tiny_profile(kube, load_image(tiny_image()), resources={"requests": {"cpu": "1m"}})
    runs.agent("podless", harness={"id": "tiny"}, sandboxProfile=profile, memory={})
    chats = [Chat(runs, profile) for _ in range(IN_PODS)]
    for chat in chats:
        chat.start(f"{{hold}}\n/say {chat.name}")
    for chat in chats:
        chat.wait_held()
    engine = kube.list("Pod", SYSTEM, labels="app.kubernetes.io/component=engine")[0]

    with operator_stopped(kube):
        seen, rolls = asyncio.run(crowd(kube, chats, f"http://{engine['status']['podIP']}:8081", addresses))
        for chat in chats:
            chat.start()
        finished = {name: runs.finished(name) for chat in chats for name in chat.turns}

    pods = set()
    for chat in chats:
        assert [reason(finished[name]) for name in chat.turns] == ["Succeeded"] * 2
        first, second = (json.loads(finished[name]["status"]["output"]) for name in chat.turns)
        assert (first["said"], first["state"], first["file"]) == (chat.name, [], [])
        assert second["state"] == second["file"] == chat.turns[:1]
        pods.add(first["pod"])
    assert len(pods) == IN_PODS

    labels = [sorted(f"a{number}" for number in range(first, PODLESS, SUBJECTS)) for first in range(SUBJECTS)]
    assert [sorted(roll.content.split()) for roll in rolls] == labels
    for label, one in seen.items():
        number = int(label[1:])
        assert (one["said"], one["state"]) == (label, [f"a{number}"] if label[0] == "b" else [])
        assert f"a{number}" in (words := set(" ".join(one["found"]).split()))
        assert words <= {"roll", *labels[number % SUBJECTS]}
    assert sum(one.get("conflicts", 0) for one in seen.values()) > PODLESS - SUBJECTS, "no two writers ever raced"
