"""Decision: a person's answer to an interrupt."""

from typing import Literal

from pydantic import ConfigDict, Field

from pinfold.api.fields import ONE_LINE, FreeForm, Name, rules
from pinfold.api.meta import Column, Kind, Model, Status, condition_columns


class DecisionSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            ("self == oldSelf", "a Decision cannot be changed"),
            ("has(self.arguments) == (self.verdict == 'Edit')", "Edit needs arguments, and only Edit takes them"),
            ("has(self.values) == (self.verdict == 'Answer')", "Answer needs values, and only Answer takes them"),
        )
    )

    run: Name
    """The AgentRun whose status shows the interrupt."""
    verdict: Literal["Approve", "Edit", "Reject", "Answer"]
    """Approve or Edit a call, Answer a form, or Reject either."""
    by: str = Field(max_length=1024, pattern=ONE_LINE)
    """The user who creates this Decision, or whom the engine creates it for. Admission checks it."""
    arguments: FreeForm | None = None
    """For Edit: what the call is made with instead."""
    values: FreeForm | None = None
    """For Answer: the form's fields."""
    message: str | None = Field(default=None, max_length=4096)
    """Why. The agent is told of it on a Reject."""


class Decision(Kind):
    """The answer to one interrupt, whose id is its name. Immutable; the first that is stored is final."""

    plural = "decisions"
    columns = (
        Column("Run", ".spec.run"),
        Column("Verdict", ".spec.verdict"),
        Column("By", ".spec.by"),
        *condition_columns("Ready"),
    )

    spec: DecisionSpec
    """The answer."""
    status: Status = Status()
    """Whether it was taken."""
