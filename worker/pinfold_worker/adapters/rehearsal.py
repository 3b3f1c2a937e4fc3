"""Warms an adapter with throwaway turns against canned replies on loopback, since SDKs import much on first use."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import aiohttp
from aiohttp import web

from pinfold_worker.adapters import Adapter, TurnContext
from pinfold_worker.broker import Broker, Lease
from pinfold_worker.events import WorkerEvent
from pinfold_worker.protocol import ANTHROPIC_PATH, ModelChoice, Turn

_COMMAND = json.dumps({"command": ":"})


async def rehearse(
    adapter: Adapter, formats: Sequence[Literal["Anthropic", "OpenAI"]] = ("Anthropic", "OpenAI")
) -> None:
    """Take a turn with a shell call in each model format, and leave the adapter empty."""
    server = web.ServerRunner(web.Server(_answer, access_log=None), shutdown_timeout=0.1)
    await server.setup()
    try:
        await web.TCPSite(server, "127.0.0.1", 0).start()
        async with aiohttp.ClientSession() as session:
            lease = Lease(Broker(session, f"http://127.0.0.1:{server.addresses[0][1]}"), "rehearsal")
            for model in (ModelChoice(name, "rehearsal", 16) for name in formats):
                turn = Turn("rehearsal", "Hello", "Rehearse.", "", {}, model, ["shell", "files"], keep=True)
                with TemporaryDirectory() as workspace:
                    await adapter.run(TurnContext(turn, Path(workspace), lease, _ignore))
                saved = {name: value for name, value in adapter.save().items() if value is not None}
                adapter.restore(adapter.state_formats[0], saved)
                adapter.restore(adapter.state_formats[0], {})
    finally:
        await server.cleanup()


async def _ignore(event: WorkerEvent) -> None:
    pass


async def _answer(request: web.BaseRequest) -> web.Response:
    calling = all(message["role"] != "assistant" for message in (await request.json())["messages"])
    if request.path.startswith(ANTHROPIC_PATH):
        frames = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in _anthropic(calling)]
    else:
        frames = [f"data: {json.dumps(_openai(calling))}", "data: [DONE]"]
    return web.Response(text="\n\n".join([*frames, ""]), content_type="text/event-stream")


def _openai(calling: bool) -> dict[str, Any]:
    call = {"index": 0, "id": "1", "type": "function", "function": {"name": "shell", "arguments": _COMMAND}}
    delta = {"role": "assistant", "content": "Hello", "tool_calls": [call] * calling}
    return {
        "id": f"reply-{calling}",
        "object": "chat.completion.chunk",
        "choices": [{"index": 0, "delta": delta, "finish_reason": "tool_calls" if calling else "stop"}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


def _anthropic(calling: bool) -> list[dict[str, Any]]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"reply-{calling}", "type": "message", "role": "assistant", "model": "rehearsal", "content": []}
    block: dict[str, Any] = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Hello"}
    if calling:
        block = {"type": "tool_use", "id": "1", "name": "shell", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": _COMMAND}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calling else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
