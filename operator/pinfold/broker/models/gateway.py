"""The gateway's routes: fence and journal a call, forward it, and record what it used."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial

import aiohttp
import msgspec
from aiohttp import web
from prometheus_client import Counter

from pinfold.broker.leases import Leases
from pinfold.broker.models import anthropic, openai
from pinfold.broker.models.exchange import Exchange
from pinfold.broker.models.faults import ModelFault
from pinfold.broker.models.wire import Format, Json
from pinfold.broker.refusals import Refusal
from pinfold.runs.references import Access, Wait
from pinfold.store import calls
from pinfold.store.database import Store
from pinfold.store.errors import StoreUnavailable
from pinfold.store.records import Lease, Outcome, Usage

MODEL_CALLS = Counter("pinfold_model_calls", "Calls to the model gateway.", ["result"])

_BROKEN_OFF = Outcome("ModelCallAbandoned", "The worker left a model call unfinished.")
_FORMATS: tuple[Format, ...] = (openai, anthropic)

FindAccess = Callable[[str, str, str], Access | Wait]
"""From a namespace, a provider and a model. It is asked for each call, so a withdrawn right ends at once."""


class Gateway:
    def __init__(self, store: Store, leases: Leases, http: aiohttp.ClientSession, find_access: FindAccess) -> None:
        self._store = store
        self._leases = leases
        self._http = http
        self._find_access = find_access

    def routes(self) -> list[web.RouteDef]:
        return [web.post(one.GATEWAY_PATH, self._leases.gate("model", partial(self._call, one))) for one in _FORMATS]

    async def _call(self, format_: Format, request: web.Request, lease: Lease) -> web.StreamResponse:
        body = msgspec.json.decode(await request.read(), type=Json)
        response = web.StreamResponse()
        try:
            async with self._leases.while_held(lease):
                await self._forward(format_, body, lease, request, response)
        except Refusal as refusal:
            if not response.prepared:
                raise
            await response.write(b"event: error\ndata: " + refusal.body + b"\n\n")
        return response

    async def _forward(
        self, format_: Format, body: Json, lease: Lease, request: web.Request, response: web.StreamResponse
    ) -> None:
        call = await self._store.write(calls.begin_model_call, lease, time.time())
        exchange: Exchange | None = None
        settled = False

        async def settle(error: Outcome | None) -> None:
            nonlocal settled
            if settled:
                return
            settled = True
            MODEL_CALLS.labels(error.reason if error else "Succeeded").inc()
            usage = exchange.usage() if exchange else Usage()
            with suppress(StoreUnavailable):  # The journal keeps the call as begun and never settled.
                await asyncio.shield(
                    self._store.write(calls.settle_model_call, lease, call.id, usage, error, time.time())
                )

        try:
            access = self._find_access(call.namespace, call.provider, call.model)
            if isinstance(access, Wait):
                raise ModelFault(403, access.reason, access.message)
            exchange = Exchange(format_, access, body)
            response.content_type = "text/event-stream" if exchange.streamed else "application/json"
            async with aclosing(exchange.frames(self._http)) as frames:
                async for frame in frames:
                    if exchange.meter.ended:
                        await settle(None)  # First, or the worker could commit before its usage is in.
                    await response.prepare(request)
                    await response.write(frame)
            await settle(None)
        except ModelFault as fault:
            if not settled:
                await settle(fault.outcome)
                raise
        except ConnectionError:
            pass  # The worker has gone.
        finally:
            await settle(_BROKEN_OFF)
