"""A worker without a pod. It speaks the real protocol to the installed engine, from an address of its own."""

import asyncio
import json
import secrets

import aiohttp
from msgspec import msgpack

from pinfold_worker import protocol
from pinfold_worker.events import TextDelta, TextEnded, TextStarted


class Podless:
    """A turn's input is its label. Its output tells all that the worker saw of state, memory and the model."""

    def __init__(self, broker, address, starting_gun):
        self.key = secrets.token_hex(32)
        self.connected = asyncio.Event()
        self._broker, self._address, self._starting_gun = broker, address, starting_gun
        self._token = None

    async def serve(self):
        """Until cancelled."""
        connector = aiohttp.TCPConnector(local_addr=(self._address, 0), force_close=True)
        async with (
            aiohttp.ClientSession(self._broker, connector=connector, raise_for_status=True) as self._http,
            self._http.ws_connect(protocol.CHANNEL_PATH, headers={"Authorization": f"Bearer {self.key}"}) as channel,
            asyncio.TaskGroup() as tasks,
        ):
            self.connected.set()
            tasks.create_task(self._beat(channel))
            begun = set()
            async for frame in channel:
                command = msgpack.decode(frame.data, type=protocol.Command)
                if turn := getattr(command, "turn", None):
                    self._token = command.token
                    if turn.run not in begun:
                        begun.add(turn.run)
                        tasks.create_task(self._play(turn))
            raise ConnectionResetError("the engine closed the channel")

    async def _beat(self, channel):
        while True:
            await channel.send_bytes(msgpack.encode(protocol.Heartbeat()))
            await asyncio.sleep(protocol.HEARTBEAT_SECONDS)

    async def _post(self, path, **body):
        async with self._http.post(path, headers={"Authorization": f"Bearer {self._token}"}, **body) as reply:
            return await reply.read()

    async def _tool(self, name, **arguments):
        """The tool's JSON, or None for a Conflict."""
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        result = json.loads(await self._post(protocol.MCP_PATH, json=request))["result"]
        if result.get("isError"):
            assert result["_meta"][protocol.META_ERROR]["class"] == "Conflict", result
            return None
        return json.loads(result["content"][0]["text"])

    async def _sign(self, label):
        """Add the label to the subject's roll, which its other conversations are changing too. Counts the conflicts."""
        conflicts, roll = 0, {"content": "", "revision": 0}
        while not await self._tool(
            "memory_put", key="roll", content=f"{roll['content']} {label}", revision=roll["revision"]
        ):
            conflicts, roll = conflicts + 1, (await self._tool("memory_get", key="roll"))["record"]
        return conflicts

    async def _play(self, turn):
        label, seen = turn.input, {}
        if turn.head == 0:
            await self._starting_gun.wait()
            seen["conflicts"] = await self._sign(label)
        seen["found"] = [one["content"] for one in (await self._tool("memory_search", query="roll"))["records"]]
        head = msgpack.decode(await self._post(protocol.HEAD_PATH, data=msgpack.encode(None)), type=protocol.Page)
        seen["state"] = [entry.data.decode() for entry in head.entries]
        ask = {"model": "scripted", "max_tokens": 9, "messages": [{"role": "user", "content": f"/say {label}"}]}
        answer = json.loads(await self._post(f"{protocol.OPENAI_PATH}/chat/completions", json=ask))
        seen["said"] = answer["choices"][0]["message"]["content"]
        events = protocol.EventBatch(0, [TextStarted("t"), TextDelta("t", seen["said"]), TextEnded("t")])
        changes = protocol.Changes([protocol.Entry("state", b"turn/%d" % turn.head, 0, label.encode())])
        commit = protocol.Commit(events, json.dumps(seen), "podless/1", changes)
        await self._post(protocol.COMMIT_PATH, data=msgpack.encode(commit))
