"""Memory records, as the engine's HTTP API and its clients exchange them."""

from datetime import datetime
from typing import Literal

from pinfold.api.wire import Record

ScopeKind = Literal["subject", "agent", "organisation"]

MAX_KEY_CHARACTERS = 200
MAX_CONTENT_BYTES = 16 * 2**10
MAX_QUERY_CHARACTERS = 1000
MAX_QUERY_WORDS = 32
MAX_RESULTS = 20


class Provenance(Record, frozen=True):
    by: str
    """The person who wrote it, or the subject of the run that did. Empty for a run that acted as the namespace."""
    run: str | None = None
    run_uid: str | None = None
    approved_by: str | None = None


class MemoryRecord(Record, frozen=True):
    scope: ScopeKind
    agent: str
    subject: str
    key: str
    revision: int
    """It never repeats in a scope, even after a deletion."""
    sha256: str
    size: int
    written: Provenance
    written_at: datetime
    content: str | None = None
    """None in a listing."""


class Put(Record, frozen=True, forbid_unknown_fields=True):
    key: str
    content: str
    revision: int = 0


class Search(Record, frozen=True, forbid_unknown_fields=True):
    query: str
    limit: int = MAX_RESULTS
