"""The vendors' clients, pointed at the broker's gateway."""

from typing import Any

import httpx2
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI

from pinfold_worker.adapters.gateway import PLACEHOLDER_KEY, TIMEOUT
from pinfold_worker.protocol import ModelChoice


class _ReasoningChatOpenAI(ChatOpenAI):
    """Keeps the reasoning that OpenAI-compatible servers stream, which ChatOpenAI drops."""

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], default_chunk_class: type, base_generation_info: dict[str, Any] | None
    ) -> ChatGenerationChunk | None:
        generation = super()._convert_chunk_to_generation_chunk(chunk, default_chunk_class, base_generation_info)
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or {}
            if generation and isinstance(thought := delta.get("reasoning_content") or delta.get("reasoning"), str):
                generation.message.additional_kwargs["reasoning_content"] = thought
        return generation


def chat_model(choice: ModelChoice, url: str, http: httpx2.AsyncClient) -> BaseChatModel:
    settings: dict[str, Any] = {
        "model": choice.name,
        "base_url": url,
        "api_key": PLACEHOLDER_KEY,
        "max_tokens": choice.max_output_tokens,
        "max_retries": 0,
        "streaming": True,
        "timeout": TIMEOUT,
        "http_async_client": http,
    }
    if choice.format == "Anthropic":
        # The gateway counts usage itself, and this client fails on a stream that reports none.
        return ChatAnthropic(**settings, stream_usage=False)
    return _ReasoningChatOpenAI(**settings, use_responses_api=False, stream_usage=True, stream_chunk_timeout=None)
