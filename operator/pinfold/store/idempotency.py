"""Idempotency keys: the first run to take one owns it, and its outcome is kept for good."""

from typing import NamedTuple

from sqlalchemy import bindparam, delete, select, update

from pinfold.store.database import Tx, insert
from pinfold.store.records import Outcome, Run
from pinfold.store.schema import idempotency_keys as table

_SETTLE = update(table).where(table.c.run == bindparam("of"))
_GIVE_BACK = delete(table).where(table.c.run == bindparam("of"))


class Holder(NamedTuple):
    request: str
    run: str
    run_name: str
    outcome: Outcome | None


def take(db: Tx, key: str, request: str, run: Run) -> Holder:
    """Whoever holds the key now, which is this run if nobody did."""
    query = select(table.c.request, table.c.run, table.c.run_name, table.c.outcome).where(table.c.key == key)
    while (row := db.execute(query).first()) is None:
        values = {"key": key, "request": request, "run": run.id, "run_name": run.name}
        db.execute(insert(db, table).on_conflict_do_nothing(), values)
    return Holder(*row)


def settle(db: Tx, run: Run, outcome: Outcome) -> None:
    """A run that never began has done nothing, and gives its key back."""
    if run.attempt:
        db.execute(_SETTLE, {"of": run.id, "outcome": outcome})
    else:
        db.execute(_GIVE_BACK, {"of": run.id})
