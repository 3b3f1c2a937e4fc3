"""Notice a lost node in seconds, by its kubelet's Lease. Kubernetes itself takes five minutes to evict."""

from collections.abc import Callable
from typing import NamedTuple

from pinfold.kube.client import Kube
from pinfold.kube.errors import KubeError
from pinfold.kube.resources import LEASES, Key

POLL_SECONDS = 2.0
_SLACK_SECONDS = 4.0
_RECOVERY_SECONDS = 15.0


class _Beat(NamedTuple):
    version: str | None
    silent_since: float
    read_at: float


class Nodes:
    """Polls only the nodes that run sandboxes. Silence is timed on our own clock, and between live reads."""

    def __init__(
        self, kube: Kube, clock: Callable[[], float], in_use: Callable[[str], bool], changed: Callable[[str], None]
    ) -> None:
        self._kube = kube
        self._clock = clock
        self._in_use = in_use
        self._changed = changed
        self._beats: dict[str, _Beat] = {}
        self.lost: set[str] = set()

    async def reconcile(self, node: str) -> float | None:
        if not self._in_use(node):
            self._beats.pop(node, None)
            self.lost.discard(node)
            return None
        try:
            lease = await self._kube.get(LEASES, Key("kube-node-lease", node))
        except KubeError:
            if beat := self._beats.get(node):
                self._beats[node] = beat._replace(read_at=float("-inf"))
            raise
        now, beat = self._clock(), self._beats.get(node)
        version = lease["metadata"]["resourceVersion"] if lease else None
        if beat is None or beat.version != version or lease is None:
            silent_since = now
            self._set(node, lost=False)
        elif now - beat.read_at > 2 * POLL_SECONDS:
            # While we could not reach the API server, the kubelet may have failed to as well.
            silent_since = now + _RECOVERY_SECONDS
        else:
            silent_since = beat.silent_since
            # A kubelet renews four times in the Lease's duration.
            if now - silent_since >= lease["spec"]["leaseDurationSeconds"] / 4 + _SLACK_SECONDS:
                self._set(node, lost=True)
        self._beats[node] = _Beat(version, silent_since, now)
        return POLL_SECONDS

    def _set(self, node: str, *, lost: bool) -> None:
        if lost != (node in self.lost):
            self.lost ^= {node}
            self._changed(node)
