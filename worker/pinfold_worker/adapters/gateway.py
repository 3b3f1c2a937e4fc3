"""An HTTP client for the broker's model gateway, which the vendors' own clients can be built on."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

import httpx2

from pinfold_worker.broker import CONNECT_SECONDS, backoff, will_pass

PLACEHOLDER_KEY = "replaced-by-the-transport"
# A model may think in silence for minutes, so only TCP can tell that the engine's node has gone.
TIMEOUT = httpx2.Timeout(None, connect=CONNECT_SECONDS)
_KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 5),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 2),
    (socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 15_000),
]


class _GatewayTransport(httpx2.AsyncHTTPTransport):
    """Puts the lease's current token on each request, and waits for an engine that is away."""

    def __init__(self, token: Callable[[], str]) -> None:
        super().__init__(socket_options=_KEEP_ALIVE, limits=httpx2.Limits(keepalive_expiry=60))
        self._token = token

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        pauses = backoff()
        while True:
            request.headers.pop("x-api-key", None)
            request.headers["authorization"] = f"Bearer {self._token()}"
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                response = await super().handle_async_request(request)
                if response.is_success or not will_pass(await response.aread()):
                    return response
            await asyncio.sleep(next(pauses))


def gateway_client(token: Callable[[], str]) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=_GatewayTransport(token), timeout=TIMEOUT, trust_env=False)
