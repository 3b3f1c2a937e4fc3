"""Looking up what an Agent names. The same code sets an Agent's conditions and holds back its runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from kubernetes.utils import parse_quantity

from pinfold.api import Agent, AgentRun, ModelProvider, SandboxProfile
from pinfold.api.fields import seconds
from pinfold.api.provider import ProvidedModel
from pinfold.store.records import Limits, Pin, Plan
from pinfold_worker.protocol import ModelChoice, Turn

MAX_STATE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Wait:
    """Why something cannot go on. GitOps applies things in any order, so what is only missing is waited for."""

    reason: str
    message: str
    final: bool = False
    """The Agent is wrong as it is written. Its runs fail rather than wait."""


@dataclass(frozen=True)
class Access:
    """All that it takes to call one model."""

    provider: ModelProvider
    model: ProvidedModel
    api_key: str | None


@dataclass(frozen=True)
class References:
    """A snapshot of an Agent and its surroundings."""

    agent: Agent
    namespace_labels: Mapping[str, str]
    access: Access | Wait
    profiles: Mapping[str, SandboxProfile]
    lacking: Wait | None = None
    """The first problem with anything else that the Agent names."""
    doubt: Wait | None = None
    """A problem that shows on the Agent, and that its runs go on without."""
    skills: str = ""
    """Their digest."""
    files_problem: Callable[[AgentRun], Wait | None] = lambda _: None

    def pin(self, held: Pin | None = None) -> Pin:
        """A conversation follows its Agent, but for a change of harness."""
        harness = self.agent.spec.harness
        if held and held.harness != harness.id:
            return held
        return Pin(harness.id, harness.options, self.agent.spec.sandbox_profile or harness.id.replace("_", "-"))

    def profile(self, pin: Pin) -> SandboxProfile | Wait:
        profile = self.profiles.get(pin.profile)
        if profile is None:
            return Wait("ProfileNotFound", f"SandboxProfile {pin.profile} does not exist.")
        if not profile.spec.namespace_selector.matches(self.namespace_labels):
            return Wait("ProfileNotAllowed", f"SandboxProfile {pin.profile} does not select this namespace.")
        if profile.spec.harness != pin.harness:
            loads = f"the harness {profile.spec.harness}" if profile.spec.harness else "no harness"
            return Wait("HarnessMismatch", f"SandboxProfile {pin.profile} loads {loads}, not {pin.harness}.")
        return profile

    def problem(self) -> Wait | None:
        found = (self.profile(self.pin()), self.access, self.lacking, self.doubt)
        return next((problem for problem in found if isinstance(problem, Wait)), None)

    def plan(self, run: AgentRun, held: Pin | None) -> Plan | Wait:
        spec, pin = self.agent.spec, self.pin(held)
        profile = self.profile(pin)
        if isinstance(profile, Wait):
            return profile
        if isinstance(self.access, Wait):
            return self.access
        if self.lacking:
            return self.lacking
        turn = Turn(
            run=run.metadata.uid,
            input=run.spec.input,
            instructions=spec.instructions,
            harness=pin.harness,
            options=pin.options,
            model=ModelChoice(self.access.provider.spec.format, spec.model.name, self.access.model.max_output_tokens),
            builtin_tools=list(spec.builtin_tools),
            keep=run.spec.conversation is not None,
            files=bool(run.spec.files),
            skills=self.skills,
            brokered=spec.brokered,
        )
        cost = None if spec.limits.max_cost is None else Decimal(spec.limits.max_cost)
        limits = Limits(seconds(spec.limits.timeout), spec.limits.max_tool_calls, spec.limits.max_tokens, cost)
        max_bytes = int(parse_quantity(profile.spec.workspace_size)) + MAX_STATE_BYTES
        return Plan(turn, pin.profile, spec.model.provider, limits, max_bytes)
