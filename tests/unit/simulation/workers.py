"""Workers that never take no for an answer, and the account that is kept of what the store let them do."""

from dataclasses import dataclass, field

from pinfold.store import conversations, turns
from pinfold.store.errors import StaleLease
from pinfold.store.records import Lease
from pinfold_worker.events import TextDelta, TextStarted
from pinfold_worker.protocol import Changes, Commit, Entry, EventBatch, Failure

ENDINGS = ("commit", "commit", "commit", "fail")


@dataclass
class Attempt:
    """One worker's go at one turn. A refusal does not stop it."""

    key: str
    lease: Lease
    calls: list[str]
    accepted: set[str] = field(default_factory=set)

    @property
    def mark(self):
        """The name of the state that it saves."""
        return f"{self.lease.run}@{self.lease.generation}".encode()

    def request(self, call, now):
        changes = Changes([Entry("state", self.mark, 0, b"")])
        events = EventBatch(0, [TextStarted(self.mark.decode()), TextDelta(self.mark.decode(), "hello")])
        return {
            "head": (turns.restore, self.lease, None),
            "events": (turns.record, self.lease, events),
            "changes": (turns.stage, self.lease, changes),
            "commit": (turns.commit, self.lease, Commit(events, self.mark.decode(), "format/1", changes), now),
            "fail": (turns.fail, self.lease, Failure(events, "HarnessError", "failed"), now),
        }[call]

    def call(self, world, call):
        row = world.transact(conversations.get, self.lease.conversation)
        # Judged by who the worker is, where the fence goes by what its token says.
        is_current = (row.worker_key, row.active_run) == (self.key, self.lease.run)
        kept, changes = world.kept[row.id], world.rows_changed
        try:
            answer = world.transact(*self.request(call, world.objects.now))
        except StaleLease:
            assert not is_current, "a current worker was refused"
            assert not (call == "commit" and call in self.accepted), "a commit was taken, and then denied"
            world.seen["stale call"] += 1
            return
        if not is_current:
            assert call == "commit" and call in self.accepted, f"a stale {call} was accepted"
            assert world.rows_changed == changes, "a commit was applied twice"
            return
        self.accepted.add(call)
        if call == "head":
            assert {entry.key for entry in answer.entries} == (kept if row.name else set()), (
                "a turn was lost, or one was invented"
            )
        if call == "commit":
            kept.add(self.mark)
            world.acknowledged[self.lease.run] = self.mark.decode()
