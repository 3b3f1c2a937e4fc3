"""The calling end of a line: the SDK's towards the engine, and the engine's towards a worker."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress

from msgspec import msgpack

from pinfold_worker.calls.frames import PULSE_SECONDS, Data, Done, End, Failed, More, Open, Order, Reply, Waiting
from pinfold_worker.calls.line import Line

SILENCE_SECONDS = 6 * PULSE_SECONDS
KEEP_SECONDS = 60.0
"""How long a caller keeps an idle line."""

decode_reply = msgpack.Decoder(Reply).decode


async def call(
    line: Line[Reply], opening: Open | Order, chunks: AsyncIterator[bytes] | None = None
) -> AsyncGenerator[Data | Waiting | Done | Failed]:
    """The replies to one call, ending with Done or Failed. Raises ConnectionError if the peer is lost or silent.

    `chunks` is the input, if the opening does not hold it. It is read only as fast as the peer asks.
    """
    credit = asyncio.Semaphore(0)
    await line.send(opening)
    feeding = asyncio.create_task(_feed(line, chunks, credit)) if chunks else None
    try:
        while True:
            try:
                async with asyncio.timeout(SILENCE_SECONDS) as silence:
                    reply = await line.receive(beside=feeding)
            except TimeoutError:
                if silence.expired():
                    raise ConnectionAbortedError(f"nothing was heard for {SILENCE_SECONDS:g} s") from None
                raise
            if isinstance(reply, More):
                credit.release()
            elif isinstance(reply, Data | Waiting):
                yield reply
            else:
                break
    finally:
        if feeding:
            feeding.cancel()
            await asyncio.gather(feeding, return_exceptions=True)
    yield reply


async def _feed(line: Line[Reply], chunks: AsyncIterator[bytes], credit: asyncio.Semaphore) -> None:
    chunk: bytes | None = b""
    while chunk is not None:
        await credit.acquire()
        chunk = await anext(chunks, None)
        with suppress(ConnectionError):  # The reading side reports it, after any reply that says why.
            await line.send(End() if chunk is None else Data(chunk))
