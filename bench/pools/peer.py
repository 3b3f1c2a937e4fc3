"""The peer: the controller of kubernetes-sigs/agent-sandbox, from a binary and manifests that the caller supplies."""

import yaml

from bench.pools.controllers import define, start_controller
from bench.pools.pool import Pool
from bench.site import bare_pod, eventually
from hack.install import installed_images
from pinfold.kube.resources import Resource

_API = "extensions.agents.x-k8s.io/v1beta1"
_TEMPLATES = Resource(_API, "SandboxTemplate", "sandboxtemplates")
_POOLS = Resource(_API, "SandboxWarmPool", "sandboxwarmpools")
_SANDBOXES = Resource("agents.x-k8s.io/v1beta1", "Sandbox", "sandboxes")

_STANDALONE = [
    "--extensions",
    "--leader-elect=false",
    "--enable-webhook=false",
    "--metrics-bind-address=127.0.0.1:0",
    "--health-probe-bind-address=127.0.0.1:0",
]
TUNING = [
    # Its performance guide's settings for the most throughput.
    "--kube-api-qps=1000",
    "--kube-api-burst=2000",
    "--sandbox-concurrent-workers=400",
    "--sandbox-claim-concurrent-workers=400",
    "--sandbox-warm-pool-concurrent-workers=10",
    "--sandbox-template-concurrent-workers=2",
    # And each flag that its help offers for bursts or for fewer writes.
    "--api-connections=4",
    "--separate-watch-connection",
    "--cache-label-selectors",
    "--disable-claim-events",
    "--disable-claim-observability-annotations",
    "--sandbox-write-behind-window=250ms",
    "--sandbox-warm-pool-replenish-delay=1s",
]


class PeerPool(Pool):
    name = "agent-sandbox"
    kind = Resource(_API, "SandboxClaim", "sandboxclaims")

    async def start(self) -> None:
        site, options = self._site, self._site.options
        assert options.peer_binary and options.peer_manifests
        files = sorted(options.peer_manifests.rglob("*.yaml"))
        objects = [obj for file in files for obj in yaml.load_all(file.read_text(), yaml.CSafeLoader) if obj]
        for obj in objects:
            if obj.get("kind") == "CustomResourceDefinition":
                # Only the stored version is used, so it needs no conversion webhook.
                stored = [version for version in obj["spec"]["versions"] if version["storage"]]
                await define(site, obj | {"spec": obj["spec"] | {"versions": stored, "conversion": None}})
        rules = [rule for obj in objects if obj.get("kind") == "ClusterRole" for rule in obj["rules"]]
        command = ["/controller", *_STANDALONE, *TUNING, *options.peer_flags]
        await start_controller(site, rules, command, str(options.peer_binary))
        pod = {"metadata": {"labels": {"peer": "pod"}}, "spec": bare_pod(installed_images()["worker-plain"])}
        await site.create(_TEMPLATES, "peer", {"podTemplate": pod})
        await site.create(_POOLS, "peer", {"replicas": self.size, "sandboxTemplateRef": {"name": "peer"}})
        await self.refilled()
        self._offer({"warmPoolRef": {"name": "peer"}})

    async def refilled(self) -> None:
        site = self._site

        async def full() -> bool:
            pool = await site.kube.get(_POOLS, site.key("peer")) or {}
            if pool.get("status", {}).get("readyReplicas") != self.size:
                return False
            owners = [each["metadata"]["ownerReferences"] async for each in site.kube.items(_SANDBOXES, site.namespace)]
            return [owner["kind"] for (owner,) in owners] == [_POOLS.kind] * self.size

        await eventually("the peer's pool", full)
        await site.pods_ready(site.namespace, "peer", self.size)
