"""The WebSocket on which the engine tells a worker what to do."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import aiohttp
from msgspec import msgpack

from pinfold_worker.broker import CONNECT_SECONDS, backoff
from pinfold_worker.pod import Fatal
from pinfold_worker.protocol import (
    CHANNEL_PATH,
    HEARTBEAT_SECONDS,
    MAX_BODY_BYTES,
    ORPHANED_SECONDS,
    Assignment,
    Call,
    Command,
    Heartbeat,
)

log = logging.getLogger(__name__)

SILENCE_SECONDS = 2.5 * HEARTBEAT_SECONDS
_decode = msgpack.Decoder(Command).decode


async def listen(
    session: aiohttp.ClientSession, url: str, key: str, obey: Callable[[Assignment | Call], None]
) -> NoReturn:
    """Hold the channel open, and raise Fatal once the engine has been silent for ORPHANED_SECONDS."""
    loop = asyncio.get_running_loop()
    heard = loop.time()
    pauses = backoff()
    while loop.time() - heard < ORPHANED_SECONDS:
        with suppress(aiohttp.ClientError, OSError):
            async with asyncio.timeout(CONNECT_SECONDS):
                socket = await session.ws_connect(
                    url + CHANNEL_PATH,
                    headers={"Authorization": f"Bearer {key}"},
                    max_msg_size=MAX_BODY_BYTES,
                    timeout=aiohttp.ClientWSTimeout(ws_close=0.1),
                )
            beating = asyncio.create_task(_beat(socket))
            try:
                while (message := await socket.receive(SILENCE_SECONDS)).type is aiohttp.WSMsgType.BINARY:
                    heard, pauses = loop.time(), backoff()
                    if not isinstance(command := _decode(message.data), Heartbeat):
                        obey(command)
            finally:
                log.info("The channel closed")
                beating.cancel()
                await socket.close()
        await asyncio.sleep(next(pauses))
    raise Fatal(f"Nothing was heard from the engine for {ORPHANED_SECONDS:.0f} seconds")


async def _beat(socket: aiohttp.ClientWebSocketResponse) -> None:
    with suppress(aiohttp.ClientError, OSError):
        while True:
            await socket.send_bytes(msgpack.encode(Heartbeat()))
            await asyncio.sleep(HEARTBEAT_SECONDS)
