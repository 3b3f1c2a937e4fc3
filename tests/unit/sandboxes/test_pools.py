"""Pools over time, on a simulated clock."""

from pinfold.kube.errors import Forbidden
from pinfold.sandboxes import pool_rules
from tests.unit.sandboxes.world import announcement


def creates(world):
    return sum(method == "POST" and path.endswith("/pods") for method, path in world.operators[0].kube.writes)


def limit_pods(world, count):
    def quota(plural, old, new):
        if plural == "pods" and not old and len(world.pods()) >= count:
            raise Forbidden(403, "Forbidden", "exceeded quota: pods")

    world.objects.admission.append(quota)


async def test_a_pool_follows_demand_up_and_down(world):
    world.add_profile(warm={"min": 1, "max": 3})
    for name in "abcde":
        world.add_claim(name)
    await world.settle(10)
    assert (world.profile().status.warm, creates(world)) == (3, 8)
    await world.settle(pool_rules.DEMAND_SECONDS)
    assert (world.profile().status.warm, creates(world)) == (1, 8)


async def test_a_burst_costs_two_writes_a_claim_and_the_refill_waits_for_a_lull(world):
    world.add_profile(warm={"min": 20})
    await world.settle(5)
    writes = world.operators[0].kube.writes
    writes.clear()
    for number in range(20):
        world.add_claim(f"c{number}")
    await world.settle()
    assert (world.reasons(), len(writes)) == ({("red", "Bound"): 20}, 40)
    await world.settle(5)
    assert creates(world) == 20
    assert sum("sandboxprofiles" in path for _, path in writes) == 1


async def test_unbroken_demand_does_not_hold_the_refill_back_for_ever(world):
    world.add_profile(warm={"min": 30})
    await world.settle(5)
    for number in range(20):
        world.add_claim(f"c{number}")
        await world.settle(0.1)
    assert creates(world) > 30


async def test_namespaces_share_a_full_pool_evenly(world):
    world.workers_start = False
    world.add_profile(maxPods=4)
    for team, count in (("red", 10), ("blue", 3)):
        for number in range(count):
            world.add_claim(f"c{number}", team)
            await world.settle(0.1)
    world.workers_start = True
    await world.settle(5)
    holders = {(claim.metadata.namespace, claim.metadata.name) for claim in world.claims() if claim.status.pod}
    assert holders == {("red", "c0"), ("red", "c1"), ("blue", "c0"), ("blue", "c1")}
    assert (world.reasons()["red", "AtCapacity"], creates(world)) == (8, 4)


async def test_a_namespace_at_its_cap_holds_up_no_other(world):
    world.add_profile(maxPodsPerNamespace=1, warm={"min": 3})
    await world.settle()
    for name, team in (("a", "red"), ("b", "red"), ("c", "blue")):
        world.add_claim(name, team)
    await world.settle(5)
    assert world.reasons() == {("red", "Bound"): 1, ("red", "NamespaceAtCapacity"): 1, ("blue", "Bound"): 1}
    world.release("a")
    await world.settle()
    assert world.claim("b").status.pod


async def test_a_release_costs_the_same_however_many_claims_wait(world):
    world.add_profile(maxPods=1)
    for number in range(100):
        world.add_claim(f"c{number}")
    await world.settle(5)
    queue, woken = world.operators[0].controller.term.claim_queue, set()
    add = queue.add
    queue.add = lambda key: (woken.add(key.name), add(key))
    world.release("c0")
    await world.settle(5)
    assert woken == {"c0", "c1"}


async def test_only_as_many_idle_pods_give_way_as_are_needed_and_they_come_back(world):
    limit_pods(world, 3)
    world.add_profile("idle", warm={"min": 3})
    world.add_profile()
    await world.settle(5)
    world.add_claim("a")
    await world.settle(30)
    assert (world.reasons(), world.profile("idle").status.warm) == ({("red", "Bound"): 1}, 2)
    world.release("a")
    await world.settle(5)
    assert world.profile("idle").status.warm == 3


async def test_crashing_workers_are_tried_one_at_a_time_ever_more_slowly(world):
    world.workers_start = False
    world.add_profile(warm={"min": 5})
    for _ in range(120):
        await world.settle(1)
        for pod in world.pods():
            world.end_worker(pod)
    assert 5 < creates(world) <= 5 + 8
    assert world.profile().status.condition("Stalled").reason == "WorkerCrashing"
    world.workers_start = True
    await world.settle(65)
    assert world.profile().status.holds("Ready") and world.profile().status.warm == 5


async def test_workers_that_never_announce_stall_the_profile_and_are_given_up(world):
    world.workers_start = False
    world.add_profile(warm={"min": 1})
    await world.settle(pool_rules.SILENT_SECONDS + 10)
    assert (world.profile().status.condition("Stalled").reason, creates(world)) == ("WorkerSilent", 1)
    await world.settle(pool_rules.GIVE_UP_SECONDS)
    assert creates(world) == 2


async def test_a_create_whose_reply_was_lost_is_not_made_twice(world):
    await world.settle()
    operator = world.operators[0]
    world.lagging, world.workers_start = ("pods",), False
    world.add_profile(warm={"min": 1})
    while not world.pods():
        await world.play(operator.moves(world.lagging)[0])
    operator.break_connections()
    await world.settle(5)
    assert len({raw["metadata"]["uid"] for _, raw in world.objects.history["pods"]}) == 1


async def test_an_idle_pod_whose_worker_died_is_not_offered(world):
    world.add_profile(warm={"min": 1})
    await world.settle()
    (dead,) = world.pods()
    world.end_worker(dead)
    view = world.operators[0].controller.view
    world.operators[0].relist(view.pods)
    assert list(view.on_offer(world.profile())) == []


async def test_a_node_that_fails_to_confine_a_new_pod_has_no_pod_offered(world):
    world.add_profile(warm={"min": 1})
    await world.settle()
    world.workers_start = False
    world.edit_profile(warm={"min": 2})
    await world.settle(10)
    for pod in world.pods():
        world.objects.patch("pods", pod.key, {"spec": {"nodeName": "node"}})
    await world.settle()
    new = next(pod for pod in world.pods() if not pod.worker_key)
    world.operators[0].spawn(world.operators[0].announcements.hear(announcement(new, sealed=False)))
    await world.settle()
    world.add_claim("a")
    await world.settle(5)
    assert world.reasons() == {("red", "NetworkPolicyNotEnforced"): 1}
