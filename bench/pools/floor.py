"""The floor: the least that any controller must do for a warm claim."""

import inspect

from bench.inside import two_writes
from bench.inside.two_writes import KIND
from bench.pools.controllers import define, start_controller
from bench.pools.pool import Pool
from bench.site import bare_pod
from hack.install import installed_images
from pinfold.kube.resources import PODS

_RULES = [
    {"apiGroups": [""], "resources": ["pods"], "verbs": ["patch"]},
    {"apiGroups": ["bench.pinfold.dev"], "resources": ["*"], "verbs": ["watch", "patch"]},
]
_DEFINITION = {
    "metadata": {"name": "floorclaims.bench.pinfold.dev"},
    "spec": {
        "group": "bench.pinfold.dev",
        "names": {"kind": KIND.kind, "plural": KIND.plural},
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
    kind = KIND

    async def start(self) -> None:
        site, names = self._site, [f"floor-{index}" for index in range(self.size)]
        await define(site, _DEFINITION)
        await start_controller(site, _RULES, ["python", "-c", inspect.getsource(two_writes), site.namespace, *names])
        for name in names:
            await site.create(PODS, name, bare_pod(installed_images()["worker-plain"]), {"floor": ""})
        await self.refilled()
        self._offer({"profile": "floor"})

    async def refilled(self) -> None:
        await self._site.pods_ready(self._site.namespace, "floor", self.size)
