"""The vendors' clients, pointed at the broker's gateway."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx2
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI

from pinfold_worker.broker import CONNECT_SECONDS, backoff, will_pass
from pinfold_worker.protocol import ModelChoice

# A model may think in silence for minutes, so only TCP can tell that the engine's node has gone.
_TIMEOUT = httpx2.Timeout(None, connect=CONNECT_SECONDS)
_KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 5),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 2),
    (socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 15_000),
]


class GatewayTransport(httpx2.AsyncHTTPTransport):
    """Puts the lease's current token on each request, and waits for an engine that is away."""

    def __init__(self, token: Callable[[], str]) -> None:
        super().__init__(socket_options=_KEEP_ALIVE, limits=httpx2.Limits(keepalive_expiry=60))
        self._token = token

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        pauses = backoff()
        while True:
            request.headers.pop("x-api-key", None)
            request.headers["authorization"] = f"Bearer {self._token()}"
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                response = await super().handle_async_request(request)
                if response.is_success or not will_pass(await response.aread()):
                    return response
            await asyncio.sleep(next(pauses))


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


def chat_model(choice: ModelChoice, url: str, transport: GatewayTransport) -> BaseChatModel:
    settings: dict[str, Any] = {
        "model": choice.name,
        "base_url": url,
        "api_key": "replaced-by-the-transport",
        "max_tokens": choice.max_output_tokens,
        "max_retries": 0,
        "streaming": True,
        "timeout": _TIMEOUT,
        "http_async_client": httpx2.AsyncClient(transport=transport, timeout=_TIMEOUT, trust_env=False),
    }
    if choice.format == "Anthropic":
        # The gateway counts usage itself, and this client fails on a stream that reports none.
        return ChatAnthropic(**settings, stream_usage=False)
    return _ReasoningChatOpenAI(**settings, use_responses_api=False, stream_usage=True, stream_chunk_timeout=None)
