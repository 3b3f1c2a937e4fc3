"""Authentication: from a nonce to the user who made its AccessTicket."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from cachetools import LRUCache
from pydantic import SecretStr

from pinfold.api.ticket import AccessTicket, TicketSpec
from pinfold.api.wire import TICKET_HEADER, TICKET_SECONDS, ticket_name
from pinfold.kube.client import Kube
from pinfold.kube.resources import Key
from pinfold.server.admission import TICKETS, Admission
from pinfold.server.refusals import Refusal

MAX_PER_USER = 500
_CACHE_BYTES = 8 * 2**20


class Caller(NamedTuple):
    ticket: str
    identity: TicketSpec
    issued_at: float
    token: SecretStr | None = None
    """The bearer token of a caller who has no ticket. An open stream has it reviewed again."""

    @property
    def user(self) -> str:
        return self.identity.user


class Issued(NamedTuple):
    at: float
    name: str
    user: str


def surplus(tickets: Iterable[Issued], now: float) -> list[str]:
    """Those that have expired, and each user's oldest beyond the limit."""
    kept: defaultdict[str, int] = defaultdict(int)
    names = []
    for ticket in sorted(tickets, reverse=True):
        kept[ticket.user] += 1
        if now - ticket.at >= TICKET_SECONDS or kept[ticket.user] > MAX_PER_USER:
            names.append(ticket.name)
    return names


def _caller(ticket: AccessTicket) -> Caller:
    assert ticket.metadata.creation_timestamp
    return Caller(ticket.metadata.name, ticket.spec, ticket.metadata.creation_timestamp.timestamp())


class Tickets:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._admission = Admission(kube)
        self._seen: LRUCache[str, Caller] = LRUCache(_CACHE_BYTES, lambda caller: 1024 + len(repr(caller)))

    async def authenticate(self, nonce: str | None) -> Caller:
        if nonce is None or not re.fullmatch(r"[-\w]{32,128}", nonce, re.ASCII):
            raise Refusal(
                "Unauthenticated",
                f"{TICKET_HEADER} must hold the nonce of an AccessTicket, or Authorization a bearer token, "
                "which the API server's proxy does not pass on",
            )
        name = ticket_name(nonce)
        caller = self._seen.get(name)
        if caller is None:
            found = await self._kube.get(TICKETS, Key("", name))
            if found is None:
                raise Refusal("Unauthenticated", "no AccessTicket matches the nonce")
            caller = _caller(AccessTicket.model_validate(found))
        if name not in self._seen or self._admission.guarded_since is None:
            await self._admission.probe()
            self._seen[name] = caller
        self.require_valid(caller)
        return caller

    def require_valid(self, caller: Caller) -> None:
        since = self._admission.guarded_since
        if since is None:
            raise Refusal(
                "TicketsUnguarded",
                "the cluster admits forged AccessTickets, so the engine trusts none: "
                "an administrator must restore the chart's ValidatingAdmissionPolicy and its binding",
            )
        if caller.issued_at < since or self._admission.now() - caller.issued_at >= TICKET_SECONDS:
            raise Refusal("Unauthenticated", "the AccessTicket has expired")

    async def sweep(self) -> None:
        await self._admission.probe()
        callers = (_caller(AccessTicket.model_validate(raw)) async for raw in self._kube.items(TICKETS))
        issued = [Issued(caller.issued_at, caller.ticket, caller.user) async for caller in callers]
        names = iter(surplus(issued, self._admission.now()))

        async def delete() -> None:
            for name in names:
                await self._kube.delete(TICKETS, Key("", name))

        await asyncio.gather(*(delete() for _ in range(8)))
