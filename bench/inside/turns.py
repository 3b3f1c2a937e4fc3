"""Drives a bare SDK. For each line `[conversation, prompt]`, prints the times of a turn."""

import asyncio
import json
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable

Talk = Callable[[str], AsyncIterator[object]]


async def serve(build: Callable[..., Awaitable[Talk]]) -> None:
    """`build(url, key, instructions)` begins a conversation, which yields once for each piece of an answer's text."""
    conversations: dict[str, Talk] = {}
    while line := await asyncio.to_thread(sys.stdin.readline):
        name, prompt = json.loads(line)
        began = time.perf_counter()
        if name not in conversations:
            conversations[name] = await build(*sys.argv[1:])
        tokens = [time.perf_counter() async for _ in conversations[name](prompt)]
        print(json.dumps([(at - began) * 1000 for at in (tokens[0], tokens[-1], time.perf_counter())]), flush=True)
