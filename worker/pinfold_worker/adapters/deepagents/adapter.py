"""Builds a deep agent for a turn, and runs it."""

from collections.abc import Mapping
from typing import Any

import anthropic
import langsmith
import openai
from deepagents import GeneralPurposeSubagentProfile, HarnessProfile, create_deep_agent, register_harness_profile
from deepagents.middleware.summarization import create_summarization_middleware
from langchain.agents.middleware import AgentMiddleware
from langchain_core.runnables import Runnable

from pinfold_worker.adapters import TurnContext
from pinfold_worker.adapters.deepagents import brokered, inputs, tools
from pinfold_worker.adapters.deepagents.models import chat_model
from pinfold_worker.adapters.deepagents.narration import Narration, Narrator
from pinfold_worker.adapters.deepagents.state import STATE_FORMAT, THREAD, LatestCheckpoint, WholeHistory
from pinfold_worker.adapters.gateway import gateway_client
from pinfold_worker.adapters.rehearsal import rehearse
from pinfold_worker.adapters.replies import BROKEN, SUMMARISED, model_failure


class DeepAgents:
    state_formats = (STATE_FORMAT,)

    _context: TurnContext
    _narrator: Narrator

    def __init__(self) -> None:
        langsmith.configure(enabled=False)
        # A subagent inside the pod would have no sandbox, authorisation or events of its own.
        no_subagent = HarnessProfile(general_purpose_subagent=GeneralPurposeSubagentProfile(enabled=False))
        for provider in ("openai", "anthropic"):
            register_harness_profile(provider, no_subagent)
        self._checkpoint = LatestCheckpoint()
        self._http = gateway_client(lambda: self._context.lease.token)
        self._built: tuple[object, Runnable[Any, Any]] | None = None

    async def warm(self) -> None:
        await rehearse(self)

    def restore(self, state_format: str, state: Mapping[str, bytes]) -> None:
        self._checkpoint.restore(state)

    def save(self) -> Mapping[str, bytes | None]:
        return self._checkpoint.save()

    async def run(self, context: TurnContext) -> str:
        turn = context.turn
        context.refuse_options()
        self._context, self._narrator = context, Narrator(context)
        recipe = (
            turn.model,
            turn.instructions,
            sorted(turn.builtin_tools),
            context.model_url,
            context.workspace,
            context.inputs.skills,
        )
        if self._built is None or self._built[0] != recipe:
            self._built = recipe, self._build(context)
        self._narrator.brokered = {tool.name: brokered.declared(tool) for tool in await context.tools.list()}
        news = await brokered.resume(context, self._checkpoint.messages) if turn.resume else [inputs.message(context)]
        summary = self._checkpoint.summary
        try:
            state = await self._built[1].ainvoke(
                {"messages": news, **inputs.reload_skills(context)},
                {"configurable": dict(THREAD), "callbacks": [self._narrator]},
                durability="exit",
            )
        except (openai.APIError, anthropic.APIError, *BROKEN) as error:
            raise model_failure(error) from error
        if self._checkpoint.summary != summary:
            await context.emit(SUMMARISED)
        if context.tools.waiting:
            return ""
        return str(state["messages"][-1].text)

    def _build(self, context: TurnContext) -> Runnable[Any, Any]:
        turn = context.turn
        backend = tools.backend(context.workspace, context.inputs.skills)
        files = tools.file_tools(backend, granted="files" in turn.builtin_tools, skills=context.inputs.skills)
        own = [tools.shell_tool(context.workspace)] if "shell" in turn.builtin_tools else []
        model = chat_model(turn.model, context.model_url, self._http)
        middleware: list[AgentMiddleware[Any, Any, Any]] = [
            files,
            create_summarization_middleware(model, backend, token_counter=inputs.count_tokens),
            *inputs.skills_middleware(context),
            Narration({tool.name for tool in (*own, *files.tools)}, lambda: self._narrator),
        ]
        return create_deep_agent(
            model,
            own,
            system_prompt=turn.instructions or None,
            middleware=middleware,
            backend=backend,
            state_schema=WholeHistory,
            checkpointer=self._checkpoint,
        )
