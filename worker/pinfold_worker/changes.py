"""Cuts what a turn changed into batches that the broker accepts."""

from collections.abc import Iterable, Iterator, Mapping

from pinfold_worker.protocol import MAX_CHANGES, MAX_PART_BYTES, Changes, Entry, Space

Removal = tuple[Space, bytes]
Change = Entry | Removal

BATCH_BYTES = 8 * 2**20


def batched(changes: Iterable[Change]) -> Iterator[Changes]:
    entries: list[Entry] = []
    removed: list[Removal] = []
    size = 0
    for change in changes:
        if size >= BATCH_BYTES or len(entries) + len(removed) >= MAX_CHANGES:
            yield Changes(entries, removed)
            entries, removed, size = [], [], 0
        if isinstance(change, Entry):
            entries.append(change)
            size += len(change.key) + len(change.data)
        else:
            removed.append(change)
            size += len(change[1])
    if entries or removed:
        yield Changes(entries, removed)


def state_changes(state: Mapping[str, bytes | None]) -> Iterator[Change]:
    """The entries for an adapter's changed values; None removes one."""
    for name, value in state.items():
        if value is None:
            yield "state", name.encode()
            continue
        for part, offset in enumerate(range(0, len(value) or 1, MAX_PART_BYTES)):
            yield Entry("state", name.encode(), part, value[offset : offset + MAX_PART_BYTES])
