"""Operators, engines, workers and one store together. Every write is checked against the promises as it happens."""

import json
from collections import Counter, defaultdict

from sqlalchemy import select

from pinfold.api import AgentRun
from pinfold.kube.errors import Invalid
from pinfold.store import events, fence, lifecycle, schema
from pinfold.store.identity import Digests
from tests.faults.logs import check_log
from tests.unit.sandboxes.world import World
from tests.unit.simulation.engine import Engine
from tests.unit.simulation.workers import ENDINGS, Attempt

TEAM = "red"
IDLE_SECONDS = 60
_CONVERSATIONS = select(schema.conversations)
_RUNS = select(schema.runs)
_BEGUN = select(schema.runs.c.id).where(schema.runs.c.attempt > 0, schema.runs.c.outcome.is_(None))


class System(World):
    def __init__(self, store, seen):
        super().__init__()
        self.store, self.seen = store, seen
        self.digests = Digests(b"k" * 32)
        self.engines, self.attempts, self.silent = [], {}, set()
        self.kept = defaultdict(set)
        """By conversation, the marks of the commits that were acknowledged since it was last cleared."""
        self.acknowledged = {}
        self._rows, self._uses, self.rows_changed = {}, {}, 0
        self.transact(lambda db: [db.execute(table.delete()) for table in schema.metadata.tables.values()])

        self.objects.admission.append(self._check_run)
        self.add_profile("tiny", harness="tiny", image="tiny@sha256:" + "0" * 64, idleTimeout=f"{IDLE_SECONDS}s")
        provider = {"namespaceSelector": {}, "format": "OpenAI", "baseURL": "http://model", "models": [{"name": "m"}]}
        self.objects.create("modelproviders", {"metadata": {"name": "main"}, "spec": provider})
        agent = {"harness": {"id": "tiny"}, "model": {"provider": "main", "name": "m"}}
        self.objects.create("agents", {"metadata": {"name": "helper", "namespace": TEAM}, "spec": agent})

    @property
    def replicas(self):
        return self.operators + self.engines

    def start_engine(self):
        self.engines.append(Engine(self))

    def add_run(self, name, **spec):
        spec = {"agent": "helper", "input": "hi"} | spec
        self.objects.create("agentruns", {"metadata": {"name": name, "namespace": TEAM}, "spec": spec})

    def runs(self):
        return [AgentRun.model_validate(raw) for raw in self.objects.of["agentruns"].values()]

    def rows(self, query):
        return self.transact(lambda db: db.execute(query).all())

    def transact(self, work, *arguments):
        def checked(db):
            before = db.connection.total_changes
            result = work(db, *arguments)
            if changed := db.connection.total_changes - before:
                self.rows_changed += changed
                self._check_store(db)
            return result

        notices = []
        result = self.store.transact(True, checked, lambda *notice: notices.append(notice))
        for engine in self.engines:
            for notice in notices:
                engine.store.bus.deliver(*notice)
        return result

    def clear(self, id_):
        self.transact(lifecycle.clear, id_, self.objects.now)
        self.kept[id_].clear()

    def running(self):
        """The attempts of live workers whose turn the store says it is."""
        turns = {(row.worker_key, row.active_run) for row in self._rows.values()}
        alive = self._alive()
        return [one for turn, one in self.attempts.items() if turn in turns and one.key in alive]

    def _alive(self):
        return {pod.worker_key for pod in self.pods() if not pod.death} - self.silent

    def worker_moves(self, *, zombies, resend=False):
        """With `resend`, the worker misses the reply and will make the call again."""
        alive = () if zombies else self._alive()
        return [
            lambda one=one: one.calls and one.call(self, one.calls[0] if resend else one.calls.pop(0))
            for one in self.attempts.values()
            if one.calls and (zombies or one.key in alive)
        ]

    async def _drain(self):
        await self.play(lambda: None)
        for _ in range(2000):
            moves = [move for replica in self.replicas for move in replica.moves()] or self.worker_moves(zombies=False)
            if not moves:
                return
            await self.play(lambda moves=moves: [move() for move in moves])
        raise AssertionError("the system never comes to rest")

    async def pass_time(self, seconds):
        """Run everything in order. Nothing is resynced, so a lost wake-up stays lost."""
        end = self.objects.now + seconds
        while self.objects.now < end:
            for engine in self.engines:
                engine.look_for_silent_workers()
            await self.settle()
            self.objects.now = min(end, *(replica.next_timer() for replica in self.replicas))
        await self.settle()

    def _check_store(self, db):
        for row in db.execute(_CONVERSATIONS).all():
            old, self._rows[row.id] = self._rows.get(row.id, row), row
            assert row.generation >= old.generation and row.epoch >= old.epoch, "a generation or an epoch fell"
            if row.worker_key is None:
                continue
            use = (row.id, row.epoch, row.generation)
            assert self._uses.setdefault(row.worker_key, use) == use, "a pod was shared"
            assert row.worker_key == old.worker_key or row.generation > old.generation or row is old, "a fence reopened"
            if row.active_run and (row.worker_key, row.active_run) not in self.attempts:
                lease, _ = fence.assignment(db, row.worker_key)
                calls = ["head", "changes", "events", ENDINGS[len(self.attempts) % len(ENDINGS)]]
                self.attempts[row.worker_key, row.active_run] = Attempt(row.worker_key, lease, calls)
                begun = db.scalars(_BEGUN.where(schema.runs.c.conversation == row.id)).all()
                assert begun == [row.active_run], "two turns at once"

    def _check_run(self, plural, old, new):
        if old and new and old["metadata"]["uid"] != new["metadata"]["uid"]:
            raise Invalid(422, "Invalid", "metadata.uid is immutable")
        if plural != "agentruns" or not (old and new):
            return
        before, after = AgentRun.model_validate(old), AgentRun.model_validate(new)
        assert not before.finished or after.status == before.status, "a terminal status changed"
        assert (after.status.attempts or 0) >= (before.status.attempts or 0), "attempts fell"
        if after.finished and not after.status.replay_of:
            assert after.status.output == self.acknowledged.get(after.metadata.uid), "the status is not the commit's"
            assert after.status.holds("Succeeded") == (after.metadata.uid in self.acknowledged)

    def check_at_rest(self):
        requests = self.runs()
        assert all(request.finished for request in requests), "a run is stuck"
        for request in requests:
            outcome = request.status.condition("Succeeded")
            asked_for = request.spec.cancel or request.status.replay_of or "cleared" in outcome.message
            assert outcome.reason != "Cancelled" or asked_for, "lost a run"
        keys = Counter(r.spec.idempotency_key for r in requests if r.spec.idempotency_key and r.status.attempts)
        assert max(keys.values(), default=1) == 1, "an idempotency key ran twice"

        for run in self.rows(_RUNS):
            assert run.outcome, "a run is stuck in the store"
            log = check_log([(e.number, json.loads(e.body)) for e in self.transact(events.read, run.id)])
            self.seen[run.outcome.reason] += 1
            self.seen["retry"] += sum(event["type"] == "run.attempt" for event in log) > 1
        stored = {(row.owner, row.key) for row in self.rows(select(schema.entries))}
        named = [row.id for row in self.rows(_CONVERSATIONS) if row.name]
        assert stored == {(id_, mark) for id_ in named for mark in self.kept[id_]}, "a turn was lost, or state leaked"

    def check_nothing_is_held(self):
        assert not self.claims() and not self.pods(), "a claim or a pod leaked"
        assert not any(row.claim_name or row.worker_key or row.active_run for row in self.rows(_CONVERSATIONS))
