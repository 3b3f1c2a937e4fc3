"""A run for people: what the model says on stdout, and everything else on stderr."""

import sys

from pinfold.api.wire import Waiting
from pinfold.cli.terminal import TextWriter, note, one_line
from pinfold_worker import events


class Renderer:
    def __init__(self) -> None:
        self._answer = TextWriter(sys.stdout)
        self._spoke = False
        self._tools: dict[str, str] = {}

    def show(self, event: events.Event | Waiting) -> None:
        match event:
            case events.TextDelta():
                self._spoke = True
                self._answer.write(event.text)
            case events.TextEnded():
                self._answer.end_line()
                if event.abandoned:
                    note("[that reply broke off]")
            case events.ToolStarted():
                self._tools[event.id] = event.name
                self._aside(f"[{event.name}] {one_line(event.arguments, 300)}")
            case events.ToolEnded():
                verdict = "failed" if event.failed else "done"
                self._aside(f"[{self._tools.pop(event.id, 'tool')} {verdict}] {one_line(event.result.strip(), 300)}")
            case events.RunAttempt() if event.attempt > 1:
                self._aside(f"[attempt {event.attempt}, in a new sandbox]")
            case events.Warned():
                self._aside(f"[warning: {event.code}] {event.message}")
            case Waiting():
                self._aside(f"[waiting: {event.reason}] {event.message}")
            case events.RunSucceeded():
                self._answer.write("" if self._spoke else event.output)
                self._answer.end_line()
            case events.RunFailed():
                self._aside(f"pinfold: the run failed ({event.reason}): {event.message}")
            case events.RunCancelled():
                self._aside(f"pinfold: the run was cancelled: {event.message}")

    def _aside(self, text: str) -> None:
        if sys.stdout.isatty():
            self._answer.end_line()
        note(text)
