"""A bounded look at a subject's other conversations with an agent. It reads them where they are, and copies nothing."""

from sqlalchemy import select

from pinfold.store.database import Tx
from pinfold.store.records import SUCCEEDED, Owner
from pinfold.store.schema import conversations, runs

MAX_CONVERSATIONS = 20
MAX_TURNS = 10

_c, _r = conversations.c, runs.c


def others(db: Tx, owner: Owner, own_id: str) -> dict[str, tuple[str, int, float]]:
    """By name, latest first: id, epoch and time of last use. Clearing takes a conversation's head back to 0."""
    query = select(_c.name, _c.id, _c.epoch, _c.used_at).where(
        _c.namespace == owner.namespace,
        _c.namespace_uid == owner.namespace_uid,
        _c.subject == owner.subject,
        _c.agent == owner.agent,
        _c.name.is_not(None),
        _c.head > 0,
        _c.id != own_id,
    )
    rows = db.execute(query.order_by(_c.used_at.desc()).limit(MAX_CONVERSATIONS))
    return {row.name: (row.id, row.epoch, row.used_at) for row in rows}


def last_turns(db: Tx, conversation: str, epoch: int) -> list[tuple[str, str]]:
    """Input and answer of those among the latest turns that succeeded, oldest first."""
    query = select(_r.plan, _r.outcome).where(
        _r.conversation == conversation, _r.epoch == epoch, _r.committed.is_not(None), _r.finished_at.is_not(None)
    )
    rows = db.execute(query.order_by(_r.finished_at.desc()).limit(MAX_TURNS)).all()
    return [(plan.turn.input, end.output or "") for plan, end in reversed(rows) if end.reason == SUCCEEDED]
