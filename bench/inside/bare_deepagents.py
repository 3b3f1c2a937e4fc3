"""The benchmark's agent on bare deepagents."""

from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from deepagents import GeneralPurposeSubagentProfile, HarnessProfile, create_deep_agent, register_harness_profile
from deepagents.backends import LocalShellBackend
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

register_harness_profile(
    "openai", HarnessProfile(general_purpose_subagent=GeneralPurposeSubagentProfile(enabled=False))
)


async def build(url: str, key: str, instructions: str) -> Callable[[str], AsyncIterator[object]]:
    settings: dict[str, Any] = {"model": "scripted", "base_url": url, "api_key": key, "use_responses_api": False}
    backend = LocalShellBackend(Path("/workspace"), virtual_mode=False)
    model = ChatOpenAI(**settings, stream_usage=True)
    agent: Any = create_deep_agent(model, system_prompt=instructions, backend=backend, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "only"}}

    async def talk(prompt: str) -> AsyncIterator[object]:
        async for chunk, _ in agent.astream({"messages": prompt}, config, stream_mode="messages", durability="exit"):
            if chunk.text:
                yield chunk

    return talk
