"""Keeps one CLI running for the conversation, and gives it each turn."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from claude_agent_sdk import ClaudeSDKClient, HookMatcher, ResultMessage, SessionStore, SystemMessage
from mcp.server import Server
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult, TextContent, Tool, ToolAnnotations

from pinfold_worker.adapters import TurnContext, TurnFailed, builtin
from pinfold_worker.adapters.calls import Calls
from pinfold_worker.adapters.claude_agent_sdk.options import SERVER, options
from pinfold_worker.adapters.claude_agent_sdk.relay import RESUME_PROMPT, Relay
from pinfold_worker.adapters.claude_agent_sdk.transcript import SESSION, Transcript
from pinfold_worker.adapters.history import History
from pinfold_worker.adapters.rehearsal import rehearse
from pinfold_worker.adapters.replies import SUMMARISED, mended
from pinfold_worker.inputs import Attachment
from pinfold_worker.protocol import MAX_BODY_BYTES
from pinfold_worker.tools import BrokeredTool


class ClaudeAgent:
    state_formats = ("claude_agent_sdk/1",)

    _context: TurnContext
    _calls: Calls
    _client: ClaudeSDKClient
    _failure: asyncio.Future[Any]

    def __init__(self) -> None:
        self._history = History({})
        self._relay = Relay(lambda: self._context, self._fail)
        self._running = AsyncExitStack()
        self._recipe: object = None
        """What the running CLI was started with."""
        self._made: set[str] = set()

    async def warm(self) -> None:
        await rehearse(self, ["Anthropic"])
        await self._stop()

    def restore(self, state_format: str, state: Mapping[str, bytes]) -> None:
        self._history, self._recipe = History(state), None

    def save(self) -> Mapping[str, bytes | None]:
        return self._history.save()

    async def run(self, context: TurnContext) -> str:
        turn = context.turn
        context.refuse_options()
        if turn.model.format != "Anthropic":
            raise TurnFailed("HarnessError", "claude_agent_sdk needs a ModelProvider in the Anthropic format")
        self._context, self._calls = context, Calls(context, self._history)
        self._failure = asyncio.get_running_loop().create_future()
        tools = await self._calls.offered()
        if turn.resume:
            Transcript(self._history).settle(await self._calls.resume())
            if context.tools.waiting:
                return ""
        recipe = turn.model, builtin.instructions(context), tools, context.workspace
        if self._recipe != recipe:
            await self._start(tools)
        self._recipe = None
        answering = asyncio.create_task(self._answer())
        try:
            await asyncio.wait([answering, self._failure], return_when=asyncio.FIRST_COMPLETED)
            (self._failure if self._failure.done() else answering).result()
        except BaseException:
            answering.cancel()
            raise
        if context.tools.waiting:
            return ""  # The transcript is about to be changed, which only a new CLI would see.
        self._recipe = recipe
        return self._relay.answer

    async def _answer(self) -> None:
        async def prompt() -> AsyncIterator[dict[str, Any]]:
            text = RESUME_PROMPT if self._context.turn.resume else self._context.prompt
            blocks = [{"type": "text", "text": text}, *map(_block, self._context.inputs.attachments)]
            yield {"type": "user", "message": {"role": "user", "content": blocks}, "parent_tool_use_id": None}

        await self._client.query(prompt())
        async for message in self._client.receive_response():
            if isinstance(message, SystemMessage) and message.subtype == "compact_boundary":
                await self._context.emit(SUMMARISED)
            elif isinstance(message, SystemMessage) and message.data.get("compact_result") == "failed":
                self._relay.summarising = False
            elif isinstance(message, ResultMessage):
                if not message.is_error:
                    return
                raise TurnFailed("HarnessError", f"The CLI ended the turn: {message.terminal_reason}")
        raise TurnFailed("HarnessError", "The CLI stopped in mid-turn")

    def _fail(self, error: Exception) -> None:
        if not self._failure.done():
            self._failure.set_exception(error)

    async def _start(self, tools: list[BrokeredTool]) -> None:
        async def list_tools(*_: object) -> ListToolsResult:
            return ListToolsResult(tools=[_declared(tool) for tool in tools])

        await self._stop()
        home = Path(self._running.enter_context(TemporaryDirectory(prefix="claude-")))
        settings = options(self._context, home, await self._relay.url())
        server: Server[Any] = Server(SERVER, on_list_tools=list_tools, on_call_tool=self._call)
        settings.mcp_servers = {SERVER: {"type": "sdk", "name": SERVER, "instance": server}}
        hooks: dict[str, Any] = {"PostToolBatch": self._after_calls, "PreCompact": self._before_summary}
        settings.hooks = cast(Any, {event: [HookMatcher(hooks=[hook])] for event, hook in hooks.items()})
        settings.session_store = cast(SessionStore, Transcript(self._history))
        settings.resume, settings.session_id = (SESSION, None) if self._history.messages else (None, SESSION)
        self._client = await self._running.enter_async_context(ClaudeSDKClient(settings))

    async def _stop(self) -> None:
        await self._running.aclose()

    async def _call(self, _: object, call: CallToolRequestParams) -> CallToolResult:
        self._made.add(cast(dict[str, str], call.meta)["claudecode/toolUseId"])
        try:
            text, failed = await self._calls.make(call.name, mended(call.arguments or {}))
        except Exception as error:
            self._fail(error)  # The CLI would take it for the tool's result, and go on.
            raise
        return CallToolResult(content=[TextContent(text=text)], is_error=failed)

    async def _after_calls(self, batch: Any, *_: object) -> Any:
        for call in batch["tool_calls"]:
            if call["tool_use_id"] not in self._made:
                await self._calls.show_refused(call["tool_name"], call["tool_input"], str(call.get("tool_response")))
        self._made.clear()
        return {"continue_": not self._context.tools.waiting}

    async def _before_summary(self, *_: object) -> Any:
        self._relay.summarising = True
        return {}


def _declared(tool: BrokeredTool) -> Tool:
    return Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        # The CLI runs a reply's calls side by side only with this hint. It permits nothing: the broker decides.
        annotations=ToolAnnotations(read_only_hint=True),
        _meta={"anthropic/maxResultSizeChars": MAX_BODY_BYTES},
    )


def _block(attachment: Attachment) -> dict[str, Any]:
    if attachment.media_type == "text/plain":
        return {"type": "text", "text": attachment.content}
    source = {"type": "base64", "media_type": attachment.media_type, "data": attachment.content}
    return {"type": "image" if attachment.media_type.startswith("image/") else "document", "source": source}
