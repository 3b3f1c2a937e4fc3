"""A conversation at the terminal: turn after turn, with interrupts answered at the prompt."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import aclosing, suppress
from typing import Any

from pinfold.api.progress import Progress
from pinfold.cli import prompts
from pinfold.cli.terminal import note
from pinfold.cli.waiting import WaitingRenderer
from pinfold.client import AsyncPinfold, AsyncRun, Interrupt, Waiting, errors, events

_CANCEL_SECONDS = 10


class _Renderer(WaitingRenderer):
    """The prompt asks, so there is no need to say how to answer."""

    def show(self, event: events.Event | Waiting) -> None:
        inner = event
        while isinstance(inner, events.NamespaceEvent):
            inner = inner.event
        if not isinstance(inner, events.InterruptRequested):
            super().show(event)


class _Turn:
    def __init__(self, run: AsyncRun) -> None:
        self.run = run
        self._renderer, self._progress = _Renderer(run.namespace, run.name), Progress()
        self._shown = 0
        self._dealt_with: set[str] = set()

    async def show(self, *, asking: bool = True) -> None:
        while unanswered := await self._until_pause():
            self._dealt_with |= unanswered
            for asked in await self.run.interrupts() if asking else ():
                if asked.id in unanswered:
                    await self._ask(asked)

    async def _until_pause(self) -> set[str]:
        """The interrupts that are new, or none at the end. No stream stays open while a person thinks."""
        async with aclosing(self.run.numbered(after=self._shown)) as numbered:
            async for self._shown, event in numbered:
                self._renderer.show(event)
                if not isinstance(event, Waiting):
                    self._progress.add(event)
                if self._progress.paused and (new := set(self._progress.open_interrupts()) - self._dealt_with):
                    return new
        return set()

    async def _ask(self, asked: Interrupt) -> None:
        while given := prompts.answer(asked):
            try:
                await self.run.resume({asked.id: given})
                return
            except (errors.Invalid, errors.LimitExceeded, errors.Unavailable) as error:
                note(f"pinfold: {error}")
            except errors.Conflict as error:
                note(f"pinfold: {error}")
                return
            except errors.Forbidden as error:
                note(f"pinfold: {error}")
                break
        command = "answer" if asked.type == "Form" else "approve"
        note(f"[left for someone to run: pinfold {command} -n {self.run.namespace} {self.run.name} {asked.id}]")


async def _completes(work: Coroutine[Any, Any, None]) -> bool:
    """False after Ctrl-C, which ends only this work."""
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        await asyncio.wait([task])
    finally:
        signal.signal(signal.SIGINT, before)
    if task.cancelled() or isinstance(task.exception(), prompts.Stopped):
        return False
    task.result()
    return True


async def _follow(run: AsyncRun) -> None:
    turn = _Turn(run)
    if not await _completes(turn.show()):
        await run.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(turn.show(asking=False), _CANCEL_SECONDS)


async def converse(client: AsyncPinfold, agent: str, conversation: str, subject: str | None) -> None:
    """Until /exit, or EOFError."""
    for waiting in await client.pending(agent, conversation, subject=subject):
        note(f"[run {waiting.run} still waits for an answer]")
        await _follow(client.run(waiting.run))
    while True:
        try:
            match (text := prompts.message()).strip():
                case "":
                    pass
                case "/exit":
                    return
                case "/clear":
                    with suppress(errors.NotFound):
                        await client.clear(agent, conversation, subject=subject)
                    note("[cleared]")
                case _:
                    await _follow(await client.start(agent, text, conversation=conversation, subject=subject))
        except prompts.Stopped:
            note("[Ctrl-D or /exit leaves]")
        except (errors.PinfoldError, UnicodeError) as error:
            note(f"pinfold: {error}")
