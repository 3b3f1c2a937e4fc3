"""Server-sent events: frames, and the response that carries them."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing

from fastapi.responses import StreamingResponse
from msgspec import json

from pinfold.server.refusals import explain
from pinfold_worker.calls.frames import Failed

MEDIA_TYPE = "text/event-stream"
PULSE = b":\n\n"

# JSON escapes CR and LF. These three end no line in SSE, but they do in Python's splitlines and in clients built on it.
_BREAKS = {character.encode(): b"\\u%04x" % ord(character) for character in "\x85\u2028\u2029"}


def data(body: bytes) -> bytes:
    """The last field of a frame. The body is compact JSON, so nothing in it can end the frame or begin another."""
    if not body.isascii():
        for character, escape in _BREAKS.items():
            body = body.replace(character, escape)
    return b"data: %s\n\n" % body


def notice(type_: str, body: object) -> bytes:
    return b"event: %s\n%s" % (type_.encode(), data(json.encode(body)))


def _error(failed: Failed) -> bytes:
    return notice("error", {"type": failed.code, "message": failed.message})


async def respond(
    chunks: AsyncGenerator[bytes], headers: Mapping[str, str], on_error: Callable[[Failed], bytes] = _error
) -> StreamingResponse:
    """`headers` is read once the first chunk is there. Until then a refusal can still be a status code."""
    first = await anext(chunks)

    async def body() -> AsyncIterator[bytes]:
        async with aclosing(chunks):
            yield first
            try:
                async for chunk in chunks:
                    if chunk:
                        yield chunk
            except Exception as error:
                yield on_error(explain(error))

    unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(body(), media_type=MEDIA_TYPE, headers={**unbuffered, **headers})
