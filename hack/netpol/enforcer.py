"""Keeps the kernel's rules in step with the cluster."""

import asyncio
import json
import subprocess
import time

import httpx

from hack.kubeconfig import client_settings
from hack.netpol import ruleset
from hack.netpol.policies import Json, Pod
from hack.netpol.sources import Attachment, follow_cni, mirror
from hack.netpol.switches import Switches


class Enforcer:
    def __init__(self, pod_cidr: str) -> None:
        self.pod_cidr = pod_cidr
        self.pods: dict[str, Json] = {}
        self.namespaces: dict[str, Json] = {}
        self.policies: dict[str, Json] = {}
        self.attachments: dict[str, Attachment] = {}
        self.switches = Switches()
        self.stale = asyncio.Event()
        self.applied = ""
        self.timer: asyncio.TimerHandle | None = None

    async def run(self, socket_path: str) -> None:
        async with httpx.AsyncClient(**client_settings()) as client, asyncio.TaskGroup() as tasks:
            # No pod is known before the policies are, so a restart opens nothing.
            tasks.create_task(
                mirror(client, "/apis/networking.k8s.io/v1/networkpolicies", self.policies, self.stale.set)
            )
            await self.stale.wait()
            tasks.create_task(mirror(client, "/api/v1/namespaces", self.namespaces, self.stale.set))
            tasks.create_task(mirror(client, "/api/v1/pods", self.pods, self.stale.set))
            tasks.create_task(follow_cni(self.attachments, self.stale.set))
            self.apply()
            async with await asyncio.start_unix_server(self.take_switches, socket_path):
                while await self.stale.wait():
                    self.stale.clear()
                    self.apply()

    async def take_switches(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            self.switches = Switches(**json.loads(await reader.readline()))
            self.apply()
            writer.write(b"applied\n")
        finally:
            writer.close()

    def apply(self) -> None:
        network = self.network()
        if (script := ruleset.script(network)) != self.applied:
            subprocess.run(["nft", "-f", "-"], input=script, text=True, check=True)
            self.applied = script
        if self.timer:
            self.timer.cancel()
        if network.exempt:
            self.timer = asyncio.get_running_loop().call_later(0.05, self.stale.set)

    def network(self) -> ruleset.Network:
        attachments, switches = self.attachments.values(), self.switches
        return ruleset.Network(
            pod_cidr=self.pod_cidr,
            pods=[_pod(each.ip, self.pods[each.pod_uid]) for each in attachments if each.pod_uid in self.pods],
            namespaces={ns["metadata"]["name"]: ns["metadata"]["labels"] for ns in self.namespaces.values()},
            policies=list(self.policies.values()) if switches.enforce else [],
            fail_open=not switches.enforce or switches.delay > 0,
            exempt=[each.ip for each in attachments if time.monotonic() - each.since < switches.delay],
            cut_off=[each.ip for each in attachments if each.pod_uid in switches.cut_off],
        )


def _pod(ip: str, pod: Json) -> Pod:
    containers = [*pod["spec"]["containers"], *pod["spec"].get("initContainers", [])]
    ports = [port for container in containers for port in container.get("ports", []) if "name" in port]
    named = {(port["name"], port["protocol"]): port["containerPort"] for port in ports}
    return Pod(ip, pod["metadata"]["namespace"], pod["metadata"].get("labels", {}), named)
