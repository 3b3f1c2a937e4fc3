"""What a conversation asks of people, and resuming a run with their answers."""

from fastapi import APIRouter, Request, Response

from pinfold.api.chat import Pending, Resume, Resumed, RunRef
from pinfold.server import bodies
from pinfold.server.access import Action
from pinfold.server.backend import Authenticated, PathName, Served, as_json
from pinfold.server.chat import writes
from pinfold.server.conversations import Owned
from pinfold.server.interrupts import live_run, pending
from pinfold.store import runs
from pinfold.store.database import Tx

router = APIRouter(prefix="/api/v1/namespaces/{namespace}")


def pending_in(db: Tx, conversation: str) -> list[Pending]:
    waiting = (run for run in runs.unfinished_or_among(db, conversation, ()).values() if run.open_calls)
    return [Pending(run.name, run.id, tuple(asked)) for run in waiting if (asked := pending(db, run.id))]


@router.get("/conversation/interrupts")
async def conversation_interrupts(backend: Served, owner: Owned) -> Response:
    """The conversation's runs that have unanswered interrupts."""
    return as_json({"items": await backend.store.read(pending_in, backend.digests.conversation(owner)), "next": None})


@router.post("/runs/{name}/resume")
async def resume(
    request: Request, backend: Served, caller: Authenticated, namespace: PathName, name: PathName
) -> Response:
    """Make a Decision in the caller's name for each answer. The run goes on once all its interrupts have one."""
    await backend.access.require(caller, Action("create", "decisions", namespace))
    with backend.intake.body(request, caller):
        answers = (await bodies.read(request, Resume)).answers
        run = RunRef(name, (await live_run(backend, namespace, name)).metadata.uid)
        return as_json(Resumed(run.run, run.uid, await writes.decide(backend, caller, namespace, run, answers)))
