"""Why something is not ready, and how that reads in a status."""

from datetime import UTC, datetime
from typing import NamedTuple

from pinfold.api.meta import Condition, Status
from pinfold.kube import conditions


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


class Cause(NamedTuple):
    reason: str
    message: str
    stalls: bool = False
    """Whether someone must act, or waiting is enough."""

    def conditions(self, previous: Status, now: float) -> list[Condition]:
        build = conditions.stalled if self.stalls else conditions.reconciling
        return build(previous, self.reason, self.message, moment(now))
