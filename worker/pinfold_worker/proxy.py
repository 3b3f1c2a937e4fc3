"""The proxy that commands are pointed at. It adds the worker's current credentials, and passes all else to the broker.

So HTTP_PROXY stays the same while tokens change, and holds nothing worth stealing.
"""

import asyncio
import os
import re
from contextlib import suppress

from pinfold_worker.broker import CONNECT_SECONDS, backoff
from pinfold_worker.seal import Address

PORT = 3128
ENGINE_AWAY_SECONDS = 60.0

_CHUNK_BYTES = 2**16
# A request for a path would go to the broker's other routes, with the credentials in it.
_PROXY_REQUEST = re.compile(rb"(CONNECT [^/\s]|[A-Z]{1,20} [A-Za-z]+://)[!-~]* HTTP/1\.[01]\r?\n")
_REFUSAL = b"HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Forwarder:
    def __init__(self, broker: Address, credentials: str = "") -> None:
        self.credentials = credentials
        self._broker = broker

    async def start(self) -> dict[str, str]:
        """Returns the variables for commands. Outside a pod the port may be anyone's, so a free one is taken."""
        self.server = await asyncio.start_server(self._serve, "127.0.0.1", PORT if os.getpid() == 1 else 0)
        url = f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"
        variables = {"http_proxy": url, "https_proxy": url, "no_proxy": "localhost,127.0.0.1,::1"}
        return variables | {name.upper(): value for name, value in variables.items()}

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, ValueError):
                line = await reader.readline()
                if not _PROXY_REQUEST.fullmatch(line):
                    writer.write(_REFUSAL % b"400 Pinfold: this is a proxy")
                elif broker := await self._connect():
                    broker[1].write(b"%sProxy-Authorization: %s\r\n" % (line, self.credentials.encode()))
                    sending = asyncio.create_task(_pour(reader, broker[1]))
                    try:
                        await _pour(broker[0], writer)
                    finally:
                        sending.cancel()
                        broker[1].transport.abort()
                else:
                    writer.write(_REFUSAL % b"503 Pinfold: the engine cannot be reached")
        finally:
            writer.close()

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter] | None:
        """Waits for an engine that is restarting. Nothing has been sent yet, so nothing is repeated."""
        with suppress(TimeoutError):
            async with asyncio.timeout(ENGINE_AWAY_SECONDS):
                for pause in backoff():
                    with suppress(OSError):
                        return await asyncio.wait_for(asyncio.open_connection(*self._broker), CONNECT_SECONDS)
                    await asyncio.sleep(pause)
        return None


async def _pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        while data := await source.read(_CHUNK_BYTES):
            sink.write(data)
            await sink.drain()
        sink.write_eof()
    except OSError:
        sink.transport.abort()
