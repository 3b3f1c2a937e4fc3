"""The harnesses that the suite runs against, and what each claims. The checks decide what a report says."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

CAPABILITIES = {
    "streaming": "Streamed text",
    "usage": "Token usage",
    "reasoning": "Reasoning",
    "brokeredTools": "Brokered tools",
    "builtinTools": "Built-in tools",
    "textFiles": "Text files as input",
    "imageFiles": "Images as input",
    "pdfFiles": "PDFs as input",
    "skills": "Skills",
    "memory": "Memory",
    "forms": "Forms",
    "approvals": "Approvals",
    "parallelApprovals": "Several approvals at once",
    "subagents": "Subagents",
    "durableState": "History in a new pod",
    "cancel": "Cancel",
}


@dataclass(frozen=True)
class Harness:
    id: str
    sdk: str
    """The distribution whose version a report names."""
    formats: tuple[str, ...]
    claims: dict[str, tuple[str, str]]
    """The support and a note, for each capability that is not native."""
    pod: bool = True
    provide: Callable = lambda stage: nullcontext({})
    """An async context that starts whatever else the harness needs, and gives the fields to add to its Agents."""

    def claim(self, capability):
        return self.claims.get(capability, ("native", ""))


def emulated(note):
    return "emulated", note


_HELD = emulated("The broker holds the call, and the adapter resumes the turn with its result.")
_BY_THE_BROKER = {
    "usage": emulated("The model gateway counts it."),
    "memory": emulated("The broker serves it as tools."),
    "subagents": emulated("Each is an AgentRun of its own. The SDK's are switched off."),
    **dict.fromkeys(("forms", "approvals", "parallelApprovals"), _HELD),
}
_OWN_TOOLS = {
    "builtinTools": emulated("Pinfold's own. The file tools read text only."),
    "skills": emulated("Listed in the system prompt, and read with read_file."),
}
_RELAYED = emulated("The adapter reads the stream, and gives the SDK whole replies.")
_ON_AGENTCORE = {
    "usage": ("unsupported", "The runtime calls its own model, so Pinfold can neither count nor bound it."),
    **dict.fromkeys(
        ("brokeredTools", "memory", "forms", "approvals", "parallelApprovals", "subagents"),
        ("unsupported", "The runtime cannot reach the broker."),
    ),
    **dict.fromkeys(
        ("builtinTools", "textFiles", "imageFiles", "pdfFiles", "skills"), ("unsupported", "There is no workspace.")
    ),
    "reasoning": emulated("The runtime's handler yields it, in Pinfold's form."),
    "durableState": emulated("Pinfold keeps the turns, and sends them with each call."),
    "cancel": emulated("The engine hangs up, and stops the runtime's session."),
}

HARNESSES = {
    harness.id: harness
    for harness in (
        Harness("deepagents", "deepagents", ("OpenAI", "Anthropic"), _BY_THE_BROKER),
        Harness("strands", "strands-agents", ("OpenAI", "Anthropic"), _BY_THE_BROKER | _OWN_TOOLS),
        Harness(
            "claude_agent_sdk",
            "claude-agent-sdk",
            ("Anthropic",),
            _BY_THE_BROKER
            | _OWN_TOOLS
            | {"streaming": _RELAYED, "reasoning": _RELAYED, "cancel": emulated("The worker ends the SDK's process.")},
        ),
        Harness(
            "agentcore",
            "bedrock-agentcore",
            ("OpenAI",),  # The test's runtime speaks this to the scripted model. An Agent names no model.
            _ON_AGENTCORE,
            pod=False,
            provide=lambda stage: stage.runtime.provide(stage),
        ),
    )
}
