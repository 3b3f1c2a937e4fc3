"""The journal of what leaves the engine on a run's behalf."""

import secrets
from typing import NamedTuple

from sqlalchemy import bindparam, insert, update

from pinfold.store import conversations, events, fence, runs
from pinfold.store.bus import AMENDED
from pinfold.store.database import Tx, notify
from pinfold.store.records import Lease, Outcome, Usage
from pinfold.store.schema import calls
from pinfold_worker.events import UsageUpdated

_INSERT = insert(calls)
_SETTLE = update(calls).where(calls.c.run == bindparam("of"), calls.c.id == bindparam("call"))


class ModelCall(NamedTuple):
    id: str
    namespace: str
    provider: str
    model: str


def begin_model_call(db: Tx, lease: Lease, now: float) -> ModelCall:
    """The insert is the call's fence: a stale worker's call never goes out."""
    _, run = fence.hold(db, lease)
    assert run.plan
    call = ModelCall(secrets.token_hex(12), run.namespace, run.plan.provider, run.plan.turn.model.name)
    row = {"run": run.id, "id": call.id, "generation": lease.generation, "started_at": now}
    db.execute(_INSERT, row | {"kind": "model", "target": f"{call.provider}/{call.model}"})
    return call


def settle_model_call(db: Tx, lease: Lease, id_: str, usage: Usage, error: Outcome | None, now: float) -> None:
    """This is the engine's own record of what was spent, so it is kept even when the lease has ended."""
    conversation = conversations.lock(db, lease.conversation)
    run = runs.require(db, lease.run)
    result = error.reason if error else "Succeeded"
    db.execute(_SETTLE, {"of": run.id, "call": id_, "finished_at": now, "result": result, "usage": usage})
    total = run.usage + usage
    if run.outcome:
        runs.save(db, run, usage=total)
        notify(db, AMENDED, f"{run.namespace}/{run.name}")
        return
    event = UsageUpdated(total.input_tokens, total.output_tokens, total.model_calls, total.cost_text)
    model_error = error if fence.current(conversation) == lease else run.model_error
    events.append(db, run, [event], usage=total, model_error=model_error)
