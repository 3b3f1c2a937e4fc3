"""What an Agent may remember, and for whom."""

from typing import Literal

from pinfold.api.meta import Model

MemoryAccess = Literal["None", "Read", "Write", "WriteWithApproval"]


class MemoryPolicy(Model):
    subject: MemoryAccess = "Write"
    """Records of the run's subject with this agent, which nobody else's runs see."""
    agent: MemoryAccess = "None"
    """Records that all of this agent's runs share. With Write, one subject's words can reach every other's."""
    organisation: Literal["None", "Read"] = "None"
    """The namespace's records, which only people write."""
    past_conversations: bool = False
    """Gives the agent a tool that reads the last turns of the subject's other conversations with it."""
