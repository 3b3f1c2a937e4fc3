"""The profile reconciler: all the pools, and what they owe each other."""

from collections.abc import Callable

from pinfold.kube.resources import Key
from pinfold.sandboxes import pool_rules
from pinfold.sandboxes.pool import Pool
from pinfold.sandboxes.view import View

# How long a quota may take to notice that a pod is gone.
_QUOTA_LAG_SECONDS = 1.0


class Pools:
    def __init__(self, view: View, wake_claim: Callable[[Key], None], wake_pool: Callable[[str], None]) -> None:
        self._view = view
        self._wake_claim = wake_claim
        self._wake_pool = wake_pool
        self._last_freed = 0.0
        self.by_name: dict[str, Pool] = {}

    def __getitem__(self, name: str) -> Pool:
        if name not in self.by_name:
            self.by_name[name] = Pool(self._view, name, self._wake_claim)
        return self.by_name[name]

    def pod_gone(self) -> None:
        self._last_freed = self._view.clock()
        for name, pool in self.by_name.items():
            if pool.quota_freed():
                self._wake_pool(name)

    async def reconcile(self, name: str) -> float | None:
        view = self._view
        if (profile := view.profile(name)) is None:
            await self._dissolve(name)
            return None
        pool, others = self[name], [other for other in self.by_name.values() if other is not self[name]]
        was_starved = bool(pool.starved)
        try:
            delay = await pool.reconcile(profile, give_way=any(other.starved for other in others))
        finally:
            if bool(pool.starved) != was_starved:
                self._wake_all()
        if pool.starved:
            await self._make_room(pool.starved)
            return min(delay or _QUOTA_LAG_SECONDS, _QUOTA_LAG_SECONDS)
        return delay

    def _wake_all(self) -> None:
        for name in self.by_name:
            self._wake_pool(name)

    async def _dissolve(self, name: str) -> None:
        """Kubernetes collects a deleted profile's pods, unless it was told to orphan them."""
        if (pool := self.by_name.pop(name, None)) and pool.starved:
            self._wake_all()
        if idle := list(self._view.idle[name].values()):
            await self._view.refresh_profile(name)
            if self._view.profile(name) is None:
                for pod in idle:
                    await self._view.delete_pod(pod)

    async def _make_room(self, count: int) -> None:
        """A quota is shared by all profiles, so the idle pods of one give way to the waiting claims of another."""
        view, now = self._view, self._view.clock()
        leaving = (pod.deleted_at or 0 for name in self.by_name for pod in view.terminating[name].values())
        if now < self._last_freed + _QUOTA_LAG_SECONDS or any(now < when + 10 for when in leaving):
            return
        spare = [
            pod
            for name, pool in self.by_name.items()
            if not (pool.offers.line or pool.offers.taking)
            for pod in view.idle[name].values()
        ]
        for pod in pool_rules.surplus(spare, count):
            await view.delete_pod(pod)
