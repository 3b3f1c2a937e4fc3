"""How much new work the chat API takes: bytes of requests that it holds, and runs that have yet to finish."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from fastapi import Request

from pinfold.runs.watched import Watched
from pinfold.server.load import Allowance
from pinfold.server.refusals import Refusal
from pinfold.server.tickets import Caller

MAX_BODY = 8 * 2**20
MAX_ACTIVE_PER_NAMESPACE = 1000
MAX_ACTIVE = 5000


class Intake:
    def __init__(self, watched: Watched) -> None:
        self.bodies = Allowance("bytes of requests in progress", 4 * MAX_BODY, 12 * MAX_BODY)
        self._creations = Allowance("runs being created", 64, 128)
        # One that waits for a person costs nothing, and may do so for days.
        self._active = watched.runs.index(lambda run: None if run.finished or run.status.interrupts else True)
        self._active_in = watched.runs.index(
            lambda run: None if run.finished or run.status.interrupts else run.metadata.namespace
        )

    def body(self, request: Request, caller: Caller) -> AbstractContextManager[None]:
        return self.bodies.take(caller.user, min(int(request.headers.get("Content-Length", MAX_BODY)), MAX_BODY))

    @contextmanager
    def run(self, caller: Caller, namespace: str) -> Iterator[None]:
        """Held while a run is created. From then on the cache counts it."""
        if len(self._active_in[namespace]) >= MAX_ACTIVE_PER_NAMESPACE:
            raise Refusal(
                "Unavailable", f"namespace {namespace} is overloaded: {MAX_ACTIVE_PER_NAMESPACE} runs are active"
            )
        if len(self._active[True]) >= MAX_ACTIVE:
            raise Refusal("Unavailable", f"the engine is overloaded: {MAX_ACTIVE} runs are active")
        with self._creations.take(caller.user):
            yield
