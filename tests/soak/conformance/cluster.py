"""The suite's stage on the real cluster."""

import asyncio
from contextlib import suppress

import msgspec

from pinfold.client import AsyncPinfold, errors
from pinfold.client.runs import Waiting
from tests.cluster.harness.runs import SANDBOXES
from tests.conformance.stage import SYSTEM, Stage

_ENGINE = "app.kubernetes.io/component=engine"


class OnCluster(Stage):
    def __init__(self, models, control_url, parcels, kube):
        super().__init__(models, control_url, parcels)
        self._kube = kube

    async def begin(self, harness, format_):
        self._sdk = await self.exits.enter_async_context(AsyncPinfold(self._kube.namespace))
        self.user = await self._sdk.connection.user()
        await super().begin(harness, format_)

    async def apply(self, kind, name, **fields):
        manifest = self._kube.manifest(kind, name, **fields)
        await asyncio.to_thread(self._kube.apply, manifest)
        if kind == "Agent":  # The engine sees each kind through a watch of its own.
            await asyncio.to_thread(self._kube.wait, kind, name, _is_observed)

    async def get(self, kind, name):
        return await asyncio.to_thread(self._kube.get, kind, name)

    async def patch(self, kind, name, patch):
        await asyncio.to_thread(self._kube.patch, kind, name, patch)

    async def numbered(self, run):
        with suppress(errors.Unavailable):
            found = [one async for one in self._sdk.run(run).numbered(follow=False)]
            return [(number, msgspec.to_builtins(event)) for number, event in found if not isinstance(event, Waiting)]
        return []

    async def lose_pods(self):
        for claim in self._kube.list("SandboxClaim"):
            if pod := claim.get("status", {}).get("pod"):
                self._kube.delete("Pod", pod["name"], SANDBOXES)
                name = claim["metadata"]["name"]
                for state in self._kube.states("SandboxClaim", name):
                    if state is None or state["status"].get("pod") != pod:
                        break

    async def replace_engine(self):
        for pod in self._kube.list("Pod", SYSTEM, labels=_ENGINE):
            self._kube.delete("Pod", pod["metadata"]["name"], SYSTEM)
            self._kube.wait_gone("Pod", pod["metadata"]["name"], SYSTEM)
        self._kube.wait_rolled_out("pinfold-engine", SYSTEM)

    async def clear(self):
        await self._sdk.clear("helper", self.conversation, subject="")

    def logs(self):
        return "".join(
            self._kube.logs(pod["metadata"]["name"], SYSTEM) for pod in self._kube.list("Pod", SYSTEM, _ENGINE)
        )


def _is_observed(agent):
    return agent["status"]["observedGeneration"] == agent["metadata"]["generation"]
