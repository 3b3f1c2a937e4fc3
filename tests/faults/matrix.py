"""The kill matrix: a turn is held at each step, one kind of process is killed, and all are let go.

To add a step, add a row. If the model cannot hold a turn there, name a point for it in launcher/fault_points.py.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from tests.cluster.harness.kube import eventually
from tests.cluster.harness.runs import Runs, reason
from tests.cluster.harness.scratch import scratch_namespace
from tests.faults.chats import Chat, audit_all, signal_worker, taken_pods, tiny_profile
from tests.faults.plane import Replica

VICTIMS = ("operator", "engine", "worker")

# Outcomes, as the reasons and numbers of attempts that are right.
UNHARMED = {("Succeeded", 1)}
RETRIED = {("Succeeded", 2)}
UNCERTAIN = {("UncertainDurability", 1)}


class Step(NamedTuple):
    name: str
    if_worker_killed: set
    """A killed operator or engine harms no turn."""
    script: str = "/say all done"
    """With a hold in it, the model stops the turn. Otherwise the launcher does, at the point of this name."""
    needs_pod: bool = False
    shows_output: bool = False
    stops_the_store: bool = False
    """SQLite has one writer, so nothing gets to its step after this one."""


STEPS = (
    # The operator may or may not hear of the death before the engine starts the turn.
    Step("pod taken", UNHARMED | RETRIED, needs_pod=True),
    Step("worker bound", RETRIED),
    Step("before the first event", RETRIED, "{hold}\n/say all done"),
    Step("in mid-answer", UNCERTAIN, "/say all\n{hold}\n/say done", shows_output=True),
    Step("commit sent", UNCERTAIN, shows_output=True),
    Step("inside the commit", UNHARMED, stops_the_store=True),
    Step("commit unanswered", UNHARMED),
    Step("before the status write", UNHARMED),
)


def expected(victim, step):
    return step.if_worker_killed if victim == "worker" else UNHARMED


def _each(action, things):
    with ThreadPoolExecutor(len(things)) as threads:
        list(threads.map(action, things))


class Matrix:
    def __init__(self, plane, chats):
        self.plane = plane
        self.chats = chats

    def ask_all(self):
        for chat in self.chats.values():
            chat.start()
        for chat in self.chats.values():
            chat.runs.succeeded(chat.turns[-1])

    def run(self, victim):
        """Returns each step's outcome, having checked that all conversations go on from the right place."""
        try:
            for last in (False, True):
                steps = [step for step in STEPS if step.stops_the_store == last]
                self._hold(steps)
                # Workers go in two lots, to keep the store's wait short: PostgreSQL ends an idle transaction.
                if victim == "worker":
                    _each(self._kill_worker, [self.chats[step.name] for step in steps])
            if victim != "worker":
                _each(Replica.kill, self.plane.replicas[victim])
        finally:
            self.plane.reset()
            for chat in self.chats.values():
                chat.release()
        ended = {name: chat.finished() for name, chat in self.chats.items()}
        self.ask_all()
        audit_all(self.plane, self.chats.values())
        return {name: (reason(run), run["status"].get("attempts")) for name, run in ended.items()}

    def _hold(self, steps):
        for step in steps:
            chat = self.chats[step.name]
            if step.needs_pod:
                chat.kube.delete("SandboxClaim")
                eventually(lambda: not taken_pods(chat.kube, chat.kube.namespace))  # noqa: B023
            self.plane.arm(step.name, chat.kube.namespace)
            chat.start(step.script)
        for step in steps:
            chat = self.chats[step.name]
            if "{hold}" in step.script:
                chat.wait_held()
            else:
                self.plane.wait_reached(step.name, chat.kube.namespace)
            if step.shows_output:
                chat.wait_shown(self.plane)

    def _kill_worker(self, chat):
        [pod] = taken_pods(chat.kube, chat.kube.namespace)
        signal_worker(chat.kube, pod, "KILL")


@contextmanager
def matrix(admin, plane, image):
    """A conversation for each step, with one turn behind it. Points tell them apart by their namespaces."""
    with ExitStack() as stack:
        profile = tiny_profile(stack.enter_context(scratch_namespace(admin)), image)
        chats = {step.name: Chat(Runs(stack.enter_context(scratch_namespace(admin))), profile) for step in STEPS}
        cells = Matrix(plane, chats)
        cells.ask_all()
        yield cells


def check(cells, victim):
    outcomes = cells.run(victim)
    assert {step.name: outcomes[step.name] for step in STEPS if outcomes[step.name] not in expected(victim, step)} == {}
