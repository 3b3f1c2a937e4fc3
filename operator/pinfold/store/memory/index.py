"""The full-text index: FTS5 on SQLite, tsvector on PostgreSQL. A search reads only the scopes that it is given.

PostgreSQL finds a scope's rows by key, and ranks each by itself. FTS5 keeps one list of rows for each word, and ranks
by how long that list is. So there every word begins with its scope's number, and no two scopes share a list.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

from sqlalchemy import bindparam, text

from pinfold.store.database import Tx

_WORD_LENGTH = 40
_REPEATS = 3  # More would add little to a rank, and much to the cost of working it out.
_MERGE_PAGES = 200
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Kana and Han, in which each character counts as a word.
_WORD = re.compile(rf"(?=\w)[{_UNSPACED}]|[^\W_{_UNSPACED}]+")

_SQLITE_ADD = text("INSERT INTO memory_words (rowid, key, content) VALUES (:record, :key, :content)")
_SQLITE_FIND = text(
    """SELECT m.id FROM memory_words CROSS JOIN memories m ON m.id = memory_words.rowid
    WHERE memory_words MATCH :query AND m.scope IN :scopes
    ORDER BY bm25(memory_words, 3, 1), m.written_at DESC LIMIT :limit"""
).bindparams(bindparam("scopes", expanding=True))
# `english` matches a word's other forms, but drops such words as "will" and "IT". `simple` keeps those.
_POSTGRES_ADD = text(
    """INSERT INTO memory_words (rowid, scope, words) VALUES (:record, :scope,
    setweight(to_tsvector('english', :key), 'B') || to_tsvector('english', :content)
    || to_tsvector('simple', :key || ' ' || :content))"""
)
_POSTGRES_FIND = text(
    """SELECT w.rowid FROM memory_words w, to_tsquery('english', :query) stems, to_tsquery('simple', :query) exact
    WHERE w.scope IN :scopes AND w.words @@ (stems || exact)
    ORDER BY ts_rank(w.words, stems, 1) DESC, ts_rank(w.words, exact, 1) DESC, w.rowid DESC LIMIT :limit"""
).bindparams(bindparam("scopes", expanding=True))
_REMOVE = text("DELETE FROM memory_words WHERE rowid = :record")


def words(prose: str) -> list[str]:
    """Runs of letters and digits, without case or accents. Nothing that is left means anything to a query parser."""
    folded = unicodedata.normalize("NFKD", prose).casefold()
    bare = "".join(character for character in folded if unicodedata.category(character)[0] != "M")
    return [word[:_WORD_LENGTH] for word in _WORD.findall(bare)]


def _is_sqlite(db: Tx) -> bool:
    return db.dialect.name == "sqlite"


def _prefix(scope: int) -> str:
    return f"{scope}x"  # It has no vowel, so the stemmer treats the word as it would without it.


def add(db: Tx, scope: int, record: int, key: str, content: str) -> None:
    prefix = _prefix(scope) if _is_sqlite(db) else ""

    def column(prose: str) -> str:
        return "".join(f"{prefix}{word} " * min(count, _REPEATS) for word, count in Counter(words(prose)).items())

    row = {"record": record, "scope": scope, "key": column(key), "content": column(content)}
    db.execute(_SQLITE_ADD if _is_sqlite(db) else _POSTGRES_ADD, row)


def remove(db: Tx, record: int) -> None:
    db.execute(_REMOVE, {"record": record})


def find(db: Tx, scopes: Collection[int], wanted: Collection[str], limit: int) -> list[int]:
    """The records that have any of these `words`, best first."""
    if not (scopes and wanted):
        return []
    if _is_sqlite(db):
        statement, query = _SQLITE_FIND, " OR ".join(f'"{_prefix(one)}{word}"' for one in scopes for word in wanted)
    else:
        statement, query = _POSTGRES_FIND, " | ".join(f"'{word}'" for word in wanted)
    return list(db.scalars(statement, {"query": query, "scopes": list(scopes), "limit": limit}))


def compact(db: Tx, first: bool) -> bool:
    """FTS5 keeps removed words until it merges its segments. This is one step of that; False once none is left."""
    if not _is_sqlite(db):
        return False
    changes = text("SELECT total_changes()")
    before = db.scalar(changes)
    merge = text("INSERT INTO memory_words (memory_words, rank) VALUES ('merge', :pages)")
    db.execute(merge, {"pages": -_MERGE_PAGES if first else _MERGE_PAGES})  # Below zero, it takes in every segment.
    return bool(db.scalar(changes) - before > 1)
