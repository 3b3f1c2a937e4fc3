"""How many pods a pool wants, and what its profile says of it. Pure functions."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from pinfold.api import SandboxProfile
from pinfold.api.claim import Reason
from pinfold.api.profile import ProfileSpec, ProfileStatus, Warm
from pinfold.kube import conditions
from pinfold.kube.errors import ApiError
from pinfold.kube.queue import backoff
from pinfold.sandboxes.causes import Cause, moment
from pinfold.sandboxes.pods import Pod

DEMAND_SECONDS = 60.0
SILENT_SECONDS = 90.0
# Long enough for a large image to be pulled, or a node to be added.
GIVE_UP_SECONDS = 900.0

SEALING = Cause("Sealing", "Waiting for the network policies of the sandbox namespace to be put right.")
QUOTA = Cause(Reason.QUOTA_EXCEEDED, "A ResourceQuota of the sandbox namespace allows no more pods.")
_SILENT = Cause(
    "WorkerSilent",
    "New workers do not announce themselves. Check that the engine is up, and the pods' events and logs.",
    stalls=True,
)


class Setback(NamedTuple):
    """Why, and until when, no pod is created."""

    cause: Cause | None
    failures: int
    until: float


def set_back(previous: Setback | None, cause: Cause | None, now: float) -> Setback:
    """Pods that fail together count once, and old failures are forgotten."""
    if previous and now < previous.until:
        return previous._replace(cause=cause or previous.cause)
    count = previous.failures + 1 if previous and now < previous.until + SILENT_SECONDS else 1
    return Setback(cause, count, now + backoff(count, 0.5, 10 if cause == QUOTA else 60))


def refused(error: ApiError, pod_name: str) -> Cause:
    if "exceeded quota" in error.message:
        return QUOTA
    # Without the name, the message is the same each time, and the status is written once.
    message = error.message.replace(f' "{pod_name}"', "")
    return Cause("PodRefused", f"The API server refuses this profile's pods: {message}", stalls=True)


def crashed(pod: Pod) -> Cause | None:
    """A worker that dies before it is sealed points at the profile. A later death may be bad luck."""
    if pod.death and not pod.worker_key:
        return Cause("WorkerCrashing", f"New workers end before they are ready. {pod.death.message}", stalls=True)
    return None


def obstacle(idle: Sequence[Pod], last_sealed: float, now: float) -> Cause | None:
    """What keeps the starting pods from being offered. A slow pool is not a silent one while others get through."""
    if causes := [pod.obstacle for pod in idle if pod.obstacle]:
        return min(causes)
    silent = any(not pod.worker_key and now >= max(pod.started, last_sealed) + SILENT_SECONDS for pod in idle)
    return _SILENT if silent else None


def warm_target(warm: Warm, taken_at: Sequence[float], now: float) -> int:
    """As many idle pods as were taken lately."""
    lately = len(taken_at) - bisect_right(taken_at, now - DEMAND_SECONDS)
    return max(warm.min, min(lately, warm.max or 0))


class Census(NamedTuple):
    idle: int
    """Up to date, whether starting or on offer."""
    claimed: int
    leaving: int
    """Terminating, or about to be. They count against maxPods until they are gone."""
    waiting: int
    """Claims that there is room for."""


def growth(spec: ProfileSpec, census: Census, warm: int, *, refill: bool) -> int:
    """Pods to create, or if negative to delete. Without `refill`, only waiting claims get new ones."""
    room = max(0, spec.max_pods - census.claimed)
    wanted = min(census.waiting + warm, room)
    if census.idle > wanted:
        return wanted - census.idle
    return max(0, min(wanted if refill else census.waiting, room - census.leaving) - census.idle)


def surplus(idle: Sequence[Pod], count: int) -> list[Pod]:
    """The least useful pods. One that shows the seal to be broken is kept longest, as evidence."""
    return sorted(idle, key=lambda pod: (pod.unsealed, bool(pod.worker_key), not pod.obstacle, -pod.started))[:count]


def status(
    profile: SandboxProfile, on_offer: Sequence[Pod], claimed: int, waiting: int, trouble: Cause | None, now: float
) -> ProfileStatus:
    """Ready once the pool has filled, and from then on unless pods fail: being used is no reason to look unwell."""
    old, spec = profile.status, profile.spec
    filled = len(on_offer) >= min(spec.warm.min, spec.max_pods - claimed)
    was_ready = old.holds("Ready") and old.observed_generation == profile.metadata.generation
    if trouble and trouble != QUOTA and not on_offer:
        state = trouble.conditions(old, now)
    elif filled or was_ready:
        state = conditions.ready(old, "Available", now=moment(now))
    else:
        cause = trouble or Cause("Filling", "Waiting for the warm pods to start.")
        state = cause._replace(stalls=False).conditions(old, now)
    isolations = {pod.isolation for pod in on_offer}
    return ProfileStatus(
        observed_generation=profile.metadata.generation,
        conditions=state,
        warm=len(on_offer),
        claimed=claimed,
        waiting=waiting,
        isolation="SharedKernel" if len(isolations) > 1 else next(iter(isolations), old.isolation),
        node_reachable=any(pod.node_reachable for pod in on_offer) if on_offer else old.node_reachable,
    )
