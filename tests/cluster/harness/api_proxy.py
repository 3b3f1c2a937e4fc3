"""A proxy in front of the real API server that records calls and misbehaves on demand."""

import asyncio
import base64
import contextlib
import json
import ssl
import threading
import time
from typing import NamedTuple

import aiohttp
import yaml
from aiohttp import web

EXPIRED = json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired"}}).encode() + b"\n"


class Call(NamedTuple):
    method: str
    path: str
    body: object
    status: int
    time: float


class ApiProxy:
    def __init__(self, kubeconfig):
        cluster = yaml.safe_load(kubeconfig.read_text())["clusters"][0]["cluster"]
        self._server = cluster["server"]
        self._tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._watches = {}
        self.behave()

    def behave(self):
        self.calls = []
        self.lag = {}
        """Seconds by which the events of a resource are late, by its plural."""
        self.mute = set()
        """Resources whose watches, new ones too, stay open and say nothing."""
        self.refuse = lambda request: None
        """May return a status to answer with, and the call then never arrives."""
        self.after_write = lambda call: None
        """Runs once a write has taken effect, before its reply is sent."""

    def __enter__(self):
        self._thread.start()
        self._call(self._start())
        return self

    def __exit__(self, *_):
        self._call(self._runner.cleanup())
        self._call(self._session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def writes(self, containing=""):
        """All but those to the Lease."""
        return [c for c in self.calls if c.method != "GET" and containing in c.path and "/leases" not in c.path]

    def stall(self, plural):
        """The watches that are open now say nothing more, and are not closed."""
        for watch in list(self._watches.values()):
            watch["stalled"] |= watch["plural"] == plural

    def expire(self, plural):
        """End the resource's watches with a 410, as when their version has left the server's history."""

        async def expire():
            while not (found := [watch for watch in self._watches.values() if watch["plural"] == plural]):
                await asyncio.sleep(0.01)
            for watch in found:
                await watch["response"].write(EXPIRED)

        self._call(expire())

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def _start(self):
        connector = aiohttp.TCPConnector(ssl=self._tls, limit=0)
        self._session = aiohttp.ClientSession(self._server, connector=connector)
        self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, request):
        body = await request.read()

        def record(status):
            self.calls.append(
                call := Call(request.method, request.path, body and json.loads(body), status, time.time())
            )
            return call

        if status := self.refuse(request):
            record(status)
            return web.json_response({"kind": "Status", "code": status}, status=status, headers={"Retry-After": "1"})
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        async with self._session.request(
            request.method, request.rel_url, data=body or None, headers=headers
        ) as upstream:
            if "watch" in request.query and upstream.ok:
                return await self._stream(request, upstream)
            answer = await upstream.read()
        call = record(upstream.status)
        if request.method != "GET" and upstream.ok and "/leases" not in request.path:
            self.after_write(call)
        return web.Response(status=upstream.status, body=answer, content_type=upstream.content_type)

    async def _stream(self, request, upstream):
        plural, events = request.path.rpartition("/")[2], asyncio.Queue()
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        watch = self._watches[id(response)] = {"plural": plural, "stalled": False, "response": response}

        async def read():
            async for line in upstream.content:
                events.put_nowait((time.monotonic() + self.lag.get(plural, 0), line))
            events.put_nowait((0, b""))

        reader = asyncio.create_task(read())
        try:
            while True:
                due, line = await events.get()
                await asyncio.sleep(max(0, due - time.monotonic()))
                if watch["stalled"] or plural in self.mute:
                    await asyncio.Event().wait()
                if not line:
                    return response
                with contextlib.suppress(ConnectionError):
                    await response.write(line)
        finally:
            del self._watches[id(response)]
            reader.cancel()
