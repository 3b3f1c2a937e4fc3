"""Agent: instructions, a model and tools. It has no say in what its pod looks like."""

from typing import Literal

from pydantic import Field

from pinfold.api.fields import Duration, FreeForm, HarnessId, Name, Text
from pinfold.api.meta import Column, Kind, Model, Status, condition_columns

DEFAULT_HARNESS = "deepagents"


class Harness(Model):
    id: HarnessId = DEFAULT_HARNESS
    """The agent SDK."""
    options: FreeForm = Field(default_factory=dict)
    """Settings particular to that SDK."""


class ModelRef(Model):
    provider: Name
    """A ModelProvider."""
    name: Text
    """One of its models."""


class AgentLimits(Model):
    timeout: Duration = "15m"
    """How long a run may take, counted from when its turn first starts in a sandbox."""


class AgentSpec(Model):
    harness: Harness = Harness()
    """The agent SDK that runs in the sandbox. A conversation stays on the harness that it began with."""
    sandbox_profile: Name | None = None
    """The SandboxProfile to run in. Defaults to the chart's profile for the harness."""
    model: ModelRef
    """The one model that this agent may call."""
    instructions: str = Field(default="", max_length=200_000)
    """The system prompt."""
    builtin_tools: list[Literal["shell", "files"]] = Field(
        default_factory=list, max_length=2, json_schema_extra={"x-kubernetes-list-type": "set"}
    )
    """Tools that act inside the pod. None by default."""
    limits: AgentLimits = AgentLimits()
    """Bounds on each run."""


class Agent(Kind):
    """An agent that AgentRuns can name."""

    plural = "agents"
    columns = (Column("Harness", ".spec.harness.id"), Column("Model", ".spec.model.name"), *condition_columns("Ready"))

    spec: AgentSpec
    """What the agent is."""
    status: Status = Status()
    """Whether all that it names exists and may be used."""
