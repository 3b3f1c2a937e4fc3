"""The proxy shares the broker's port, so that the seal stays one port wide."""

import asyncio
from collections.abc import Callable
from typing import cast

_SILENT_SECONDS = 60
_MAX_METHOD_BYTES = 32

Factory = Callable[[], asyncio.Protocol]


class Doorway(asyncio.Protocol):
    """Hands a connection over by its first request: one for a path is for the broker, and any other for the proxy."""

    def __init__(self, broker: Factory, proxy: Factory) -> None:
        self._broker, self._proxy = broker, proxy
        self._seen = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._deadline = asyncio.get_running_loop().call_later(_SILENT_SECONDS, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()

    def data_received(self, data: bytes) -> None:
        self._seen += data
        method, _, target = self._seen[: _MAX_METHOD_BYTES + 2].partition(b" ")
        if target or len(method) > _MAX_METHOD_BYTES:
            self._deadline.cancel()
            protocol = self._broker() if target.startswith(b"/") else self._proxy()
            self._transport.set_protocol(protocol)
            protocol.connection_made(self._transport)
            protocol.data_received(self._seen)
