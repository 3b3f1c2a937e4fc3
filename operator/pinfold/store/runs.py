"""Run rows."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import asdict, replace
from sqlalchemy import bindparam, insert, select, update

from pinfold.store.bus import AMENDED
from pinfold.store.database import Tx, notify
from pinfold.store.records import Conversation, Run
from pinfold.store.schema import runs

_GET = select(runs).where(runs.c.id == bindparam("id"))
_SAVE = update(runs).where(runs.c.id == bindparam("row"))
_UNFINISHED = select(runs).where(runs.c.conversation == bindparam("id"), runs.c.finished_at.is_(None))


def get(db: Tx, id_: str) -> Run | None:
    row = db.execute(_GET, {"id": id_}).first()
    return Run(**row._asdict()) if row else None


def require(db: Tx, id_: str) -> Run:
    return Run(**db.execute(_GET, {"id": id_}).one()._asdict())


def create(db: Tx, run: Run) -> Run:
    db.execute(insert(runs), asdict(run))
    return run


def save(db: Tx, run: Run, **changes: Any) -> Run:
    db.execute(_SAVE, {"row": run.id, **changes})
    return replace(run, **changes)


def unfinished_or_among(db: Tx, conversation: str, ids: Collection[str]) -> dict[str, Run]:
    found = {row.id: Run(**row._asdict()) for row in db.execute(_UNFINISHED, {"id": conversation})}
    return found | {id_: run for id_ in ids if id_ not in found and (run := get(db, id_))}


def transcript(db: Tx, conversation: Conversation, after: float = 0, limit: int = 100) -> list[Run]:
    """A page of the turns that ran since the conversation was last cleared, in order of `finished_at`."""
    query = select(runs).where(
        runs.c.conversation == conversation.id,
        runs.c.epoch == conversation.epoch,
        runs.c.attempt > 0,
        runs.c.finished_at > after,
    )
    return [Run(**row._asdict()) for row in db.execute(query.order_by(runs.c.finished_at).limit(limit))]


def count_stale_calls(db: Tx, counts: Mapping[str, int]) -> None:
    for id_, count in sorted(counts.items()):
        counted = update(runs).where(runs.c.id == id_).values(stale_calls=runs.c.stale_calls + count)
        for row in db.execute(counted.returning(runs.c.namespace, runs.c.name)).all():
            notify(db, AMENDED, f"{row.namespace}/{row.name}")
