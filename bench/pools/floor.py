"""The floor: a process that answers each claim with two writes, and decides, checks and refills nothing."""

import asyncio
import itertools
import sys

import uvloop

from bench.mirror import changes
from bench.pools.definitions import define
from bench.pools.pool import Pool
from bench.site import bare_pod
from hack.install import installed_images
from pinfold.kube.client import Kube
from pinfold.kube.resources import PODS, Key, Resource

_KIND = Resource("bench.pinfold.dev/v1", "FloorClaim", "floorclaims")
_DEFINITION = {
    "metadata": {"name": "floorclaims.bench.pinfold.dev"},
    "spec": {
        "group": "bench.pinfold.dev",
        "names": {"kind": _KIND.kind, "plural": _KIND.plural},
        "scope": "Namespaced",
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


class FloorPool(Pool):
    name = "two-write loop"
    kind = _KIND

    async def start(self) -> None:
        site, names = self._site, [f"floor-{index}" for index in range(self.size)]
        await define(site, _DEFINITION)
        for name in names:
            await site.create(PODS, name, bare_pod(installed_images()["worker-plain"]), {"floor": ""})
        await site.spawn(sys.executable, "-m", __name__, site.namespace, *names)
        await self.refilled()
        self._offer({"profile": "floor"})

    async def refilled(self) -> None:
        await self._site.pods_ready(self._site.namespace, "floor", self.size)


async def _serve(namespace: str, *pods: str) -> None:
    async def bind(claim: str, pod: str) -> None:
        await kube.patch(PODS, Key(namespace, pod), {"metadata": {"labels": {"claim": claim}}})
        status = {"pod": pod, "conditions": [{"type": "Ready", "status": "True"}]}
        await kube.patch(_KIND, Key(namespace, claim), {"status": status}, "status")

    in_turn = itertools.cycle(pods)
    async with Kube() as kube, asyncio.TaskGroup() as tasks:
        async for type_, claim in changes(kube, _KIND, namespace):
            if type_ == "ADDED":
                tasks.create_task(bind(claim["metadata"]["name"], next(in_turn)))


if __name__ == "__main__":
    uvloop.run(_serve(*sys.argv[1:]))
