"""Brokered tools in the SDK. They are no part of its graph, so a changed list rebuilds nothing.

A held call gets a stand-in result, and the graph is interrupted before the model would read it. On resuming, the real
result takes the stand-in's place. So the saved history is always whole: if the run is cancelled while it waits, the
next turn starts as any other, and still has the results of the calls that were not held.
"""

import asyncio
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import AnyMessage, ToolCall, ToolMessage

from pinfold_worker.adapters import TurnContext
from pinfold_worker.adapters.calls import STAND_IN
from pinfold_worker.events import ToolEnded
from pinfold_worker.tools import BrokeredTool


def declared(tool: BrokeredTool) -> dict[str, Any]:
    """The form that both vendors' clients take."""
    parameters: dict[str, Any] = {"properties": {}} | tool.schema
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": parameters},
    }


async def make(context: TurnContext, shown: str, call: ToolCall) -> ToolMessage:
    """`shown` is the id of the call's events, and of its message too, so that a result replaces its stand-in."""
    result = await context.tools.call(shown, call["name"], call["args"])
    named: dict[str, Any] = {"id": shown, "tool_call_id": call["id"], "name": call["name"]}
    if result is None:
        return ToolMessage(STAND_IN, status="error", artifact=call, **named)
    await context.emit(ToolEnded(shown, result.text, result.error is not None))
    return ToolMessage(result.text, status="error" if result.error else "success", **named)


async def resume(context: TurnContext, history: Iterable[AnyMessage]) -> list[ToolMessage]:
    held = [one for one in history if isinstance(one, ToolMessage) and one.id in context.turn.open_tools]
    return await asyncio.gather(*(make(context, str(one.id), one.artifact) for one in held))
