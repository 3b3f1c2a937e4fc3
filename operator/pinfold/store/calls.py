"""The journal of what leaves the engine on a run's behalf."""

import secrets

from sqlalchemy import bindparam, insert, update

from pinfold.store import conversations, events, fence, runs
from pinfold.store.bus import AMENDED
from pinfold.store.database import Tx, notify
from pinfold.store.records import Lease, Outcome, Usage
from pinfold.store.schema import calls
from pinfold_worker.events import UsageUpdated

_INSERT = insert(calls)
_SETTLE = update(calls).where(calls.c.run == bindparam("of"), calls.c.id == bindparam("call"))


def begin_model_call(db: Tx, lease: Lease, target: str, now: float) -> str:
    """The insert is the call's fence: a stale worker's call never goes out."""
    fence.hold(db, lease)
    id_ = secrets.token_hex(12)
    row = {"run": lease.run, "id": id_, "generation": lease.generation, "kind": "model", "target": target}
    db.execute(_INSERT, row | {"started_at": now})
    return id_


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
