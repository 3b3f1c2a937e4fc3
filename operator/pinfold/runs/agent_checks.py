"""What can be wrong with an Agent's model, runtime and subagents."""

from collections.abc import Iterator

from pinfold.api import Agent
from pinfold.api.agent import MAX_SUBAGENT_DEPTH, AgentSpec
from pinfold.harnesses.descriptors import Descriptor, describe
from pinfold.runs.references import Wait
from pinfold.runs.surroundings import DISABLED, Surroundings, unlisted
from pinfold.store.records import Pin


def model_problems(spec: AgentSpec, harness: Descriptor, around: Surroundings) -> Iterator[Wait]:
    if spec.model is None:
        yield Wait("ModelRequired", f"The harness {harness.id} needs a model.", True, "spec.model")
        return
    name, provider = spec.model.provider, around.provider(spec.model.provider)
    if isinstance(provider, Wait):
        yield provider.at("spec.model.provider")
        return
    if provider.spec.format not in (formats := harness.report.model_formats):
        message = (
            f"The harness {harness.id} speaks only the {' or '.join(formats)} format,"
            f" and ModelProvider {name} speaks {provider.spec.format}."
        )
        yield Wait("ModelFormatUnsupported", message, True, "spec.model.provider")
    if (model := provider.spec.model(spec.model.name)) is None:
        yield unlisted(name, spec.model.name).at("spec.model.name")
    elif spec.limits.max_cost is not None and model.prices is None:
        message = f"limits.maxCost needs both prices of {model.name} in ModelProvider {name}."
        yield Wait("ModelHasNoPrice", message, True, "spec.limits.maxCost")
    if isinstance(key := around.api_key(provider), Wait):
        yield key.at("spec.model.provider")


def runtime_problems(spec: AgentSpec, pin: Pin, around: Surroundings) -> Iterator[Wait]:
    # In a conversation that stays here, these two are meant for the harness that the Agent has moved to.
    if spec.harness.id == pin.harness and spec.model:
        yield Wait("FieldNotTaken", f"On {pin.harness}, the runtime chooses its own model.", True, "spec.model")
    if spec.harness.id == pin.harness and spec.sandbox_profile:
        yield Wait("FieldNotTaken", f"The harness {pin.harness} runs in no sandbox.", True, "spec.sandboxProfile")
    if not around.agentcore_enabled:
        yield DISABLED.at("spec.harness.id")
    elif isinstance(name := pin.options.get("runtime"), str) and isinstance(found := around.runtime(name[:253]), Wait):
        yield found.at("spec.harness.options.runtime")


def subagent_problems(agent: Agent, around: Surroundings) -> Iterator[Wait]:
    """The first problem on the way down from each subagent."""
    budgeted = agent.spec.limits.max_tokens or agent.spec.limits.max_cost
    # An agent that has been found sound at one depth need not be walked again at that depth.
    sound: set[tuple[str, int]] = set()

    def walk(name: str, path: list[str]) -> Wait | None:
        chain = " -> ".join([*path, name])
        if name in path:
            return Wait("SubagentCycle", f"Subagents form a cycle: {chain}.", final=True)
        if len(path) > MAX_SUBAGENT_DEPTH:
            return Wait("SubagentsTooDeep", f"Subagents go more than {MAX_SUBAGENT_DEPTH} deep: {chain}.", final=True)
        if (child := around.find_agent(name)) is None:
            return Wait("SubagentNotFound", f"Agent {name} does not exist in this namespace: {chain}.", absent=True)
        if budgeted and describe(harness := child.spec.harness.id).lacks("usage"):
            message = f"limits.maxTokens and maxCost cannot bound a subagent on {harness}, which has no usage: {chain}."
            return Wait("CapabilityUnsupported", message, final=True)
        for below in () if (name, len(path)) in sound else child.spec.subagents:
            if problem := walk(below.agent, [*path, name]):
                return problem
        sound.add((name, len(path)))
        return None

    for index, subagent in enumerate(agent.spec.subagents):
        if problem := walk(subagent.agent, [agent.metadata.name]):
            yield problem.at(f"spec.subagents[{index}].agent")
