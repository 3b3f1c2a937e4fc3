"""What is left to do for a run that has ended: late counts, a late cancel, and its time to live."""

import time

from pinfold.api import AgentRun
from pinfold.kube.client import Kube
from pinfold.kube.queue import WorkQueue
from pinfold.kube.resources import Key
from pinfold.runs import status
from pinfold.runs.presence import Presence
from pinfold.runs.publish import publish
from pinfold.runs.watched import Watched
from pinfold.store import runs
from pinfold.store.bus import AMENDED
from pinfold.store.database import Store

_FOLLOWER_POLL_SECONDS = 5.0


class FinishedRuns:
    def __init__(self, kube: Kube, store: Store, watched: Watched, presence: Presence) -> None:
        self._kube = kube
        self._store = store
        self._runs = watched.runs
        self._presence = presence
        self._amended: set[Key] = set()
        self.followers = watched.runs.index(
            lambda run: Key(run.metadata.namespace, run.spec.after) if run.spec.after and not run.finished else None
        )
        self.queue = WorkQueue("finished runs", self._reconcile, 4)
        watched.runs.on_change(lambda key, _, new: self._consider(key, new))
        presence.on_change.append(self._consider_all)
        store.bus.subscribe(AMENDED, self._amend)

    def _amend(self, payload: str) -> None:
        key = Key(*payload.split("/"))
        if request := self._runs.get(key):
            self._amended.add(key)
            self._consider(key, request)

    def _consider_all(self) -> None:
        for key in self._runs:
            self._consider(key, self._runs.get(key))

    def _consider(self, key: Key, request: AgentRun | None) -> None:
        if request is None:
            self._amended.discard(key)
        elif request.finished and (
            key in self._amended
            or request.status.observed_generation != request.metadata.generation
            or request.spec.ttl_seconds_after_finished is not None
        ):
            self.queue.add(key)

    async def _reconcile(self, key: Key) -> float | None:
        request = self._runs.get(key)
        if request is None or request.status.finished_at is None:
            return None
        amended = key in self._amended
        self._amended.discard(key)
        if not self._presence.owns(request.metadata.uid):
            return None
        try:
            run = await self._store.read(runs.get, request.metadata.uid) if amended else None
            update = {"observed_generation": request.metadata.generation} | (status.totals(run) if run else {})
            await publish(self._kube, self._runs, request, request.status.model_copy(update=update))
        except Exception:
            self._amended.add(key)
            raise

        if (ttl := request.spec.ttl_seconds_after_finished) is None:
            return None
        if (left := request.status.finished_at.timestamp() + ttl - time.time()) > 0:
            return left
        if self.followers[key]:
            return _FOLLOWER_POLL_SECONDS  # They would wait for ever on a run that no longer exists.
        await self._kube.delete(self._runs.resource, key, uid=request.metadata.uid)
        return None
