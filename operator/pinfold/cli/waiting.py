"""A run that waits, for people: what it asks and how to answer, and what its subagents do meanwhile."""

import json

from pinfold.api.wire import Waiting
from pinfold.cli.rendering import Renderer
from pinfold.cli.terminal import one_line
from pinfold_worker import events


class WaitingRenderer(Renderer):
    def __init__(self, namespace: str, run: str) -> None:
        super().__init__()
        self._namespace, self._run = namespace, run
        self._subagents: dict[str, _Subagent] = {}
        self._waited = False

    def show(self, event: events.Event | Waiting) -> None:
        match event:
            case events.InterruptRequested():
                self._ask(event)
            case events.InterruptResolved():
                self._aside(f"[{event.id}: {event.verdict}, by {event.by}]")
            case events.RunWaiting():
                self._waited = True
                self._aside("[waiting, without a sandbox]")
            case events.RunAttempt() if self._waited:
                self._waited = False
                self._aside("[resumed]")
            case events.NamespaceStarted():
                self._subagents[event.id] = _Subagent(self, event.agent)
                self._aside(f"[subagent {event.agent} is run {event.id}]")
            case events.NamespaceEvent() if event.id in self._subagents:
                self._subagents[event.id].show(event.event)
            case events.NamespaceEnded():
                self._subagents.pop(event.id, None)
            case _:
                super().show(event)

    def _ask(self, event: events.InterruptRequested) -> None:
        wanted, command = ("an answer", "answer") if event.kind == "Form" else ("approval", "approve")
        fields, run = " --field NAME=VALUE" if event.kind == "Form" else "", f"-n {self._namespace} {self._run}"
        self._aside(f"[{event.tool} needs {wanted}] {one_line(json.dumps(event.arguments, ensure_ascii=False), 300)}")
        self._aside(f"  in full: pinfold interrupts {run}")
        self._aside(f"  then:    pinfold {command} {run} {event.id}{fields}")
        self._aside(f"  or:      pinfold reject {run} {event.id}")


class _Subagent(WaitingRenderer):
    """Its words are no part of the answer, so they stay off stdout. They come as the delegating call's result."""

    def __init__(self, parent: WaitingRenderer, agent: str) -> None:
        super().__init__(parent._namespace, parent._run)
        self._parent, self._agent = parent, agent

    def show(self, event: events.Event | Waiting) -> None:
        if isinstance(event, events.RunSucceeded):
            self._aside("[done]")
        elif not isinstance(event, events.TextDelta | events.TextEnded):
            super().show(event)

    def _aside(self, text: str) -> None:
        self._parent._aside(f"{self._agent} | {text}")
