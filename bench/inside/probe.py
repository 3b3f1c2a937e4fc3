"""Times single HTTP calls: as a harness, through the broker, and as a program in a bare pod, straight to the server."""

import asyncio
import json
import sys
import time
import uuid
from collections.abc import Mapping
from typing import Any

import aiohttp

from pinfold_worker.adapters import TurnContext
from pinfold_worker.events import TextDelta, TextStarted
from pinfold_worker.protocol import MCP_PATH, MCP_VERSION, META_CALL_ID

Json = dict[str, Any]

_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": MCP_VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
}


async def _model(http: aiohttp.ClientSession, url: str, prompt: str) -> float:
    body = {"model": "scripted", "stream": True, "messages": [{"role": "user", "content": prompt}]}
    async with http.post(f"{url}/chat/completions", json=body) as response:
        await response.content.readany()
        first_byte = time.perf_counter()
        await response.read()
    return first_byte


async def _tool(http: aiohttp.ClientSession, url: str, call: Json) -> float:
    headers = {"MCP-Protocol-Version": MCP_VERSION, "Mcp-Method": "tools/call", "Mcp-Name": call["name"]}
    params = call | {"_meta": _ENVELOPE | {META_CALL_ID: uuid.uuid4().hex}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    async with http.post(url, json=body, headers=headers) as response:
        if (await response.json())["result"].get("isError"):
            raise ValueError("the tool failed")
    return time.perf_counter()


async def measure(model_url: str, tool_url: str, token: str, calls: list[str | Json]) -> list[float | str]:
    """A string is a prompt, and the rest are tool calls. Gives milliseconds for each, or why it failed."""
    outcomes: list[float | str] = []
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as http:
        for call in calls:
            await asyncio.sleep(0.005)
            began = time.perf_counter()
            try:
                ended = await (_model(http, model_url, call) if isinstance(call, str) else _tool(http, tool_url, call))
                outcomes.append((ended - began) * 1000)
            except (aiohttp.ClientError, ValueError, KeyError) as error:
                outcomes.append(f"{type(error).__name__}: {error}")
    return outcomes


class Probe:
    """Its input is a list of calls. Given `null`, it says one word and never ends."""

    state_formats = ("probe/1",)

    async def warm(self) -> None:
        pass

    def restore(self, state_format: str, state: Mapping[str, bytes]) -> None:
        pass

    def save(self) -> Mapping[str, bytes | None]:
        return {}

    async def run(self, context: TurnContext) -> str:
        if (calls := json.loads(context.turn.input)) is None:
            await context.emit(TextStarted("word"))
            await context.emit(TextDelta("word", "waiting"))
            await asyncio.Future()
        lease = context.lease
        return json.dumps(await measure(context.model_url, lease.broker.url + MCP_PATH, lease.token, calls))


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure(sys.argv[1], sys.argv[2], sys.argv[3], json.loads(sys.argv[4])))))
