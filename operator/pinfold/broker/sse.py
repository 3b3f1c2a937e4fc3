"""Reading server-sent events whose data is JSON."""

from collections.abc import AsyncIterator, Callable

import aiohttp


async def read_events(
    reply: aiohttp.ClientResponse, max_line: int, counted: Callable[[bytes], bytes]
) -> AsyncIterator[tuple[bytes, bytes]]:
    """Each event's name, and its data on one line. Every line passes through `counted`, which may raise."""
    name, data = b"", list[bytes]()
    while line := counted(await reply.content.readline(max_line_length=max_line)):
        field, _, value = line.rstrip(b"\r\n").partition(b":")
        if field == b"event":
            name = value.strip()
        elif field == b"data":
            data.append(value.strip())
        elif data and not line.strip():
            yield name, b" ".join(data)
            name, data = b"", []
