"""The benchmark's agent on the bare SDK. For each line `[conversation, prompt]`, prints the times of a turn."""

import asyncio
import json
import sys
import time
from pathlib import Path
from typing import Any

from deepagents import GeneralPurposeSubagentProfile, HarnessProfile, create_deep_agent, register_harness_profile
from deepagents.backends import LocalShellBackend
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver


def build(url: str, key: str, instructions: str) -> Any:
    settings: dict[str, Any] = {"model": "scripted", "base_url": url, "api_key": key, "use_responses_api": False}
    backend = LocalShellBackend(Path("/workspace"), virtual_mode=False)
    model = ChatOpenAI(**settings, stream_usage=True)
    return create_deep_agent(model, system_prompt=instructions, backend=backend, checkpointer=InMemorySaver())


async def main() -> None:
    no_subagent = HarnessProfile(general_purpose_subagent=GeneralPurposeSubagentProfile(enabled=False))
    register_harness_profile("openai", no_subagent)
    agents: dict[str, Any] = {}
    for line in sys.stdin:
        conversation, prompt = json.loads(line)
        began, tokens = time.perf_counter(), []
        if conversation not in agents:
            agents[conversation] = build(*sys.argv[1:])
        config = {"configurable": {"thread_id": conversation}}
        stream = agents[conversation].astream({"messages": prompt}, config, stream_mode="messages", durability="exit")
        async for chunk, _ in stream:
            if chunk.text:
                tokens.append(time.perf_counter())
        print(json.dumps([(at - began) * 1000 for at in (tokens[0], tokens[-1], time.perf_counter())]), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
