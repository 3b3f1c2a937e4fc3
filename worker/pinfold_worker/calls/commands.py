"""Running a user's command."""

import asyncio
import re
import signal
from pathlib import Path

from pinfold_worker import processes
from pinfold_worker.calls.exchange import Exchange
from pinfold_worker.calls.frames import CallError, Done, Exec

_MEMORY_EVENTS = (Path("/sys/fs/cgroup/memory.events"), Path("/sys/fs/cgroup/memory/memory.oom_control"))


def memory_kills() -> int:
    """How many processes the kernel has killed in this pod for want of memory, under cgroup v2 or v1."""
    text = "".join(path.read_text() for path in _MEMORY_EVENTS if path.exists())
    return sum(map(int, re.findall(r"^oom_kill (\d+)", text, re.MULTILINE)))


async def run(exchange: Exchange, command: Exec, cwd: Path, claim_env: dict[str, str]) -> Done:
    kills = memory_kills()
    env = claim_env | command.env
    async with processes.start(command.argv, cwd=cwd, env=env, timeout=command.timeout) as process:

        async def feed() -> None:
            async for chunk in exchange.input():
                await process.write(chunk)
            process.close_stdin()

        feeding = asyncio.create_task(feed())
        try:
            async for stream, data in process.output():
                await exchange.output(data, stream)
            code = await process.wait()
        finally:
            feeding.cancel()
            await asyncio.gather(feeding, return_exceptions=True)
    if process.timed_out:
        raise CallError("TimedOut", f"the command was killed after its timeout of {command.timeout:g} s")
    if code == 128 + signal.SIGKILL and memory_kills() > kills:
        raise CallError("OutOfMemory", "the command was killed because the sandbox ran out of memory")
    return Done(code)
