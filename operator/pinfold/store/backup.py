"""`python -m pinfold.store.backup save|stage`, in the engine's pod: a SQLite store to stdout, or from stdin.

A restore is only staged. The engine puts it in place as it starts, when nothing has the store open.
"""

import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import BinaryIO

from sqlalchemy import make_url


class BadBackup(Exception):
    pass


def _file(url: str) -> Path | None:
    parsed = make_url(url)
    return Path(parsed.database) if parsed.get_backend_name() == "sqlite" and parsed.database else None


def _staged(store: Path) -> Path:
    return store.with_suffix(".restore")


def save(store: Path, output: BinaryIO) -> None:
    with NamedTemporaryFile(dir=store.parent) as copy, closing(sqlite3.connect(store)) as db:
        # Unlike a copy of pages, this leaves out what was deleted, such as a cleared conversation.
        db.execute("VACUUM INTO ?", [copy.name])
        shutil.copyfileobj(copy, output)


def stage(store: Path, source: BinaryIO) -> None:
    with NamedTemporaryFile(dir=store.parent) as copy:
        shutil.copyfileobj(source, copy)
        copy.flush()
        os.fsync(copy.fileno())
        _check(Path(copy.name))
        _staged(store).unlink(missing_ok=True)
        os.link(copy.name, _staged(store))


def _check(file: Path) -> None:
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as db:
            db.execute("SELECT 1 FROM alembic_version, conversations LIMIT 1")
            [size] = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
            if size != file.stat().st_size or db.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
                raise BadBackup("The backup is damaged or cut short. Nothing was changed.")
    except sqlite3.DatabaseError as error:
        raise BadBackup(f"This is not a whole backup of a Pinfold store ({error}). Nothing was changed.") from None


def put_in_place(url: str) -> bool:
    """Whether there was a staged backup. It stays staged until the last step, so a crash only repeats this."""
    store = _file(url)
    if store is None or not _staged(store).exists():
        return False
    for log in ("-wal", "-shm", "-journal"):
        Path(f"{store}{log}").unlink(missing_ok=True)
    _staged(store).replace(store)
    return True


def main() -> str | None:
    """Returns what went wrong."""
    if (store := _file(os.environ["PINFOLD_DATABASE_URL"].strip())) is None:
        return "The store is PostgreSQL: use pg_dump and pg_restore."
    try:
        match sys.argv[1:]:
            case ["save"]:
                save(store, sys.stdout.buffer)
            case ["stage"]:
                stage(store, sys.stdin.buffer)
                print("Staged. It replaces the store when the engine next starts.")
            case _:
                return "usage: python -m pinfold.store.backup save > FILE, or stage < FILE"
    except (BadBackup, OSError, sqlite3.Error) as error:
        return str(error)
    return None


if __name__ == "__main__":
    sys.exit(main())
