"""A run's events as server-sent events. Each reader pages through the store at its own pace, and holds up nobody."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query
from fastapi.responses import StreamingResponse
from msgspec import json

from pinfold.api.run import AgentRun
from pinfold.api.wire import PULSE_SECONDS, Waiting
from pinfold.kube.resources import Key
from pinfold.server.access import Action
from pinfold.server.backend import Authenticated, Backend, PathName, Served
from pinfold.server.refusals import Refusal, explain
from pinfold.server.tickets import Caller
from pinfold.store import conversations, events, runs
from pinfold.store.bus import events_topic
from pinfold.store.database import Tx
from pinfold.store.records import Conversation

router = APIRouter()


def frame(event: events.Stored) -> bytes:
    """The body is JSON on one line, so nothing in it can end the frame or begin another."""
    return b"id: %d\nevent: %s\ndata: %s\n\n" % (event.number, event.type.encode(), event.body)


def notice(type_: str, body: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (type_.encode(), json.encode(body))


def waiting_for(run: AgentRun | None) -> Waiting | None:
    condition = run.status.condition("Reconciling") if run else None
    if condition is None or condition.status != "True" or condition.reason == "Running":
        return None
    return Waiting(condition.reason, condition.message)


def wake_readers(backend: Backend) -> None:
    """Readers also report what a run waits for, and notice when it is deleted."""

    def wake(_: Key, old: AgentRun | None, new: AgentRun | None) -> None:
        if old and (new is None or waiting_for(old) != waiting_for(new)):
            backend.store.bus.deliver(events_topic(old.metadata.uid))

    backend.watched.runs.on_change(wake)


@router.get("/api/v1/namespaces/{namespace}/runs/{name}/events")
async def run_events(
    backend: Served,
    caller: Authenticated,
    namespace: PathName,
    name: PathName,
    uid: Annotated[str | None, Query(pattern=r"^[-0-9a-f]{1,64}$")] = None,
    follow: bool = True,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> StreamingResponse:
    stream = _stream(backend, caller, Key(namespace, name), uid, last_event_id, follow)
    first = await anext(stream)  # Until then a refusal can still be a status code.

    async def body() -> AsyncIterator[bytes]:
        yield first
        try:
            async for chunk in stream:
                yield chunk
        except Exception as error:
            failed = explain(error)
            yield notice("error", {"type": failed.code, "message": failed.message})

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(body(), media_type="text/event-stream", headers=headers)


async def _stream(
    backend: Backend, caller: Caller, key: Key, uid: str | None, after: int, follow: bool
) -> AsyncIterator[bytes]:
    reading = Action("get", "agentruns", *key)
    await backend.access.require(caller, reading)
    uid, subject = await identify(backend, key, uid)
    told: Waiting | None = None
    checked_at = 0.0
    with backend.access.stream(caller), backend.store.bus.signal(events_topic(uid)) as changed:
        while True:
            changed.clear()
            chunk = b""
            if due := time.monotonic() - checked_at >= PULSE_SECONDS:
                backend.tickets.require_valid(caller)
                await backend.access.require(caller, reading)
                await backend.access.require_subject(caller, key.namespace, subject)
                chunk = b":\n\n" if checked_at else notice("run", {"uid": uid})
                checked_at = time.monotonic()
            # Looked at before the store, which is written first: a run that is over here is over there.
            run = backend.watched.runs.get(key)
            run = run if run and run.metadata.uid == uid else None
            over = run is None or run.finished
            page = await backend.store.read(events.read, uid, after)
            chunk += b"".join(map(frame, page))
            after = page[-1].number if page else after
            done = page[-1].type in events.TERMINAL_TYPES if page else not follow
            if over and not page and (due or run):
                done = await _ended(backend, key, uid, after) or done
            if (waiting := waiting_for(run)) != told:
                told = waiting
                chunk += notice("waiting", waiting) if waiting and not done else b""
            if done:
                yield chunk + notice("end", {})
                return
            if chunk:
                yield chunk
            if not page or (follow and not events.is_full(page)):
                with suppress(TimeoutError):
                    async with asyncio.timeout(checked_at + PULSE_SECONDS - time.monotonic()):
                        await changed.wait()


async def _ended(backend: Backend, key: Key, uid: str, after: int) -> bool:
    stored = await backend.store.read(runs.get, uid)
    if stored is None:
        raise Refusal("NotFound", f"run {key.name} has no events: it was deleted before it began, or they have expired")
    return stored.outcome is not None and after >= stored.last_event


async def identify(backend: Backend, key: Key, uid: str | None) -> tuple[str, str]:
    """The run's UID and subject. Someone who knows the UID can read on after the object has been deleted."""
    run = backend.watched.runs.get(key)
    if run is None or run.metadata.uid != uid:
        run = await backend.watched.runs.refresh(backend.kube, key)
    if run and uid in (None, run.metadata.uid):
        return run.metadata.uid, run.spec.subject or ""
    conversation = await backend.store.read(_conversation_of, uid, key) if uid else None
    if uid and conversation and conversation.namespace_uid == await backend.namespace_uid(key.namespace):
        return uid, conversation.subject
    raise Refusal("NotFound", f"there is no run {key.name} in namespace {key.namespace}")


def _conversation_of(db: Tx, uid: str, key: Key) -> Conversation | None:
    run = runs.get(db, uid)
    return conversations.get(db, run.conversation) if run and (run.namespace, run.name) == key else None
