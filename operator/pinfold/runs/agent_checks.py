"""What can be wrong with an Agent, beyond its profile and its model."""

from collections.abc import Callable, Iterator

from pinfold.api import Agent
from pinfold.runs.references import Access, Wait
from pinfold.store.delegations import MAX_DEPTH

FindAgent = Callable[[str], Agent | None]


def price_problems(agent: Agent, access: Access | Wait) -> Iterator[Wait]:
    if agent.spec.limits.max_cost is not None and isinstance(access, Access) and access.model.prices is None:
        message = (
            f"limits.maxCost needs both prices of {access.model.name} in ModelProvider {agent.spec.model.provider}."
        )
        yield Wait("ModelHasNoPrice", message, final=True)


def subagent_problems(agent: Agent, find: FindAgent) -> Iterator[Wait]:
    # An agent that has been walked at one depth need not be walked again at that depth.
    walked: set[tuple[str, int]] = set()

    def walk(parent: Agent, path: list[str]) -> Iterator[Wait]:
        for name in (subagent.agent for subagent in parent.spec.subagents):
            chain = " -> ".join([*path, name])
            if name in path:
                yield Wait("SubagentCycle", f"Subagents form a cycle: {chain}.", final=True)
            elif len(path) > MAX_DEPTH:
                yield Wait("SubagentsTooDeep", f"Subagents go more than {MAX_DEPTH} deep: {chain}.", final=True)
            elif (child := find(name)) is None:
                yield Wait("SubagentNotFound", f"Agent {name} does not exist in this namespace: {chain}.")
            elif (name, len(path)) not in walked:
                walked.add((name, len(path)))
                yield from walk(child, [*path, name])

    return walk(agent, [agent.metadata.name])
