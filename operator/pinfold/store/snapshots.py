"""Snapshots of plain sandboxes, as opaque parts. One has a name only while it is whole."""

import secrets
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import delete, exc, func, insert, select, update

from pinfold.store.database import Tx
from pinfold.store.schema import snapshot_parts, snapshots

PART_BYTES = 2**20
MAX_PER_NAMESPACE = 1000
_PURGE_PARTS = 16

_c = snapshots.c


def owner_of(namespace: str, uid: str) -> str:
    """With the name in it, a namespace that claims another's UID inherits nothing."""
    return f"{namespace}/{uid}"


class NameTaken(Exception):
    pass


class Gone(Exception):
    """The snapshot was removed while it was read or written."""


class OverQuota(Exception):
    pass


class Quota(NamedTuple):
    namespace_bytes: int
    total_bytes: int


class Snapshot(NamedTuple):
    id: str
    name: str
    claim: str
    created_by: str
    created_at: float
    size: int
    parts: int


_NAMED = select(*(_c[field] for field in Snapshot._fields)).where(_c.name.is_not(None))


def find(db: Tx, owner: str, name: str) -> Snapshot | None:
    row = db.execute(_NAMED.where(_c.owner == owner, _c.name == name)).first()
    return Snapshot(*row) if row else None


def listed(db: Tx, owner: str) -> list[Snapshot]:
    query = _NAMED.where(_c.owner == owner).order_by(_c.created_at)
    return [Snapshot(*row) for row in db.execute(query)]


def begin(db: Tx, owner: str, name: str, claim: str, user: str, now: float, deadline: float) -> str:
    """Returns the new snapshot's id. If it is not finished by the deadline, it is purged."""
    if find(db, owner, name):
        raise NameTaken
    if db.execute(select(func.count()).where(_c.owner == owner)).scalar_one() >= MAX_PER_NAMESPACE:
        raise OverQuota(f"the namespace has {MAX_PER_NAMESPACE} snapshots, which is its limit")
    id_ = secrets.token_hex(16)
    row = {"id": id_, "owner": owner, "claim": claim, "created_by": user, "created_at": now}
    db.execute(insert(snapshots), row | {"size": 0, "parts": 0, "remove_at": deadline})
    return id_


def append(db: Tx, id_: str, data: bytes, quota: Quota, now: float) -> None:
    grown = (
        update(snapshots).where(_c.id == id_, _c.remove_at > now).values(size=_c.size + len(data), parts=_c.parts + 1)
    )
    row = db.execute(grown.returning(_c.owner, _c.parts)).first()
    if row is None:
        raise Gone
    used = select(func.sum(_c.size))
    if db.execute(used.where(_c.owner == row.owner)).scalar_one() > quota.namespace_bytes:
        raise OverQuota(f"the namespace's snapshots would pass their limit of {quota.namespace_bytes} bytes")
    if db.execute(used).scalar_one() > quota.total_bytes:
        raise OverQuota(f"the store's snapshots would pass their limit of {quota.total_bytes} bytes")
    db.execute(insert(snapshot_parts), {"snapshot": id_, "number": row.parts - 1, "data": data})


def finish(db: Tx, id_: str, name: str, now: float) -> None:
    try:
        named = db.execute(update(snapshots).where(_c.id == id_, _c.remove_at > now).values(name=name, remove_at=None))
    except exc.IntegrityError:
        raise NameTaken from None
    if not named.rowcount:
        raise Gone


def part(db: Tx, id_: str, number: int) -> bytes:
    data: bytes | None = db.scalar(
        select(snapshot_parts.c.data).where(snapshot_parts.c.snapshot == id_, snapshot_parts.c.number == number)
    )
    if data is None:
        raise Gone
    return data


def remove(db: Tx, id_: str) -> None:
    """Frees the name at once, and leaves the bytes to `purge`."""
    db.execute(update(snapshots).where(_c.id == id_).values(name=None, remove_at=0))


def follow_namespaces(db: Tx, live: Collection[str], remove_at: float) -> None:
    """Retention spares snapshots for as long as their namespace exists, and counts from when it is gone."""
    for owner, doomed in db.execute(select(_c.owner, _c.remove_at).where(_c.name.is_not(None)).distinct()).all():
        if (owner in live) == (doomed is not None):
            owned = update(snapshots).where(_c.owner == owner, _c.name.is_not(None))
            db.execute(owned.values(remove_at=None if owner in live else remove_at))


def purge(db: Tx, now: float) -> bool:
    """Delete a little of what is due, so that turns do not wait behind it. False when nothing is."""
    id_ = db.scalar(select(_c.id).where(_c.remove_at <= now).limit(1).with_for_update(skip_locked=True))
    if id_ is None:
        return False
    remove(db, id_)
    own = snapshot_parts.c.snapshot == id_
    some = db.scalars(select(snapshot_parts.c.number).where(own).limit(_PURGE_PARTS)).all()
    db.execute(delete(snapshot_parts).where(own, snapshot_parts.c.number.in_(some)))
    if len(some) < _PURGE_PARTS:
        db.execute(delete(snapshots).where(_c.id == id_))
    return True
