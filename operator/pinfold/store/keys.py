"""Pinfold's own key, which is made once and so is backed up with the data that it names."""

import secrets

from sqlalchemy import select

from pinfold.store.database import Tx, insert
from pinfold.store.schema import keys


def root_key(db: Tx) -> bytes:
    db.execute(insert(db, keys).values(name="root", value=secrets.token_bytes(32)).on_conflict_do_nothing())
    value: bytes = db.execute(select(keys.c.value).where(keys.c.name == "root")).scalar_one()
    return value
