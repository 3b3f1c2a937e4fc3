"""The catalog: each descriptor, with what this cluster offers for it."""

import json
from collections.abc import Iterable
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from pinfold.api import AgentCoreRuntime, ModelProvider, SandboxProfile
from pinfold.api.agent import DEFAULT_HARNESS
from pinfold.api.catalog import Catalog, Harness, OfferedModel
from pinfold.harnesses.descriptors import BUILT_IN, CAPABILITIES, FILE_CAPABILITIES, Descriptor, describe
from pinfold.runs.references import Wait
from pinfold.runs.surroundings import Surroundings


def fingerprint(*parts: object) -> str:
    return sha256(json.dumps(msgspec.to_builtins(parts), sort_keys=True).encode()).hexdigest()


def catalog(
    around: Surroundings,
    profiles: Iterable[SandboxProfile],
    providers: Iterable[ModelProvider],
    runtimes: Iterable[AgentCoreRuntime],
) -> Catalog:
    """It holds no count, address or message, so it changes only when what may be chosen does."""
    profiles = sorted(profiles, key=lambda profile: profile.metadata.name)
    allowed = sorted(
        (provider for provider in providers if around.selected_by(provider.spec.namespace_selector)),
        key=lambda provider: provider.metadata.name,
    )
    others = {profile.spec.harness for profile in profiles if profile.spec.harness} - BUILT_IN.keys()
    harnesses = [_entry(describe(id_), around, profiles, allowed) for id_ in (*BUILT_IN, *sorted(others))]
    harnesses = [_hosted(one, around, runtimes) if one.execution == "provider" else one for one in harnesses]
    return Catalog(harnesses, fingerprint(harnesses))


def _entry(
    harness: Descriptor, around: Surroundings, profiles: list[SandboxProfile], providers: list[ModelProvider]
) -> Harness:
    own = [profile for profile in profiles if profile.spec.harness == harness.id]
    usable = [profile for profile in own if around.selected_by(profile.spec.namespace_selector)]
    reason = _trouble(own, usable)
    readable = [kind for kind, capability in FILE_CAPABILITIES.items() if not harness.lacks(capability)]
    models = [
        OfferedModel(provider.metadata.name, model.name, [kind for kind in readable if kind in model.input_types])
        for provider in providers
        if provider.spec.format in harness.report.model_formats
        for model in provider.spec.models
    ]
    return Harness(
        id=harness.id,
        default=harness.id == DEFAULT_HARNESS,
        available=reason is None,
        reason=reason,
        certification=harness.report.certification,
        execution=harness.execution,
        sdk=harness.report.sdk,
        backends=[run.backend for run in harness.report.runs],
        model_formats=list(harness.report.model_formats),
        capabilities={name: harness.capability(name) for name in CAPABILITIES},
        options_schema=harness.options_schema,
        profiles=[profile.metadata.name for profile in usable],
        models=models,
    )


def _hosted(harness: Harness, around: Surroundings, runtimes: Iterable[AgentCoreRuntime]) -> Harness:
    """Its schema offers the runtimes that can be used."""
    found = {name: around.runtime(name) for name in sorted(runtime.metadata.name for runtime in runtimes)}
    usable = [name for name, access in found.items() if not isinstance(access, Wait)]
    reasons = (one.reason for one in (*found.values(), around.runtime("")) if isinstance(one, Wait))
    schema = harness.options_schema
    offered = {"properties": {"runtime": schema["properties"]["runtime"] | {"enum": usable}}} if usable else {}
    reason = None if usable else next(reasons)
    return replace(harness, available=bool(usable), reason=reason, options_schema=schema | offered, profiles=[])


def _trouble(own: list[SandboxProfile], usable: list[SandboxProfile]) -> str | None:
    if not usable:
        return "ProfileNotAllowed" if own else "HarnessDisabled"
    stalls = [one for profile in usable if (one := profile.status.condition("Stalled")) and one.status == "True"]
    return stalls[0].reason if len(stalls) == len(usable) else None
