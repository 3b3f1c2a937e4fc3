"""The fence for plain sandboxes: a call names a claim's UID and generation, and reaches that pod or none."""

from typing import NamedTuple

from pinfold.api.claim import SandboxClaim
from pinfold.server.refusals import Refusal
from pinfold_worker.calls.frames import Waiting


class Handle(NamedTuple):
    """What the caller believes. None stands for whatever is there now."""

    name: str
    uid: str | None
    generation: int | None


class Lease(NamedTuple):
    uid: str
    generation: int
    worker_key: str


def may_lag(claim: SandboxClaim | None, handle: Handle) -> bool:
    """Whether the caller may know more than this cached claim does."""
    if claim is None or claim.metadata.uid != handle.uid:
        return True
    return (handle.generation or 0) > (claim.status.lease_generation or 0)


def judge(claim: SandboxClaim | None, handle: Handle) -> Lease | Waiting:
    name = handle.name
    if claim is None or claim.metadata.deletion_timestamp or handle.uid not in (None, claim.metadata.uid):
        if handle.uid is None:
            raise Refusal("NotFound", f"there is no sandbox {name}")
        raise Refusal("StaleLease", f"sandbox {name} has been released", "Released")
    if claim.spec.conversation:
        raise Refusal("Forbidden", f"claim {name} serves a conversation, and only the engine may use it")

    status, ready = claim.status, claim.status.condition("Ready")
    current = status.lease_generation or 1
    wanted = handle.generation or current
    if ready and ready.reason == "Expired":
        raise Refusal("StaleLease", f"sandbox {name} has expired", ready.reason)
    if wanted > current:
        raise Refusal("NotFound", f"sandbox {name} has no generation {wanted}: it is at {current}")
    if wanted < current:
        last = status.last_replacement
        reason, detail = (last.reason, last.message) if last and last.generation == wanted else ("Replaced", "")
        raise Refusal(
            "StaleLease",
            f"sandbox {name} has lost the pod of generation {wanted}, and its files ({reason}). "
            f"{detail}{' ' if detail else ''}Its new pod is {name}@{current}.",
            reason,
        )
    if status.pod is None:
        return Waiting(ready.reason, ready.message) if ready else Waiting()
    return Lease(claim.metadata.uid, current, status.pod.worker_key)
