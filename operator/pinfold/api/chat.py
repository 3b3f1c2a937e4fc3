"""The chat API's requests and replies."""

from typing import Annotated, Literal

from msgspec import Meta

from pinfold.api.journal import Answer, Decided, Interrupt
from pinfold.api.wire import MAX_INPUT, MAX_INPUT_FILES, Record, Waiting
from pinfold_worker.events import UsageUpdated

RUN_HEADER = "X-Pinfold-Run"
INTERRUPT_PATTERN = r"^[-a-z0-9]{1,64}$"
MAX_ANSWERS = 1024

Label = Annotated[str, Meta(min_length=1, max_length=253)]
State = Literal["Succeeded", "Failed", "Cancelled", "Interrupted", "Running"]


class InputFile(Record, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A file for the workspace, with exactly one of text and base64."""

    path: Annotated[str, Meta(min_length=1, max_length=255)]
    text: str | None = None
    base64: str | None = None


class Message(Record, frozen=True, forbid_unknown_fields=True):
    """One turn. The Agent alone chooses the harness, the model, the instructions and the tools."""

    input: Annotated[str, Meta(min_length=1, max_length=MAX_INPUT)]
    conversation: Label | None = None
    files: Annotated[tuple[InputFile, ...], Meta(max_length=MAX_INPUT_FILES)] = ()
    request_id: Label | None = None
    idempotency_key: Label | None = None
    subject: Annotated[str, Meta(max_length=1024)] | None = None
    ttl_seconds_after_finished: Annotated[int, Meta(ge=0, le=315_360_000)] | None = None


class RunRef(Record, frozen=True):
    run: str
    uid: str


class Result(RunRef, frozen=True):
    """Where a run stands: it has ended, only a person can move it on, or the wait ran out."""

    state: State
    last_event_id: int = 0
    output: str | None = None
    reason: str | None = None
    message: str | None = None
    interrupts: tuple[Interrupt, ...] = ()
    waiting: Waiting | None = None
    usage: UsageUpdated | None = None


class Pending(RunRef, frozen=True):
    """A run of a conversation, with what it and its subagents ask."""

    interrupts: tuple[Interrupt, ...]


class Resume(Record, frozen=True, forbid_unknown_fields=True):
    """Answers, each under its interrupt's id."""

    answers: Annotated[dict[str, Answer], Meta(min_length=1, max_length=MAX_ANSWERS)]


class Resumed(RunRef, frozen=True):
    decisions: dict[str, Decided]
