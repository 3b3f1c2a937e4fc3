"""One streamed reply in Anthropic's format, gathered so that it can be passed on whole."""

import json
from typing import Any

from pinfold_worker.adapters.replies import AT_LIMIT, REFUSED, Replies, check_arguments, mended

Json = dict[str, Any]

_PIECES = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
_NO_USAGE = {"input_tokens": 0, "output_tokens": 0}


class Reply:
    def __init__(self, replies: Replies, shown: bool) -> None:
        self._replies = replies
        self._shown = shown
        self._events: list[Json] = []
        self._pieces: dict[tuple[int, str], tuple[Json, list[str]]] = {}
        self._reason: str | None = None

    async def add(self, event: Json) -> None:
        delta = event.get("delta", {})
        if field := _PIECES.get(delta.get("type")):
            if self._shown and field != "partial_json":
                await self._replies.show("text" if field == "text" else "reasoning", delta[field])
            first, pieces = self._pieces.setdefault((event["index"], field), (delta, []))
            pieces.append(delta[field])
            if first is not delta:
                return
        elif event.get("type", "error") == "error":
            raise ValueError("the stream reported an error")
        elif event["type"] == "message_start":
            event["message"].setdefault("usage", _NO_USAGE)
        elif event["type"] == "message_delta":
            event.setdefault("usage", _NO_USAGE)
            self._reason = delta.get("stop_reason")
            # The CLI would answer these by writing to the model in the user's name, or by asking another model.
            if self._reason in (*AT_LIMIT, *REFUSED):
                delta["stop_reason"] = "end_turn"
        self._events.append(event)

    async def finish(self) -> bytes:
        """The reply as an event stream, with one delta for each block."""
        if not self._events or self._events[-1]["type"] != "message_stop":
            raise EOFError
        for (_, field), (delta, pieces) in self._pieces.items():
            delta[field] = "".join(pieces)
        if self._shown:
            calls = any(event.get("content_block", {}).get("type") == "tool_use" for event in self._events)
            await self._replies.finish(self._reason, calls)
        check_arguments(delta[field] for (_, field), (delta, _) in self._pieces.items() if field == "partial_json")
        return "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in mended(self._events)).encode()

    @property
    def text(self) -> str:
        return "".join("".join(pieces) for (_, field), (_, pieces) in self._pieces.items() if field == "text")
