"""The tools that delegate to subagents."""

from collections.abc import Iterator

from pinfold.api import Agent
from pinfold.api.wire import MAX_INPUT
from pinfold.broker.tools.tool import Tool
from pinfold.store.records import Caller

_SCHEMA = {
    "type": "object",
    "properties": {"task": {"type": "string", "pattern": r"\S", "maxLength": MAX_INPUT}},
    "required": ["task"],
    "additionalProperties": False,
}


def subagents(_: Caller, agent: Agent) -> Iterator[Tool]:
    for subagent in agent.spec.subagents:
        description = (
            f"Give a task to the agent {subagent.agent}, which sees nothing but the task. {subagent.description}"
        )
        yield Tool(subagent.tool, description.strip(), _SCHEMA, "delegation", subagent.agent)
