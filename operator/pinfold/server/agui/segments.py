"""An AG-UI run is a stretch of a run's log: from its beginning or a pause, to the next pause or its end.

The frames are a pure function of the log and the cursor. So any replica that replays the log writes the same frames
under the same ids, and a reconnection needs no state but Last-Event-ID.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, Self

from ag_ui import core as ag

from pinfold.api.chat import RunRef
from pinfold.api.progress import Progress
from pinfold.api.wire import Waiting
from pinfold.server import sse
from pinfold.server.agui.narrator import Later, Narrator
from pinfold_worker import events
from pinfold_worker.calls.frames import Failed

CURSOR_PATTERN = r"^([0-9]{1,10}\.){3}[0-9]{1,6}$"

APPROVAL_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "editedArgs": {"type": "object"}, "message": {"type": "string"}},
    "required": ["approved"],
    "additionalProperties": False,
}


class Cursor(NamedTuple):
    start: int
    """The last event before this stretch."""
    present: int
    """The log's length when the stretch was asked for. An earlier pause has been answered, and does not end it."""
    number: int = -1
    place: int = 0
    """Which of the AG-UI events that event `number` gives."""

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(int, text.split(".")))


def frame(event: ag.BaseEvent) -> bytes:
    return sse.data(event.model_dump_json(by_alias=True).encode())


def broken(failed: Failed) -> bytes:
    """It has no id: the stream has failed, and the run may be going on."""
    return frame(ag.RunErrorEvent(message=failed.message, code=failed.code))


class Segment:
    def __init__(self, run: RunRef, thread_id: str, run_id: str, cursor: Cursor) -> None:
        self.finished = False
        self.forms: dict[str, dict[str, Any]] = {}
        """The schema of each form that has been asked for. The caller looks them up."""
        self._run, self._cursor = run, cursor
        self._ids: dict[str, Any] = {"thread_id": thread_id, "run_id": run_id}
        self._progress, self._narrator = Progress(), Narrator()
        self._begun = False
        self._usage = self._usage_before = events.UsageUpdated(0, 0, 0, None)

    def begin(self) -> bytes:
        """A stretch from the beginning opens before the run has any event."""
        return self._frames(0, list(self._opening())) if self._cursor.start == 0 else b""

    def add(self, number: int, event: events.Event) -> bytes:
        self._progress.add(event)
        told = list(self._narrator.tell(event, f"{self._run.uid}-{number}"))
        if isinstance(event, events.UsageUpdated):
            self._usage = event
        if number <= self._cursor.start:
            return self._frames(number, list(self._opening())) if number == self._cursor.start else b""
        if isinstance(event, events.TerminalEvent):
            told.append(self._ending(event))
        elif number >= self._cursor.present and self._progress.paused:
            told += self._pause()
        return self._frames(number, told)

    def waiting(self, news: Waiting) -> bytes:
        return frame(self._narrator.custom("waiting", news)()) if self._begun else b""

    def _frames(self, number: int, told: list[Later]) -> bytes:
        start, present, *seen = self._cursor
        return b"".join(
            b"id: %d.%d.%d.%d\n%s" % (start, present, number, place, frame(make()))
            for place, make in enumerate(told)
            if [number, place] > seen
        )

    def _opening(self) -> Iterator[Later]:
        self._begun, self._usage_before = True, self._usage
        yield partial(ag.RunStartedEvent, protocol_version=ag.PROTOCOL_VERSION, **self._ids)
        yield self._narrator.custom("run", self._run)
        for narrator, _ in _tree(self._narrator, self._progress)[1:]:
            yield narrator.announcement()

    def _pause(self) -> list[Later]:
        tree = _tree(self._narrator, self._progress)
        suspensions: list[Later] = [
            partial(
                ag.SubagentFinishedEvent,
                subagent_run_id=narrator.id or "",
                outcome=ag.SubagentFinishedSuspendedOutcome(interrupt_ids=list(progress.asked)),
            )
            for narrator, progress in reversed(tree[1:])
        ]
        asked = [self._interrupt(narrator, one) for narrator, progress in tree for one in progress.asked.values()]
        return [*suspensions, self._finish(outcome=ag.RunFinishedInterruptOutcome(interrupts=asked))]

    def _interrupt(self, narrator: Narrator, asked: events.InterruptRequested) -> ag.Interrupt:
        form = asked.kind == "Form"
        return ag.Interrupt(
            subagent_run_id=narrator.id,
            id=asked.id,
            reason="input_required" if form else "tool_call",
            message=asked.arguments["message"] if form else f"Approve this call of {asked.tool}?",
            tool_call_id=narrator.call_id(asked.call),
            response_schema=self.forms[asked.id] if form else APPROVAL_SCHEMA,
            # The call as the broker holds it. TOOL_CALL_ARGS is only what the worker said.
            metadata={"tool": asked.tool, "arguments": asked.arguments},
        )

    def _ending(self, last: events.TerminalEvent) -> Later:
        if isinstance(last, events.RunSucceeded):
            return self._finish(result=last.output, outcome=ag.RunFinishedSuccessOutcome())
        if isinstance(last, events.RunCancelled):
            return self._finish(outcome=ag.RunFinishedCancelledOutcome(), metadata={"message": last.message})
        self.finished = True
        return partial(ag.RunErrorEvent, message=last.message, code=last.reason, usage=self._used())

    def _finish(self, **fields: Any) -> Later:
        self.finished = True
        return partial(ag.RunFinishedEvent, usage=self._used(), **self._ids, **fields)

    def _used(self) -> list[ag.TokenUsage]:
        now, before = self._usage, self._usage_before
        sent, made = now.input_tokens - before.input_tokens, now.output_tokens - before.output_tokens
        return [ag.TokenUsage(input_tokens=max(sent, 0), output_tokens=max(made, 0))]


def _tree(narrator: Narrator, progress: Progress) -> list[tuple[Narrator, Progress]]:
    """A run and all below it, each before its own subagents."""
    below = (_tree(child, progress.children[id_]) for id_, child in narrator.children.items())
    return [(narrator, progress), *(pair for branch in below for pair in branch)]
