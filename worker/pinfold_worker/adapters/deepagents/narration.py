"""Sits around the SDK's model and tool calls: shows them as events, retries, and hides tools that were not granted."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection
from typing import Any
from uuid import uuid4

import anthropic
import httpx2
import openai
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from pinfold_worker import events
from pinfold_worker.adapters import TurnContext, TurnFailed
from pinfold_worker.adapters.deepagents import brokered
from pinfold_worker.outbox import encodable

PROVIDER_PAUSES = (0.25, 1.0)
"""Before each retry of a 429 or a 5xx."""
BROKEN_STREAM_PAUSES = (0.0, 0.1, 0.2, 0.5)
"""Before each retry of a connection that broke, as it does when the engine restarts."""

_Make = Callable[..., events.WorkerEvent]
_KINDS: dict[str, tuple[_Make, _Make, _Make]] = {
    "text": (events.TextStarted, events.TextDelta, events.TextEnded),
    "reasoning": (events.ReasoningStarted, events.ReasoningDelta, events.ReasoningEnded),
}
BROKEN = (httpx2.TransportError, openai.APIConnectionError, anthropic.APIConnectionError, EOFError)


class Narrator(AsyncCallbackHandler):
    """Turns one turn's tokens into events. It is silent for calls that the SDK makes for itself, such as summaries."""

    run_inline = True
    raise_error = True
    ignore_chain = True

    def __init__(self, context: TurnContext) -> None:
        self.context = context
        self.emit = context.emit
        self.brokered: dict[str, dict[str, Any]] = {}
        """The turn's brokered tools, as the model is told of them."""
        self.listening = False
        self._open: dict[str, str] = {}

    async def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        if self.listening and isinstance(chunk, ChatGenerationChunk):
            await self._show("reasoning", _reasoning(chunk.message))
            await self._show("text", chunk.message.text)

    async def _show(self, kind: str, text: str) -> None:
        if not text:
            return
        started, delta, _ = _KINDS[kind]
        if kind == "text" and "reasoning" in self._open:
            await self.emit(events.ReasoningEnded(self._open.pop("reasoning")))
        if kind not in self._open:
            self._open[kind] = uuid4().hex
            await self.emit(started(self._open[kind]))
        await self.emit(delta(self._open[kind], str(text)))

    async def end_reply(self, abandoned: bool) -> None:
        self.listening = False
        while self._open:
            kind, opened = self._open.popitem()
            await self.emit(_KINDS[kind][2](opened, abandoned))


def _reasoning(message: BaseMessage) -> str:
    thoughts = (block.get("thinking", "") for block in message.content if isinstance(block, dict))
    return str(message.additional_kwargs.get("reasoning_content") or "".join(thoughts))


class Narration(AgentMiddleware[Any, Any]):
    def __init__(self, granted: Collection[str], narrator: Callable[[], Narrator]) -> None:
        super().__init__()
        self._granted = granted
        self._narrator = narrator

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        narrator = self._narrator()
        if narrator.context.tools.waiting:
            interrupt("The broker holds a call.")
        granted = [tool for tool in request.tools if getattr(tool, "name", "") in self._granted]
        request = request.override(tools=[*granted, *narrator.brokered.values()])
        breaks, refusals = iter(BROKEN_STREAM_PAUSES), iter(PROVIDER_PAUSES)
        while True:
            narrator.listening = True
            try:
                response = await handler(request)
                ending = response.result[-1].response_metadata
                if not (reason := ending.get("finish_reason") or ending.get("stop_reason")):
                    raise EOFError
            except Exception as error:
                await narrator.end_reply(abandoned=True)
                if isinstance(error, ContextOverflowError):
                    raise  # The SDK summarises the history and asks again.
                status = getattr(error, "status_code", 0)
                pauses = breaks if isinstance(error, BROKEN) else refusals if status == 429 or status >= 500 else None
                if pauses is None or (pause := next(pauses, None)) is None:
                    raise model_failure(error) from error
                await asyncio.sleep(pause)
            else:
                await narrator.end_reply(abandoned=False)
                if reason in ("length", "max_tokens", "model_context_window_exceeded"):
                    # The SDK would close the JSON of a half-written call, and run it.
                    if getattr(response.result[-1], "tool_calls", None):
                        raise TurnFailed("ModelError", "A tool call was cut off at the model's maxOutputTokens")
                    await narrator.emit(events.Warned("reply_cut", "The model's reply reached its limit of tokens"))
                _mend(response.result[-1])
                return response

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        # Not the model's id for the call, which need be neither unique nor short.
        context, call, shown = self._narrator().context, request.tool_call, uuid4().hex
        emit = context.emit
        await emit(events.ToolStarted(shown, call["name"], json.dumps(call["args"], ensure_ascii=False)))
        if context.turn.brokered and call["name"] not in self._granted:
            return await brokered.make(context, shown, call)  # Also one that was not listed: refusals are audited.
        try:
            if call["name"] not in self._granted:
                raise ValueError(f"{call['name']} is not one of this agent's tools")
            result = await handler(request)
        except (OSError, ValueError) as error:
            result = ToolMessage(f"Error: {error}", tool_call_id=call["id"], name=call["name"], status="error")
        if isinstance(result, ToolMessage):
            _mend(result)
            await emit(events.ToolEnded(shown, str(result.text), result.status == "error"))
        else:
            await emit(events.ToolEnded(shown, ""))
        return result


def _mend(message: BaseMessage) -> None:
    """One lone surrogate in the history would fail every later request."""
    for field in ("content", "additional_kwargs", "tool_calls", "invalid_tool_calls"):
        if value := getattr(message, field, None):
            setattr(message, field, json.loads(encodable(json.dumps(value, ensure_ascii=False))))


def model_failure(error: Exception) -> TurnFailed:
    if isinstance(error, BROKEN):
        return TurnFailed("ModelError", "The model's reply broke off")
    if (status := getattr(error, "status_code", 0)) >= 400:
        return TurnFailed("ModelError", f"The model call failed with status {status}")
    return TurnFailed("ModelError", f"The model's reply could not be used: {type(error).__name__}")
