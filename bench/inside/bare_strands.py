"""The benchmark's agent on bare Strands."""

from collections.abc import AsyncIterator, Callable

from openai import AsyncOpenAI
from strands import Agent
from strands.models.openai import OpenAIModel
from strands.vended_tools import file_editor, shell


async def build(url: str, key: str, instructions: str) -> Callable[[str], AsyncIterator[object]]:
    # Given a client, the SDK keeps its connection. Otherwise it makes a new one for each call.
    model = OpenAIModel(client=AsyncOpenAI(base_url=url, api_key=key), model_id="scripted")
    agent = Agent(
        model, tools=[shell, file_editor], system_prompt=instructions, callback_handler=None, context_manager=False
    )
    return lambda prompt: (event async for event in agent.stream_async(prompt) if "data" in event)
