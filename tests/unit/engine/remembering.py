"""A worker that calls the memory tools with whatever it likes."""

import json

from pinfold.broker.leases import Leases
from pinfold.broker.tools.invoker import Invoker
from pinfold.broker.tools.memory import memory
from pinfold.broker.tools.people import forms
from pinfold.broker.tools.subagents import subagents
from pinfold.runs.presence import Presence
from pinfold.store import interrupts
from pinfold.store.memory.scopes import Scope
from pinfold.store.records import Verdict


def scope_of(rig, kind="subject", subject="alice", agent="helper"):
    return Scope.of(kind, "team", rig.watched.namespace_uid("team"), agent, subject)


class Worker:
    def __init__(self, rig, chat, lease):
        self.rig, self.chat, self.lease = rig, chat, lease
        self._leases = Leases(rig.store, rig.digests)
        self._invoker = Invoker(rig.store, self._leases, rig.watched, Presence(rig.store), [memory, forms, subagents])

    @classmethod
    async def of(cls, rig, subject="alice", conversation=None, **spec):
        chat = rig.chat(conversation)
        return cls(rig, chat, await chat.begin(subject=subject, **spec))

    async def call(self, tool, id_=None, /, **arguments):
        """The tool's JSON, the word for why not, or None if the call is held."""
        reply = await self._invoker.call(await self._leases.caller(self.lease), tool, arguments, id_)
        return reply and (json.loads(reply.content[0]["text"]) if reply.result == "Succeeded" else reply.result)

    async def put(self, key, content, **more):
        return await self.call("memory_put", key=key, content=content, **more)

    async def read(self, key, **more):
        found = await self.call("memory_get", key=key, **more)
        return found if isinstance(found, str) else found["record"]["content"]

    async def find(self, query, **more):
        found = await self.call("memory_search", query=query, **more)
        return found if isinstance(found, str) else [record["key"] for record in found["records"]]

    async def wait(self):
        """Commit as waiting. Returns the interrupts' ids."""
        await self.chat.commit(self.lease, waiting=True)
        await self.chat.advance()
        return [pending.call.interrupt for pending in self.chat.state.interrupts[self.lease.run]]

    async def decide(self, interrupt, verdict, values=None, by="carol"):
        name = (await self.chat.run(self.lease.run)).name
        await self.rig.store.write(
            interrupts.decide, "team", name, interrupt, Verdict(verdict, by, values), self.rig.now
        )

    async def resume(self):
        self.lease = await self.chat.lease()
