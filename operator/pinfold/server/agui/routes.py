"""Running an agent, resuming it, and attaching to a run, in AG-UI."""

import math
import re
from collections.abc import AsyncGenerator, AsyncIterator, Collection
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import StreamingResponse

from pinfold.api.chat import INTERRUPT_PATTERN, RUN_HEADER, RunRef
from pinfold.api.progress import Progress
from pinfold.kube.resources import Key
from pinfold.server import bodies, sse
from pinfold.server.access import Action
from pinfold.server.agui import inputs
from pinfold.server.agui.segments import CURSOR_PATTERN, Cursor, Segment, broken
from pinfold.server.backend import Authenticated, Backend, PathName, Served
from pinfold.server.chat import writes
from pinfold.server.chat.answers import pending_in
from pinfold.server.chat.results import decode, log_length
from pinfold.server.events import Readable, Reading, updates
from pinfold.server.intake import MAX_BODY
from pinfold.server.refusals import Refusal
from pinfold.server.tickets import Caller
from pinfold.store import calls, conversations, runs
from pinfold.store.database import Tx
from pinfold.store.records import Owner, Run
from pinfold_worker import events

router = APIRouter(prefix="/api/v1/namespaces/{namespace}")

LastEventId = Annotated[str | None, Header(pattern=CURSOR_PATTERN)]
Echoed = Annotated[str | None, Query(min_length=1, max_length=253)]


@router.post("/agents/{agent}/ag-ui")
async def run_agent(
    request: Request,
    backend: Served,
    caller: Authenticated,
    namespace: PathName,
    agent: PathName,
    last_event_id: LastEventId = None,
) -> StreamingResponse:
    """Start a turn of the conversation `threadId`, or resume one. The same request again streams the same run."""
    await backend.access.require(caller, Action("get", "agentruns", namespace))
    headers: dict[str, str] = {}

    async def chunks() -> AsyncGenerator[bytes]:
        with backend.access.stream(caller):  # First, so that a refusal leaves no run behind.
            run, segment = await _act(request, backend, caller, Key(namespace, agent), last_event_id)
            headers[RUN_HEADER] = run.key.name
            async for chunk in _frames(backend, caller, run, segment):
                yield chunk

    return await sse.respond(chunks(), headers, broken)


@router.get("/runs/{name}/ag-ui")
async def attach(
    backend: Served,
    caller: Authenticated,
    run: Readable,
    threadId: Echoed = None,
    runId: Echoed = None,
    last_event_id: LastEventId = None,
) -> StreamingResponse:
    """A run as one AG-UI run, to its end or to the pause that it is in; or what comes after Last-Event-ID."""
    cursor = Cursor.parse(last_event_id) if last_event_id else Cursor(0, await log_length(backend, run.uid))
    stored = await backend.store.read(_thread, run.uid)
    cached = backend.watched.runs.get(run.key)
    thread = threadId or stored or (cached and cached.spec.conversation) or run.key.name
    segment = Segment(RunRef(run.key.name, run.uid), thread, runId or run.key.name, cursor)

    async def chunks() -> AsyncGenerator[bytes]:
        with backend.access.stream(caller):
            async for chunk in _frames(backend, caller, run, segment):
                yield chunk

    return await sse.respond(chunks(), {RUN_HEADER: run.key.name}, broken)


async def _frames(backend: Backend, caller: Caller, run: Reading, segment: Segment) -> AsyncIterator[bytes]:
    yield segment.begin()
    async with aclosing(updates(backend, caller, run, 0, math.inf)) as source:
        async for update in source:
            chunk = bytearray(sse.PULSE * update.pulse)
            for stored in update.page:
                event = inner = decode(stored.body)
                while isinstance(inner, events.NamespaceEvent):
                    inner = inner.event
                if isinstance(inner, events.InterruptRequested) and inner.kind == "Form":
                    call = await backend.store.read(calls.of_interrupt, run.key.namespace, inner.id)
                    segment.forms[inner.id] = (call and call.answer_schema) or {}
                chunk += segment.add(stored.number, event)
                if segment.finished:
                    yield bytes(chunk)
                    return
            yield bytes(chunk) + (segment.waiting(update.news) if update.news else b"")


async def _act(
    request: Request, backend: Backend, caller: Caller, agent: Key, last_event_id: str | None
) -> tuple[Reading, Segment]:
    with backend.intake.body(request, caller):
        asked = inputs.read(await bodies.read(request, dict[str, Any], MAX_BODY))
        subject = caller.user if asked.subject is None else asked.subject
        await backend.access.require_subject(caller, agent.namespace, subject)
        uid = await backend.namespace_uid(agent.namespace)
        owner = Owner(agent.namespace, uid, subject, agent.name, asked.thread_id)
        cursor = Cursor.parse(last_event_id) if last_event_id else None
        run, cursor = await (_start if asked.message else _resume)(backend, caller, owner, asked, cursor)
    return run, Segment(RunRef(run.key.name, run.uid), asked.thread_id, asked.run_id, cursor)


async def _start(
    backend: Backend, caller: Caller, owner: Owner, asked: inputs.Asked, cursor: Cursor | None
) -> tuple[Reading, Cursor]:
    assert asked.message
    await backend.access.require(caller, Action("create", "agentruns", owner.namespace))
    turn = writes.Turn(backend, caller, Key(owner.namespace, owner.agent), asked.message)
    if run := await turn.earlier(reads=True, needed=cursor is not None):
        return run, cursor or Cursor(0, await log_length(backend, run.uid))
    if waiting := await backend.store.read(pending_in, backend.digests.conversation(owner)):
        raise Refusal("Conflict", f"run {waiting[0].run} of this thread waits for answers: resume or cancel it first")
    return await turn.create(), Cursor(0, 0)


async def _resume(
    backend: Backend, caller: Caller, owner: Owner, asked: inputs.Asked, cursor: Cursor | None
) -> tuple[Reading, Cursor]:
    root, forms = await backend.store.read(_asker, owner.namespace, backend.digests.conversation(owner), asked.resume)
    run = Reading(Key(owner.namespace, root.name), root.id, owner.subject)
    if cursor:  # The answers were given by the request that this one repeats.
        return run, cursor
    answers = {id_: inputs.answer(entry, id_ in forms) for id_, entry in asked.resume.items()}
    start = await _pause_of(backend, caller, run, set(answers))
    await writes.decide(backend, caller, owner.namespace, RunRef(root.name, root.id), answers)
    return run, Cursor(start, await log_length(backend, root.id))


async def _pause_of(backend: Backend, caller: Caller, run: Reading, interrupts: set[str]) -> int:
    """The event at which the run paused for just these. That is where the client's last AG-UI run ended."""
    progress = Progress()
    async with aclosing(updates(backend, caller, run, 0, 0)) as source:
        async for update in source:
            for stored in update.page:
                progress.add(decode(stored.body))
                if progress.paused and set(progress.open_interrupts()) == interrupts:
                    return stored.number
    raise Refusal("Invalid", "resume must answer all the interrupts of one RUN_FINISHED, and no others")


def _asker(db: Tx, namespace: str, conversation: str, interrupts: Collection[str]) -> tuple[Run, set[str]]:
    """The thread's run that these interrupts belong to, and which of them are forms."""
    run, forms = None, set()
    for id_ in interrupts:
        call = calls.of_interrupt(db, namespace, id_) if re.fullmatch(INTERRUPT_PATTERN, id_) else None
        run = runs.get(db, call.run) if call else None
        while run and run.parent:
            run = runs.get(db, run.parent)
        if call is None or run is None or run.conversation != conversation:
            raise Refusal("NotFound", f"this thread has no interrupt {id_[:100]!r}")
        if call.kind == "form":
            forms.add(id_)
    assert run
    return run, forms


def _thread(db: Tx, uid: str) -> str | None:
    run = runs.get(db, uid)
    conversation = conversations.get(db, run.conversation) if run else None
    return conversation.name if conversation else None
