"""The control plane with thousands of finished runs, and as many claims that queue at a full profile."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

import aiohttp

from bench import agents, meters
from bench.figures import Figure, Samples, Target, since
from bench.mirror import Mirror, is_gone
from bench.pools.pool import PinfoldPool
from bench.rows.claims import one_at_a_time
from bench.site import CLAIMS, RUNS, Site, eventually
from hack.install import NAMESPACE
from hack.rollout import wait_for_deployments
from pinfold.kube.resources import PODS, Json, Key, Resource

_COMPONENTS = ("operator", "engine")
_CREATORS = 8
_IDLE_SECONDS = 10
# The engine's periodic check of its admission policy: a review and some dry runs.
_STORE_NOTHING = ("POST selfsubjectreviews", "POST accesstickets")


class Stage(NamedTuple):
    objects: int
    start_up: dict[str, float]
    peak_megabytes: dict[str, float]
    claims: Samples


async def rows(site: Site) -> AsyncIterator[Figure]:
    await agents.scripted_model(site)
    claims = site.size(15, 2)
    pool = PinfoldPool(site, 3 * claims)
    await pool.start()
    full = await site.profile(1, maxPods=1)
    agent = await agents.agent(site, "deepagents", await site.profile(0, harness="deepagents"))
    await site.create(CLAIMS, "zz", {"profile": full})  # It holds the one pod, and by its name is deleted last.
    system = site.mirror(PODS, NAMESPACE)
    site.stack.push_async_callback(_empty, site)

    stages: list[Stage] = []
    for objects in (0, site.size(1000, 10), site.size(10_000, 100)):
        await _store(site, range(stages[-1].objects if stages else 0, objects), agent, full)
        start_up = {name: await _restart(site, system, name) for name in _COMPONENTS}
        await asyncio.to_thread(wait_for_deployments, NAMESPACE)
        await _at_rest(site)
        timings = (await one_at_a_time([pool], claims))[pool.name]
        stages.append(Stage(objects, start_up, {name: await _peak(site, name) for name in _COMPONENTS}, timings))

    none, few, many = stages
    prefix, against = f"{many.objects:,} runs and claims", f"with {few.objects:,}"
    for name in _COMPONENTS:
        value, reference = many.start_up[name], few.start_up[name]
        parts = {str(stage.objects): stage.start_up[name] for stage in stages}
        yield Figure(f"{prefix}: {name} start-up", "ms", value, against, reference, Target(10), parts=parts)
        empty, reference, value = (stage.peak_megabytes[name] for stage in stages)
        yield Figure(f"{prefix}: {name} peak memory", "MB", value, "with none", empty, Target(margin=300))
        yield Figure(f"{prefix}: {name} growth in memory", "MB", value - empty, against, reference - empty, Target(10))
    for stage in (few, many):
        measure = f"{stage.objects:,} runs and claims: warm claim to Ready"
        yield Figure.at(50, measure, stage.claims, "with none", none.claims, Target(1.2))

    await asyncio.sleep(2.5)  # The pool's counts follow its claims.
    before = await meters.api_writes(site.kube)
    await asyncio.sleep(_IDLE_SECONDS)
    writes = await meters.api_writes(site.kube) - before
    for kind in _STORE_NOTHING:
        del writes[kind]
    measure = f"{prefix}: writes in {_IDLE_SECONDS} idle seconds"
    yield Figure(measure, "", writes.total(), target=Target(margin=0), parts=dict(writes))


async def _store(site: Site, numbers: range, agent: str, profile: str) -> None:
    """Create the objects, and wait until each has its status. A run that is born cancelled ends without a pod."""

    async def create() -> None:
        for number in pending:
            await site.create(RUNS, f"stored-{number}", {"agent": agent, "input": "Hello. " * 30, "cancel": True})
            await site.create(CLAIMS, f"stored-{number}", {"profile": profile})

    async def answered() -> bool:
        for kind in (RUNS, CLAIMS):
            async for obj in site.kube.items(kind, site.namespace):
                if not obj.get("status", {}).get("conditions"):
                    return False
        return True

    pending = iter(numbers)
    await asyncio.gather(*(create() for _ in range(_CREATORS)))
    await _at_rest(site)
    await eventually("a status on every object", answered, 2)


async def _at_rest(site: Site) -> None:
    async def resting() -> bool:
        before = await meters.cpu_ms(site)
        await asyncio.sleep(1)
        used = await meters.cpu_ms(site) - before
        return sum(used[name] for name in _COMPONENTS) < 200

    await eventually("the control plane to come to rest", resting, 0)


async def _restart(site: Site, system: Mirror, component: str) -> float:
    """Replace the pods. Returns the milliseconds from the old ones' deletion until the new ones all answer as ready."""
    old = [pod["metadata"]["name"] for pod in await site.control_plane(component)]

    def is_new(pod: Json) -> bool:
        metadata = pod["metadata"]
        return metadata["labels"].get("app.kubernetes.io/component") == component and metadata["name"] not in old

    async def ready() -> bool:
        answers = 0
        for pod in list(filter(is_new, system.objects.values())):
            with suppress(KeyError, aiohttp.ClientError):
                async with http.get(meters.metrics_url(pod, "readyz")):
                    answers += 1
        return answers == len(old)

    began = time.perf_counter()
    for name in old:
        await site.kube.delete(PODS, Key(NAMESPACE, name))
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        await eventually(f"the {component} to start", ready, 0.05)
    took = since(began)
    for name in old:
        await system.until(name, is_gone)
    return took


async def _peak(site: Site, component: str) -> float:
    return (
        max([await meters.process_fact(pod, "status", "VmHWM") for pod in await site.control_plane(component)])
        * 1.024e-3
    )


async def _empty(site: Site) -> None:
    """A page at a time, since the namespace's controller would time out on so many."""

    async def delete(kind: Resource) -> None:
        while (await site.kube.request("DELETE", kind.collection(site.namespace), params={"limit": "250"}))["items"]:
            pass

    await asyncio.gather(delete(CLAIMS), delete(RUNS))
