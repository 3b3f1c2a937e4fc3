"""What surrounds the chat API in these tests: a place for the objects that it writes, and a worker for each run.

The API, the store, the broker's invoker and the engine's decisions are real. Schemas, admission, RBAC and TokenReview
are the API server's, and are tested on the cluster.
"""

import asyncio
import copy
import itertools
import json
import secrets

import httpx

from pinfold.kube.errors import Conflict, NotFound
from pinfold.kube.resources import Key
from pinfold.store import events as log
from pinfold.store import runs, turns
from pinfold.store.bus import events_topic
from pinfold_worker import events
from pinfold_worker.protocol import EventBatch
from tests.unit.engine.remembering import Worker

FORM = {
    "message": "Where to?",
    "fields": [
        {"name": "depot", "type": "string", "options": ["north", "south"]},
        {"name": "count", "type": "integer"},
        {"name": "note", "type": "string", "optional": True},
    ],
}
HELD = {
    "save": ("memory_put", {"key": "k", "content": "tea"}),
    "form": ("ask_user", FORM),
    "delegate": ("delegate_child", {"task": "save"}),
}


class Written:
    """The engine's AgentRuns and Decisions. A name can be taken only once."""

    def __init__(self):
        self.of = {"agentruns": {}, "decisions": {}}
        self._versions = itertools.count(10**6)

    async def create(self, resource, body):
        await asyncio.sleep(0)
        metadata = body["metadata"]
        key = Key(metadata["namespace"], metadata.get("name") or metadata["generateName"] + secrets.token_hex(3))
        if key in self.of[resource.plural]:
            raise Conflict(409, "AlreadyExists", key.name)
        made = {"name": key.name, "uid": secrets.token_hex(8), "generation": 1, "creationTimestamp": 0}
        return self._keep(resource, key, body | {"metadata": metadata | made})

    async def get(self, resource, key):
        return self.of[resource.plural].get(key)

    async def patch(self, resource, key, patch):
        if (old := await self.get(resource, key)) is None:
            raise NotFound(404, "NotFound", key.name)
        return self._keep(resource, key, old | {"spec": old["spec"] | patch["spec"]})

    async def delete(self, resource, key, uid):
        del self.of[resource.plural][key]

    def _keep(self, resource, key, raw):
        raw = self.of[resource.plural][key] = copy.deepcopy(raw)
        raw["metadata"]["resourceVersion"] = str(next(self._versions))
        return raw

    def specs(self, plural):
        return [raw["spec"] for raw in self.of[plural].values()]


class Player:
    """Plays a run. The words save, form and delegate are calls that are held, and hang never ends. The rest is said."""

    def __init__(self, rig, request):
        self.rig, self.request, self.uid, self.sent = rig, request, request.metadata.uid, 0
        self.chat = chat = rig.chat(request.spec.conversation)
        chat.requests, chat.owner = {self.uid: request}, rig.watched.owner(request)
        chat.id = rig.digests.conversation(chat.owner, self.uid)

    async def send(self, *batch):
        await self.rig.store.write(turns.record, self.worker.lease, EventBatch(self.sent, list(batch)))
        self.sent += len(batch)

    async def play(self):
        self.worker = Worker(self.rig, self.chat, await self.chat.lease())
        words = self.request.spec.input.split(" ")
        if held := {f"call-{place}": HELD[word] for place, word in enumerate(words) if word in HELD}:
            await self._hold(held)
        said = [word for word in words if word not in HELD] or ["done"]
        await self.send(events.TextStarted("t"), *(events.TextDelta("t", word) for word in said))
        if "hang" in words:
            await asyncio.Future()
        await self.send(events.TextEnded("t"))
        await self.chat.commit(self.worker.lease, output="".join(said), batch=EventBatch(self.sent, []))

    async def _hold(self, held):
        for id_, (tool, arguments) in held.items():
            await self.send(events.ToolStarted(id_, tool, json.dumps(arguments)))
            assert await self.worker.call(tool, id_, **arguments) is None
        with self.rig.store.bus.signal(events_topic(self.uid)) as changed:
            await self.chat.commit(self.worker.lease, batch=EventBatch(self.sent, []), waiting=True)
            await self.chat.advance()
            for call in self.chat.state.delegations:
                spec = {"agent": "child", "input": "save", "subject": "alice", "parent": self.request.metadata.name}
                self.rig.put(self.rig.watched.runs, call.child_name, spec=spec)
            while (await self.rig.store.read(runs.get, self.uid)).open_calls:
                await changed.wait()
                changed.clear()
        await self.worker.resume()
        self.sent = 0
        await self.send(*(events.ToolEnded(id_, "result") for id_ in held))


class Stage:
    def __init__(self, engine):
        self.engine, self.rig, self.tasks, self._players = engine, engine.rig, [], {}
        self.written = engine.backend.kube = Written()
        self.playing = True
        self.http = httpx.AsyncClient(base_url=f"{engine.url}/api/v1/namespaces/team", verify=False, trust_env=False)
        self.rig.agent(memory={"subject": "WriteWithApproval"}, forms=True, subagents=[{"agent": "child"}])
        self.rig.agent("child", memory={"subject": "WriteWithApproval"})
        self.rig.watched.runs.on_change(self._on_run)

    def _on_run(self, key, old, new):
        if old is None and self.playing:
            player = Player(self.rig, new)
            self._players[key] = player, asyncio.create_task(player.play())
            self.tasks.append(self._players[key][1])
        elif new and new.spec.cancel and key in self._players:
            player, task = self._players.pop(key)
            task.cancel()
            player.chat.requests = {player.uid: new}
            self.tasks.append(asyncio.create_task(player.chat.advance()))

    async def close(self):
        await self.http.aclose()
        for task in self.tasks:
            task.cancel()
        ends = await asyncio.gather(*self.tasks, return_exceptions=True)
        assert not [end for end in ends if isinstance(end, Exception)]

    async def post(self, path, body=None, status=200, **options):
        response = await self.http.post(path, json=body, **options)
        assert response.status_code == status, response.text
        return response.json() if "json" in response.headers["content-type"] else frames(response.text)

    async def invoke(self, text, **fields):
        return await self.post("/agents/helper/invoke", {"input": text} | fields)

    async def logged(self, script):
        """The name of a run with just these events."""
        self.playing = False
        chat = self.rig.chat("thread")
        uid = chat.ask("golden")
        await chat.advance()
        await self.rig.store.write(lambda db: log.append(db, runs.get(db, uid), script))
        return uid


def frames(text):
    """Each frame's fields, with its data parsed. It splits lines as carelessly as any client does."""
    found = [dict(line.split(": ", 1) for line in frame.splitlines() if line != ":") for frame in text.split("\n\n")]
    return [fields | {"data": json.loads(fields["data"])} for fields in found if fields]
