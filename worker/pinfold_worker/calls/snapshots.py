"""The whole workspace as a stream of bytes, which the engine stores unread: pages of entries, each after its length."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from msgspec import DecodeError, msgpack

from pinfold_worker.calls.exchange import Exchange
from pinfold_worker.calls.frames import CHUNK_BYTES
from pinfold_worker.protocol import Page
from pinfold_worker.workspace import Workspace, WorkspaceError

_LENGTH_BYTES = 4


async def save(exchange: Exchange, root: Path) -> None:
    scan = Workspace(root).scan()
    while changes := await asyncio.to_thread(next, scan, None):
        page = msgpack.encode(Page(changes.entries, None))
        framed = len(page).to_bytes(_LENGTH_BYTES) + page
        for start in range(0, len(framed), CHUNK_BYTES):
            await exchange.output(framed[start : start + CHUNK_BYTES])


async def restore(exchange: Exchange, root: Path) -> None:
    await Workspace(root).restore_pages(_pages(exchange.input()))


async def _pages(chunks: AsyncIterator[bytes]) -> AsyncIterator[Page]:
    held = bytearray()
    async for chunk in chunks:
        held += chunk
        while len(held) >= (end := _LENGTH_BYTES + int.from_bytes(held[:_LENGTH_BYTES])):
            try:
                page = msgpack.decode(bytes(held[_LENGTH_BYTES:end]), type=Page)
            except DecodeError:
                raise WorkspaceError("The snapshot is damaged") from None
            del held[:end]
            yield page
    if held:
        raise WorkspaceError("The snapshot is damaged")
