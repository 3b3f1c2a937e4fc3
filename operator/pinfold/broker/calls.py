"""Lines to the workers of plain sandboxes. A worker has no ingress, so it is asked, down its channel, to dial in."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing

from aiohttp import web

from pinfold_worker.calls import caller, frames
from pinfold_worker.calls.frames import CallError, Data, Done, Failed, Order, Reply
from pinfold_worker.calls.line import Line
from pinfold_worker.protocol import Call, key_digest

DIAL_SECONDS = 10.0
MAX_IDLE_LINES = 4


class _WorkerLine(Line[Reply]):
    def __init__(self, socket: web.WebSocketResponse) -> None:
        super().__init__(socket, caller.decode_reply)
        self.unwanted = asyncio.Event()
        self.expiry: asyncio.TimerHandle | None = None


class Lines:
    """Takes only lines that it asked for, from the workers that it asked, and keeps a few for the next calls."""

    def __init__(self, send: Callable[[str, Call], Awaitable[object]], address: str) -> None:
        self._send, self._address = send, address
        self._asked: dict[tuple[str, str], asyncio.Future[_WorkerLine]] = {}
        self._idle: dict[str, list[_WorkerLine]] = {}

    def routes(self) -> list[web.RouteDef]:
        return [web.get(frames.WORKER_PATH, self._accept)]

    async def call(
        self, worker_key: str, order: Order, chunks: AsyncIterator[bytes] | None = None
    ) -> AsyncGenerator[Data | Done]:
        """The worker's output, then Done. Raises CallError for its failure, and ConnectionError if it is lost."""
        line = self._take(worker_key) or await self._dial(worker_key)
        ended = False
        try:
            async with aclosing(caller.call(line, order, chunks)) as replies:
                async for reply in replies:
                    ended = isinstance(reply, Done | Failed)
                    if isinstance(reply, Failed):
                        code = reply.code if reply.code in frames.WORKER_CODES else "WorkerError"
                        raise CallError(code, reply.message)
                    if isinstance(reply, Data | Done):
                        yield reply
        finally:
            if ended:
                self._keep(worker_key, line)
            else:
                line.unwanted.set()

    def _take(self, worker_key: str) -> _WorkerLine | None:
        while idle := self._idle.get(worker_key):
            line = idle[-1]
            self._forget(worker_key, line)
            if line.quiet:
                return line
            line.unwanted.set()
        return None

    def _keep(self, worker_key: str, line: _WorkerLine) -> None:
        def expire() -> None:
            self._forget(worker_key, line)
            line.unwanted.set()

        idle = self._idle.setdefault(worker_key, [])
        idle.append(line)
        delay = caller.KEEP_SECONDS if len(idle) <= MAX_IDLE_LINES else 0
        line.expiry = asyncio.get_running_loop().call_later(delay, expire)

    def _forget(self, worker_key: str, line: _WorkerLine) -> None:
        assert line.expiry
        line.expiry.cancel()
        self._idle[worker_key].remove(line)
        if not self._idle[worker_key]:
            del self._idle[worker_key]

    async def _dial(self, worker_key: str) -> _WorkerLine:
        request = Call(secrets.token_hex(16), self._address)
        answer = self._asked[request.id, worker_key] = asyncio.Future[_WorkerLine]()
        pause = 0.1
        try:
            async with asyncio.timeout(DIAL_SECONDS):
                while not answer.done():  # Asked again, since the worker may be between channels.
                    await self._send(worker_key, request)
                    await asyncio.wait([answer], timeout=pause)
                    pause = min(2 * pause, 1)
        except BaseException as error:
            if not answer.cancel():
                answer.result().unwanted.set()
            if isinstance(error, TimeoutError):
                raise ConnectionRefusedError(f"it did not answer within {DIAL_SECONDS:g} s") from None
            raise
        finally:
            self._asked.pop((request.id, worker_key), None)
        return answer.result()

    async def _accept(self, request: web.Request) -> web.StreamResponse:
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        answer = self._asked.pop((request.match_info["id"], key_digest(key)), None) if key.isascii() else None
        if answer is None:
            return web.Response(status=403)
        socket = web.WebSocketResponse(max_msg_size=frames.MAX_FRAME_BYTES, compress=False, autoping=False)
        await socket.prepare(request)
        line = _WorkerLine(socket)
        try:
            if not answer.cancelled():
                answer.set_result(line)
                await line.unwanted.wait()
        finally:
            await line.close()
        return socket
