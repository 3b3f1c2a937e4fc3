"""Calls on sandboxes, over WebSockets that are kept for the next call."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import aclosing
from functools import partial
from io import IOBase
from typing import BinaryIO, NamedTuple

import msgspec

from pinfold.client import errors
from pinfold.client.connection import Connection
from pinfold_worker.calls import caller
from pinfold_worker.calls.frames import (
    CHUNK_BYTES,
    MAX_FRAME_BYTES,
    MAX_OPEN_BYTES,
    Data,
    Done,
    Failed,
    Open,
    Reply,
    Waiting,
)
from pinfold_worker.calls.line import Line

MAX_IDLE_LINES = 16

Source = bytes | str | BinaryIO | Iterable[bytes] | AsyncIterable[bytes]
"""Input for a command or a file. Text is sent as UTF-8."""


class _Idle(NamedTuple):
    line: Line[Reply]
    nonce: str
    since: float


class Calls:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._idle: list[_Idle] = []

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        await asyncio.gather(*(kept.line.close() for kept in idle))

    async def call(self, opening: Open, source: Source = b"") -> AsyncGenerator[Data | Waiting | Done]:
        """The replies, ending with Done. A call is made again only if the engine says that it did not begin."""
        source = source.encode() if isinstance(source, str) else source
        inline = source if isinstance(source, bytes) and len(source) <= CHUNK_BYTES else None
        opening = _checked(msgspec.structs.replace(opening, input=inline))
        for retries_left in (1, 0):
            line, nonce = await self._line()
            reply = None
            try:
                with errors.translated():
                    async with aclosing(
                        caller.call(line, opening, _chunks(source) if inline is None else None)
                    ) as all_:
                        async for reply in all_:
                            if isinstance(reply, Data | Waiting):
                                yield reply
            except ConnectionError as error:
                raise errors.Interrupted(f"the engine was lost during the call ({error})") from None
            finally:
                if isinstance(reply, Done | Failed) and len(self._idle) < MAX_IDLE_LINES:
                    self._idle.append(_Idle(line, nonce, time.time()))
                else:
                    await line.close()
            if isinstance(reply, Done):
                yield reply
                return
            assert isinstance(reply, Failed)
            if reply.code != "Unauthenticated" or not retries_left:
                raise errors.from_engine(reply)
            self._connection.refused(nonce)

    async def _line(self) -> tuple[Line[Reply], str]:
        nonce = await self._connection.nonce()
        while self._idle:
            kept = self._idle.pop()
            if kept.line.quiet and kept.nonce == nonce and time.time() - kept.since < caller.KEEP_SECONDS:
                return kept.line, nonce
            await kept.line.close()
        socket, nonce = await self._connection.socket()
        return Line(socket, caller.decode_reply), nonce


def _checked(opening: Open) -> Open:
    """The engine hangs up on a malformed frame, so the reason is given here."""
    try:
        frame = msgspec.msgpack.encode(opening)
        msgspec.msgpack.decode(frame, type=Open)
    except (msgspec.ValidationError, UnicodeError, TypeError) as error:
        raise errors.Invalid(f"the call is malformed: {error}") from None
    if len(frame) >= MAX_OPEN_BYTES:
        raise errors.LimitExceeded(f"the command and its environment have more than {MAX_OPEN_BYTES} bytes")
    return opening


async def _chunks(source: Source) -> AsyncIterator[bytes]:
    if isinstance(source, IOBase):
        source = iter(partial(getattr(source, "read1" if hasattr(source, "read1") else "read"), CHUNK_BYTES), b"")
    if not isinstance(source, AsyncIterable):
        source = _unblocked(iter([source]) if isinstance(source, bytes | bytearray) else iter(source))  # type: ignore[arg-type]
    async for piece in source:
        if not isinstance(piece, bytes | bytearray):
            raise errors.Invalid(f"input must come as bytes, not as {type(piece).__name__}")
        size = CHUNK_BYTES if len(piece) > MAX_FRAME_BYTES else MAX_FRAME_BYTES  # A tree's chunks must stay whole.
        for start in range(0, len(piece), size):
            yield bytes(piece[start : start + size])


async def _unblocked(pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    """A daemon thread does the reading: one from a pool, stuck on a quiet pipe, would keep the program from exiting."""

    def step(outcome: Future[bytes | None]) -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(next(pieces, None))
            except Exception as error:
                outcome.set_exception(error)

    while True:
        outcome: Future[bytes | None] = Future()
        threading.Thread(target=step, args=(outcome,), daemon=True).start()
        if (piece := await asyncio.wrap_future(outcome)) is None:
            return
        yield piece
