"""People's access to memory. RBAC knows it as `memories`; changing a shared scope takes its subresource."""

import time
from collections.abc import Awaitable
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from pinfold.api.memories import Put, ScopeKind, Search
from pinfold.api.wire import NAME_PATTERN
from pinfold.kube.resources import Key
from pinfold.server import bodies
from pinfold.server.access import Action, acting_as
from pinfold.server.backend import Authenticated, PathName, Served, as_json
from pinfold.server.refusals import Refusal
from pinfold.store.memory import people, records
from pinfold.store.memory.scopes import Scope

router = APIRouter(prefix="/api/v1/namespaces/{namespace}")

AgentName = Annotated[str | None, Query(pattern=NAME_PATTERN)]
OneLine = Annotated[str | None, Query(max_length=1024, pattern=r"^[^\x00-\x1f\x7f]*$")]


class _Authorised:
    """A dependency: the scope that the query names, if the caller may use this verb on it."""

    def __init__(self, verb: str) -> None:
        self._verb = verb

    async def __call__(
        self,
        backend: Served,
        caller: Authenticated,
        namespace: PathName,
        scope: ScopeKind = "subject",
        agent: AgentName = None,
        subject: OneLine = None,
    ) -> Scope:
        if (agent is None) != (scope == "organisation"):
            raise Refusal("Invalid", f"{scope} memory {'takes no' if agent else 'needs an'} agent")
        if subject is not None and scope != "subject":
            raise Refusal("Invalid", f"{scope} memory takes no subject")
        resource = "memories" if scope == "subject" or self._verb == "get" else f"memories/{scope}"
        await backend.access.require(caller, Action(self._verb, resource, namespace))
        subject = caller.user if subject is None else subject
        await backend.access.require_subject(caller, namespace, subject)
        return Scope.of(scope, namespace, await backend.namespace_uid(namespace), agent or "", subject)


Readable = Annotated[Scope, Depends(_Authorised("get"))]


async def _answer(work: Awaitable[object]) -> Response:
    try:
        return as_json(await work)
    except records.MemoryRefused as refusal:
        raise Refusal(refusal.reason, str(refusal)) from None


@router.get("/memories")
async def list_memories(
    backend: Served,
    caller: Authenticated,
    namespace: PathName,
    agent: AgentName = None,
    subject: OneLine = None,
    everyone: bool = False,
    after: Annotated[str, Query(pattern=r"^[0-9]{1,18}-[0-9]{1,18}$")] = "0-0",
) -> Response:
    await backend.access.require(caller, Action("list", "memories", namespace))
    await backend.access.require_subject(caller, namespace, subject or "")
    if everyone:
        await backend.access.require(caller, acting_as(namespace))
    subjects = [subject] if subject is not None else None if everyone else ["", caller.user]
    uid, (scope, record) = await backend.namespace_uid(namespace), map(int, after.split("-"))
    page, last = await backend.store.read(records.page, namespace, uid, subjects, agent, (scope, record))
    return as_json({"items": page, "next": f"{last[0]}-{last[1]}" if last else None})


@router.get("/memory")
async def get_memory(backend: Served, scope: Readable, key: str) -> Response:
    return await _answer(backend.store.read(records.get, scope, key))


@router.post("/memory/search")
async def search_memory(request: Request, backend: Served, scope: Readable) -> Response:
    """The words go in the body, since the API server logs URLs."""
    asked = await bodies.read(request, Search)
    return await _answer(backend.store.read(records.search, [scope], asked.query, asked.limit))


@router.post("/memory")
async def put_memory(
    request: Request, backend: Served, caller: Authenticated, scope: Annotated[Scope, Depends(_Authorised("create"))]
) -> Response:
    change, agents, key = await bodies.read(request, Put), backend.watched.agents, Key(scope.namespace, scope.agent)
    # Or every made-up name would be a new scope, with limits of its own.
    if scope.agent and not (agents.get(key) or await agents.refresh(backend.kube, key)):
        raise Refusal("NotFound", f"there is no agent {scope.agent} in namespace {scope.namespace}")
    return await _answer(backend.store.write(people.put, scope, change, caller.user, time.time()))


@router.delete("/memory")
async def delete_memory(
    backend: Served,
    caller: Authenticated,
    scope: Annotated[Scope, Depends(_Authorised("delete"))],
    key: str,
    revision: int | None = None,
) -> Response:
    return await _answer(backend.store.write(people.remove, scope, key, revision, caller.user, time.time()))
