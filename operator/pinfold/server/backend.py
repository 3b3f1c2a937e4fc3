"""What the routes work with."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, Path
from fastapi.requests import HTTPConnection
from fastapi.responses import Response
from msgspec import json

from pinfold.api.wire import NAME_PATTERN, TICKET_HEADER
from pinfold.broker.calls import Lines
from pinfold.kube.client import Kube
from pinfold.kube.resources import Key
from pinfold.runs.watched import Watched
from pinfold.server.access import Access
from pinfold.server.refusals import Refusal
from pinfold.server.tickets import Caller, Tickets
from pinfold.store.database import Store
from pinfold.store.identity import Digests
from pinfold.store.snapshots import Quota


@dataclass
class Backend:
    kube: Kube
    store: Store
    digests: Digests
    watched: Watched
    lines: Lines
    retention: float
    snapshot_quota: Quota
    tickets: Tickets = field(init=False)
    access: Access = field(init=False)

    def __post_init__(self) -> None:
        self.tickets, self.access = Tickets(self.kube), Access(self.kube)

    async def namespace_uid(self, namespace: str) -> str:
        """Read live: in a lagging cache, a re-created namespace would inherit the old one's data."""
        found = await self.watched.namespaces.refresh(self.kube, Key("", namespace))
        uid = found and self.watched.namespace_uid(namespace)
        if not uid:
            raise Refusal("NotFound", f"there is no namespace {namespace}")
        return uid


async def _backend(connection: HTTPConnection) -> Backend:
    backend: Backend = connection.app.state.backend
    return backend


async def _caller(connection: HTTPConnection) -> Caller:
    return await (await _backend(connection)).tickets.authenticate(connection.headers.get(TICKET_HEADER))


def as_json(body: Any) -> Response:
    return Response(json.encode(body), media_type="application/json")


Served = Annotated[Backend, Depends(_backend)]
Authenticated = Annotated[Caller, Depends(_caller)]
PathName = Annotated[str, Path(pattern=NAME_PATTERN)]
