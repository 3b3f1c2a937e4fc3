"""Waiting for a run's result: its end, or the point where only a person can move it on."""

from contextlib import aclosing

import msgspec
from fastapi import Request
from msgspec.structs import replace

from pinfold.api.chat import Result
from pinfold.api.progress import Progress
from pinfold.server.backend import Backend
from pinfold.server.events import Reading, updates
from pinfold.server.interrupts import pending
from pinfold.server.tickets import Caller
from pinfold.store import runs
from pinfold_worker import events

decode = msgspec.json.Decoder(events.Event).decode


async def log_length(backend: Backend, uid: str) -> int:
    """A pause before this event has been answered since."""
    stored = await backend.store.read(runs.get, uid)
    return stored.last_event if stored else 0


def _after(result: Result, event: events.Event) -> Result:
    match event:
        case events.UsageUpdated():
            return replace(result, usage=event)
        case events.RunSucceeded():
            return replace(result, state="Succeeded", output=event.output)
        case events.RunFailed():
            return replace(result, state="Failed", reason=event.reason, message=event.message)
        case events.RunCancelled():
            return replace(result, state="Cancelled", reason="cancelled", message=event.message)
    return result


async def wait(request: Request, backend: Backend, caller: Caller, run: Reading, seconds: float) -> Result:
    result, progress = Result(run.key.name, run.uid, "Running"), Progress()
    present = await log_length(backend, run.uid)
    async with aclosing(updates(backend, caller, run, 0, seconds)) as source:
        async for update in source:
            for stored in update.page:
                progress.add(event := decode(stored.body))
                result = _after(result, event)
            last = update.page[-1].number if update.page else result.last_event_id
            result = replace(result, last_event_id=last, waiting=update.waiting)
            if last >= present and progress.paused and (asked := await backend.store.read(pending, run.uid)):
                return replace(result, state="Interrupted", interrupts=tuple(asked), waiting=None)
            if update.pulse and await request.is_disconnected():
                break
    return result
