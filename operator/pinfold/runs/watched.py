"""What the engine watches, and the look-ups that it makes there."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from pinfold.api import Agent, AgentRun, Decision, ModelProvider, SandboxClaim, SandboxProfile, ToolServer
from pinfold.api.provider import SecretKeyRef
from pinfold.kube.cache import Cache
from pinfold.kube.resources import NAMESPACES, SECRETS, Json, Key
from pinfold.runs.agent_checks import price_problems, subagent_problems
from pinfold.runs.content import config_maps, files, skills
from pinfold.runs.references import Access, References, Wait
from pinfold.runs.tool_checks import name_problems, server_problems, unknown_tools
from pinfold.store.records import Owner

INHERIT_ANNOTATION = "pinfold.dev/inherit-from"
_MAX_SECRET_VALUE = 16_384


@dataclass(frozen=True)
class Namespace:
    uid: str
    """The UID that its data is kept under. The name is part of every key too, so only a namesake can inherit."""
    labels: Mapping[str, str]


def _namespace(raw: Json) -> Namespace:
    metadata = raw["metadata"]
    return Namespace(
        metadata.get("annotations", {}).get(INHERIT_ANNOTATION, metadata["uid"]), metadata.get("labels", {})
    )


def _secret(raw: Json) -> dict[str, str]:
    # Helm keeps whole releases in Secrets. Nothing that long is a key.
    data = raw.get("data") or {}
    return {key: value for key, value in data.items() if len(value) <= _MAX_SECRET_VALUE}


def _run(raw: Json) -> AgentRun:
    run = AgentRun.model_validate(raw)
    if not run.finished:
        return run
    # Finished runs pile up, and their input is never read again.
    return run.model_copy(update={"spec": run.spec.model_copy(update={"input": "", "files": None})})


class Watched:
    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.runs = Cache(Cache.of(AgentRun).resource, _run)
        self.claims = Cache.of(SandboxClaim)
        self.agents = Cache.of(Agent)
        self.decisions = Cache.of(Decision)
        self.profiles = Cache.of(SandboxProfile)
        self.providers = Cache.of(ModelProvider)
        self.tool_servers = Cache.of(ToolServer)
        self.namespaces = Cache(NAMESPACES, _namespace)
        self.config_maps = Cache(config_maps.CONFIG_MAPS, config_maps.parse, labels=config_maps.READABLE)
        self.secrets = Cache(SECRETS, _secret, namespace=namespace)

    @property
    def caches(self) -> list[Cache[Any]]:
        return [cache for cache in vars(self).values() if isinstance(cache, Cache)]

    def namespace_uid(self, name: str) -> str | None:
        namespace = self.namespaces.get(Key("", name))
        return namespace.uid if namespace else None

    def namespace_labels(self, name: str) -> Mapping[str, str] | None:
        namespace = self.namespaces.get(Key("", name))
        return namespace.labels if namespace else None

    def config_maps_of(self, namespace: str) -> config_maps.FindConfigMap:
        return lambda name: self.config_maps.get(Key(namespace, name))

    def owner(self, run: AgentRun) -> Owner | None:
        """None until the run's namespace has been seen."""
        namespace, spec = run.metadata.namespace, run.spec
        uid = self.namespace_uid(namespace)
        return None if uid is None else Owner(namespace, uid, spec.subject or "", spec.agent, spec.conversation)

    def credential(self, reference: SecretKeyRef) -> str | Wait:
        secret = self.secrets.get(Key(self.namespace, reference.name))
        place = f"Secret {self.namespace}/{reference.name}"
        if secret is None:
            return Wait("SecretNotFound", f"{place} does not exist.")
        if reference.key not in secret:
            return Wait("SecretNotFound", f"{place} has no key {reference.key}.")
        # A key that came from a file or from `echo` ends in a newline.
        value = base64.b64decode(secret[reference.key]).decode("utf-8-sig", "replace").strip()
        if not (value and value.isascii() and value.isprintable()):
            return Wait("SecretInvalid", f"{place} must hold one line of ASCII text under {reference.key}.")
        return value

    def access(self, namespace: str, provider_name: str, model_name: str) -> Access | Wait:
        provider, labels = self.providers.get(Key("", provider_name)), self.namespace_labels(namespace)
        if provider is None:
            return Wait("ProviderNotFound", f"ModelProvider {provider_name} does not exist.")
        if labels is None or not provider.spec.namespace_selector.matches(labels):
            return Wait("ProviderNotAllowed", f"ModelProvider {provider_name} does not select this namespace.")
        model = provider.spec.model(model_name)
        if model is None:
            return Wait("ModelNotFound", f"ModelProvider {provider_name} does not list the model {model_name}.")
        reference = provider.spec.api_key_secret_ref
        key = self.credential(reference) if reference else None
        return key if isinstance(key, Wait) else Access(provider, model, key)

    def tool_server(self, namespace: str, name: str) -> ToolServer | Wait:
        server, labels = self.tool_servers.get(Key("", name)), self.namespace_labels(namespace)
        if server is None:
            return Wait("ToolServerNotFound", f"ToolServer {name} does not exist.")
        if labels is None or not server.spec.namespace_selector.matches(labels):
            return Wait("ToolServerNotAllowed", f"ToolServer {name} does not select this namespace.")
        return server

    def references(self, namespace: str, agent_name: str) -> References | Wait:
        agent, labels = self.agents.get(Key(namespace, agent_name)), self.namespace_labels(namespace)
        if agent is None or labels is None:
            return Wait("AgentNotFound", f"Agent {agent_name} does not exist in this namespace.")
        access = self.access(namespace, agent.spec.model.provider, agent.spec.model.name)
        find_server = partial(self.tool_server, namespace)
        loaded = skills.load(agent.spec.skills, self.config_maps_of(namespace))
        problems = chain(
            name_problems(agent),
            server_problems(agent, find_server),
            price_problems(agent, access),
            subagent_problems(agent, lambda name: self.agents.get(Key(namespace, name))),
            [loaded] if isinstance(loaded, Wait) else [],
        )
        profiles = {profile.metadata.name: profile for profile in self.profiles.values()}
        doubt = next(unknown_tools(agent, find_server), None)
        return References(
            agent,
            labels,
            access,
            profiles,
            next(problems, None),
            doubt,
            skills="" if isinstance(loaded, Wait) else skills.digest(loaded),
            files_problem=partial(files.problem, self.config_maps_of(namespace)),
        )
