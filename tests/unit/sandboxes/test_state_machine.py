"""Two leaders at once, lagging watches, lost replies and crashes, in any order, over the real reconcilers."""

import asyncio
import random

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from pinfold.kube.resources import Key
from tests.unit.sandboxes.world import TEAMS, World

MAX_PODS, WARM = 4, 2
claim_keys = st.builds(Key, st.sampled_from(TEAMS), st.sampled_from("abc"))
replicas = st.integers(0, 1)
seeds = st.integers(0, 2**16)


class Sandboxes(RuleBasedStateMachine):
    """Each rule changes the world and then lets a random stretch of work happen, leaving calls half done."""

    def __init__(self):
        super().__init__()
        self.runner = asyncio.Runner()
        self.world = World()
        self.objects = self.world.objects

    @initialize()
    def start(self):
        async def start():
            self.world.add_profile(warm={"min": WARM}, maxPods=MAX_PODS)
            self.world.start_operator()
            await self.world.settle()
            self.world.start_operator()

        self.runner.run(start())

    def stir(self, seed):
        async def stir():
            chance = random.Random(seed)
            kinds = ("pods", "sandboxclaims", "sandboxprofiles", "networkpolicies")
            # Each operator's speed and blind spots last for the stretch: that is what opens wide races.
            lagging = {operator: chance.sample(kinds, chance.randint(0, 2)) for operator in self.world.operators}
            for _ in range(chance.choice((3, 10, 30, 80))):
                moves = [move for operator, behind in lagging.items() for move in operator.moves(behind)]
                if moves := moves + self.world.node_moves()[:2]:
                    await self.world.play(chance.choice(moves))
                self.objects.now += 0.01

        self.runner.run(stir())

    @rule(keys=st.lists(claim_keys, min_size=1, max_size=3), seed=seeds, expires=st.sampled_from([None, None, "3s"]))
    def claim_anew(self, keys, seed, expires):
        for key in keys:
            if key in self.objects.of["sandboxclaims"]:
                self.objects.delete("sandboxclaims", key)
            self.world.add_claim(key.name, key.namespace, expiresAfter=expires)
        self.stir(seed)

    @rule(seed=seeds, release=st.booleans())
    def release_or_supersede(self, seed, release):
        if claims := self.world.claims():
            claim = claims[seed % len(claims)]
            key = Key(claim.metadata.namespace, claim.metadata.name)
            if release:
                self.objects.delete("sandboxclaims", key)
            else:
                lowest = max(claim.status.lease_generation or 1, claim.spec.min_generation or 1) + 1
                self.objects.patch("sandboxclaims", key, {"spec": {"minGeneration": lowest}})
        self.stir(seed)

    @rule(seed=seeds, how=st.sampled_from(["exit", "evict", "vanish"]))
    def lose_a_pod(self, seed, how):
        if pods := self.world.pods():
            pod = pods[seed % len(pods)]
            self.world.end_worker(pod) if how == "exit" else self.world.evict(pod, grace=how == "evict")
        self.stir(seed)

    @rule(seed=seeds, processes=st.integers(128, 130), warm=st.integers(0, WARM))
    def edit_the_profile(self, seed, processes, warm):
        self.world.edit_profile(maxProcesses=processes, warm={"min": warm})
        self.stir(seed)

    @rule(seed=seeds, foreign=st.booleans())
    def widen_the_seal(self, seed, foreign):
        policies, allow_all = self.objects.of["networkpolicies"], {"egress": [{}]}
        if foreign and Key("sandboxes", "open") not in policies:
            body = {"metadata": {"name": "open", "namespace": "sandboxes"}, "spec": allow_all}
            self.objects.create("networkpolicies", body)
        else:
            self.objects.patch("networkpolicies", Key("sandboxes", "deny-all"), {"spec": allow_all})
        self.stir(seed)

    @rule(which=replicas, seed=seeds, how=st.sampled_from(["crash", "cut", "relist"]))
    def harm_an_operator(self, which, seed, how):
        async def harm():
            operator = self.world.operators[which]
            if how == "crash":
                await self.world.kill(operator)
                self.world.start_operator()
            elif how == "cut":
                operator.break_connections()
            else:
                operator.watch(*operator.controller.view.caches)
            await asyncio.sleep(0)

        self.runner.run(harm())
        self.stir(seed)

    @rule(seed=seeds, seconds=st.sampled_from([0, 1, 3]))
    def wait(self, seed, seconds):
        self.objects.now += seconds
        self.stir(seed)

    async def _come_to_rest(self):
        world = self.world
        await world.kill(world.operators[0])
        await world.settle(120)
        writes = len(world.operators[0].kube.writes)
        await world.settle(600)
        assert len(world.operators[0].kube.writes) == writes, "writes while idle"

        live = [claim for claim in world.claims() if not claim.spec.expires_after]
        bound = {claim.status.pod.uid: claim.metadata.uid for claim in world.claims() if claim.status.pod}
        assert {pod.uid: pod.holder.uid for pod in world.pods() if pod.holder} == bound, "a pod leaked or is missing"
        assert len(bound) >= min(len(live), MAX_PODS), "a claim is stuck"
        assert all(claim.status.holds("Ready") or claim.status.conditions[0].reason == "AtCapacity" for claim in live)
        assert all(pod.seal == world.operators[0].controller.view.policies.seal for pod in world.pods())
        profile = world.profile()
        warm = max(0, min(profile.spec.warm.min, MAX_PODS - len(bound)))
        assert len(world.pods()) == len(bound) + warm
        counts = (profile.status.warm, profile.status.claimed, profile.status.waiting)
        assert counts == (warm, len(bound), len(live) - len(bound))

    def teardown(self):
        with self.runner:
            try:
                if self.world.operators:
                    self.runner.run(self._come_to_rest())
            finally:
                for operator in self.world.operators:
                    self.runner.run(operator.kill())


TestSandboxes = Sandboxes.TestCase
TestSandboxes.settings = settings(
    max_examples=60,
    stateful_step_count=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
