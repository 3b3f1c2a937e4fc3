"""One turn's tool calls, built-in and brokered, for an SDK that lets its adapter make them.

A held call gets a stand-in result, and the turn stops before the model would read it. On resuming, the real result
takes the stand-in's place. So the saved history is always whole, also for a turn that follows a cancelled wait.
"""

import asyncio
import json
from typing import Any, NamedTuple
from uuid import uuid4

from pinfold_worker.adapters import TurnContext, builtin
from pinfold_worker.adapters.history import History
from pinfold_worker.events import ToolEnded, ToolStarted
from pinfold_worker.outbox import encodable
from pinfold_worker.tools import BrokeredTool

STAND_IN = "This call waited for a person or a subagent, and the turn was ended before its result came."


class Result(NamedTuple):
    text: str
    failed: bool


class Calls:
    def __init__(self, context: TurnContext, history: History) -> None:
        self._context = context
        self._builtin = {tool.name: tool for tool in builtin.granted(context)}
        self._resumable, history.held = history.held, {}
        self._held = history.held

    async def offered(self) -> list[BrokeredTool]:
        brokered = [tool for tool in await self._context.tools.list() if tool.name not in self._builtin]
        return [*self._builtin.values(), *(one._replace(schema={"properties": {}} | one.schema) for one in brokered)]

    async def make(self, name: str, arguments: dict[str, Any]) -> Result:
        shown = await self._start(name, arguments)
        if name in self._builtin:
            return await self._end(shown, *await builtin.run(self._context, name, arguments))
        if self._context.turn.brokered:
            return await self._brokered(shown, name, arguments)  # Also one that was not listed: refusals are audited.
        return await self._end(shown, f"Error: {name} is not one of this agent's tools", True)

    async def show_refused(self, name: str, arguments: dict[str, Any], text: str) -> None:
        """For a call that the SDK answered by itself."""
        await self._end(await self._start(name, arguments), text, True)

    async def resume(self) -> dict[str, Result]:
        """Repeat the calls that were held. Each result is under the text of the stand-in that it replaces."""
        held = [shown for shown in self._resumable if shown in self._context.turn.open_tools]
        results = await asyncio.gather(*(self._brokered(shown, *self._resumable[shown]) for shown in held))
        return dict(zip(map(_stand_in, held), results, strict=True))

    async def _brokered(self, shown: str, name: str, arguments: dict[str, Any]) -> Result:
        if result := await self._context.tools.call(shown, name, arguments):
            return await self._end(shown, result.text, result.error is not None)
        self._held[shown] = name, arguments
        return Result(_stand_in(shown), True)

    async def _start(self, name: str, arguments: dict[str, Any]) -> str:
        # Not the model's id for the call, which need be neither unique nor short.
        shown = uuid4().hex
        await self._context.emit(ToolStarted(shown, name, json.dumps(arguments, ensure_ascii=False)))
        return shown

    async def _end(self, shown: str, text: str, failed: bool) -> Result:
        await self._context.emit(ToolEnded(shown, text, failed))
        return Result(encodable(text), failed)


def _stand_in(shown: str) -> str:
    return f"{STAND_IN} (Call {shown})"
