"""Rows, as the rest of the engine sees them."""

from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

from pinfold_worker.protocol import Turn


class Owner(Struct, frozen=True):
    """Whose conversation it is. An empty subject is the namespace itself; a throwaway has no name."""

    namespace: str
    namespace_uid: str
    subject: str
    agent: str
    name: str | None


class Pin(Struct, frozen=True):
    """The harness that a conversation's state belongs to, and what it last ran with."""

    harness: str
    options: dict[str, Any]
    profile: str


class Conversation(Struct, frozen=True):
    id: str
    namespace: str
    namespace_uid: str
    subject: str
    agent: str
    name: str | None
    used_at: float
    epoch: int = 1
    head: int = 0
    pin: Pin | None = None
    state_format: str | None = None
    stored_bytes: int = 0
    claim_name: str | None = None
    claim_profile: str | None = None
    claim_uid: str | None = None
    generation: int = 0
    worker_key: str | None = None
    """Set while the fence is open for this generation. Once closed it never reopens."""
    active_run: str | None = None


class Lease(Struct, frozen=True):
    """What a worker's token names."""

    conversation: str
    epoch: int
    claim: str
    generation: int
    run: str


class Plan(Struct, frozen=True):
    """A turn with all that it names looked up."""

    turn: Turn
    profile: str
    provider: str
    timeout: float
    max_bytes: int


class Usage(Struct, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0
    model_calls: int = 0
    cost: Decimal | None = None

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.model_calls + other.model_calls,
            sum(costs, Decimal(0)) if costs else None,
        )

    @property
    def cost_text(self) -> str | None:
        return None if self.cost is None else f"{self.cost.normalize():f}"


SUCCEEDED = "Succeeded"
CANCELLED = "Cancelled"


class Outcome(Struct, frozen=True):
    reason: str
    message: str
    output: str | None = None
    durability: Literal["Committed", "Uncertain"] | None = None


class Run(Struct, frozen=True):
    id: str
    """The AgentRun's UID."""
    conversation: str
    namespace: str
    name: str
    created_at: float
    epoch: int
    attempt: int = 0
    generation: int | None = None
    claim_name: str | None = None
    plan: Plan | None = None
    started_at: float | None = None
    deadline: float | None = None
    exposed: bool = False
    """Something was shown or called, so the turn may not be retried."""
    last_event: int = 0
    received: int = 0
    """How many events this attempt's worker has sent."""
    open_ids: tuple[tuple[str, str], ...] = ()
    event_bytes: int = 0
    staged_bytes: int = 0
    usage: Usage = Usage()
    model_error: Outcome | None = None
    """Why the latest model call failed, as the gateway saw it."""
    stale_calls: int = 0
    replay_of: str | None = None
    outcome: Outcome | None = None
    finished_at: float | None = None
