"""Conditions as kstatus reads them. Each builder returns the whole list, so Reconciling and Stalled never meet."""

from datetime import UTC, datetime
from typing import Literal

from pinfold.api.meta import Condition, Status

MAX_MESSAGE = 1024


def condition(
    previous: Status,
    type_: str,
    status: Literal["True", "False", "Unknown"],
    reason: str,
    message: str = "",
    now: datetime | None = None,
) -> Condition:
    """Equal to the previous one if nothing has changed, so that comparing statuses tells whether to write."""
    old = previous.condition(type_)
    since = old.last_transition_time if old and old.status == status else now or datetime.now(UTC)
    if len(message) > MAX_MESSAGE:
        message = message[: MAX_MESSAGE - 1] + "…"
    return Condition(
        type=type_, status=status, reason=reason, message=message, last_transition_time=since.replace(microsecond=0)
    )


def ready(previous: Status, reason: str, message: str = "", now: datetime | None = None) -> list[Condition]:
    return [condition(previous, "Ready", "True", reason, message, now)]


def reconciling(previous: Status, reason: str, message: str = "", now: datetime | None = None) -> list[Condition]:
    return _not_ready(previous, "Reconciling", reason, message, now)


def stalled(previous: Status, reason: str, message: str = "", now: datetime | None = None) -> list[Condition]:
    return _not_ready(previous, "Stalled", reason, message, now)


def _not_ready(previous: Status, type_: str, reason: str, message: str, now: datetime | None) -> list[Condition]:
    return [
        condition(previous, "Ready", "False", reason, message, now),
        condition(previous, type_, "True", reason, message, now),
    ]
