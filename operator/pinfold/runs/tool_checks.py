"""What can be wrong with the tools that an Agent names."""

from collections.abc import Callable, Iterator

from pinfold.api import Agent, ToolServer
from pinfold.runs.references import Wait

FindServer = Callable[[str], ToolServer | Wait]

_MODEL_NAME_LENGTH = 64
_OWN_NAMES = {"shell", "ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep", "ask_user"}
_OWN_PREFIXES = ("delegate_", "memory_")


def name_problems(agent: Agent) -> Iterator[Wait]:
    taken: dict[str, str] = {}
    offers = [(f"subagent {one.agent}", one.tool) for one in agent.spec.subagents]
    for grant in agent.spec.tools:
        for name in sorted(set(grant.require_approval) - set(grant.allow)):
            message = f"requireApproval names {name}, which is not in allow for ToolServer {grant.server}."
            yield Wait("ApprovalOutsideAllow", message, final=True)
        for name in grant.allow:
            source, offered = f"{name} of ToolServer {grant.server}", grant.offered(name)
            offers.append((source, offered))
            if offered in _OWN_NAMES or offered.startswith(_OWN_PREFIXES):
                yield Wait("ToolNameConflict", f"The name of {source} is one of Pinfold's own. Set a prefix.", True)
            if len(offered) > _MODEL_NAME_LENGTH:
                yield Wait("ToolNameTooLong", f"Models take names of {_MODEL_NAME_LENGTH} at most: {offered}.", True)
    for source, offered in offers:
        if taken.setdefault(offered, source) != source:
            yield Wait("ToolNameConflict", f"Both {taken[offered]} and {source} would be called {offered}.", True)


def server_problems(agent: Agent, find: FindServer) -> Iterator[Wait]:
    for grant in agent.spec.tools:
        server = find(grant.server)
        if isinstance(server, Wait):
            yield server
            continue
        for rule in server.spec.tools:
            if rule.deny and rule.name in grant.allow:
                yield Wait("ToolDenied", f"ToolServer {grant.server} denies the tool {rule.name}.", final=True)


def unknown_tools(agent: Agent, find: FindServer) -> Iterator[Wait]:
    """These hold no run back: a server may drop a tool at any time, and the rest still work."""
    for grant in agent.spec.tools:
        server = find(grant.server)
        if isinstance(server, Wait) or server.status.tools is None:
            continue
        if any(one.namespace == agent.metadata.namespace for one in server.spec.credentials):
            continue  # Another token may be shown other tools.
        if unknown := sorted(set(grant.allow) - set(server.status.tools)):
            yield Wait("ToolNotFound", f"ToolServer {grant.server} has no usable tool {', '.join(unknown)}.")
