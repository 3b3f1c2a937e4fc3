"""What the API server, the kubelet and the kernel say was spent."""

import asyncio
import os
import re
from collections import Counter
from pathlib import Path
from statistics import mean

import aiohttp
from msgspec import Struct

from bench.site import Site, kubectl_exec
from hack.binaries.layout import NODE_NAME
from pinfold.kube.client import Kube
from pinfold.kube.process import METRICS_PORT
from pinfold.kube.resources import Json

_WRITING = {"POST", "PUT", "PATCH", "APPLY", "DELETE"}
_ETCD_METRICS = "http://127.0.0.1:2379/metrics"


async def _api_metrics(kube: Kube) -> str:
    async with kube.session.get(kube.url("/metrics"), headers={"Accept-Encoding": "identity"}) as response:
        response.raise_for_status()
        return await response.text()


async def api_writes(kube: Kube) -> Counter[str]:
    """Requests to write so far, refused ones too, by keys such as `PATCH pods/status`. Leases are left out."""
    writes: Counter[str] = Counter()
    for labels, count in re.findall(r"^apiserver_request_total\{(.*)\} (\S+)$", await _api_metrics(kube), re.MULTILINE):
        label = dict(re.findall(r'(\w+)="([^"]*)"', labels))
        if label["verb"] in _WRITING and label["resource"] != "leases":
            writes[f"{label['verb']} {label['resource']}/{label['subresource']}".rstrip("/")] += int(float(count))
    return writes


def metrics_url(pod: Json, path: str = "metrics") -> str:
    return f"http://{pod['status']['podIP']}:{METRICS_PORT}/{path}"


async def cpu_ms(site: Site) -> Counter[str]:
    """The milliseconds of CPU that each process of the control plane has used. Replicas are added up."""
    used: Counter[str] = Counter()

    def add(name: str, metrics: str) -> None:
        used[name] += round(1000 * float(re.findall(r"^process_cpu_seconds_total (\S+)$", metrics, re.MULTILINE)[0]))

    urls = [(name, metrics_url(pod)) for name in ("operator", "engine") for pod in await site.control_plane(name)]
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        for name, url in [*urls, ("etcd", _ETCD_METRICS)]:
            async with http.get(url) as response:
                add(name, await response.text())
    add("API server", await _api_metrics(site.kube))
    return used


async def process_fact(pod: Json, file: str, name: str) -> int:
    """A number from /proc about a pod's main process."""
    text = await kubectl_exec(pod["metadata"]["namespace"], pod["metadata"]["name"], "cat", f"/proc/1/{file}")
    return int(re.findall(rf"^{name}:\s*(\d+)", text, re.MULTILINE)[0])


async def resident_megabytes(namespace: str, pod: str) -> float:
    """Of a pod's Python processes and their children. Unlike a working set, it counts shared files in every pod."""
    text = await kubectl_exec(namespace, pod, "sh", "-c", "cat /proc/[0-9]*/status 2>/dev/null; true")
    sizes = re.findall(r"^Name:\s*(\S+)(?:\n(?!Name:).*)*?\nVmRSS:\s*(\d+)", text, re.MULTILINE)
    return sum(int(size) for name, size in sizes if name not in ("sh", "cat", "sleep")) * 1024 / 1e6


async def pod_megabytes(kube: Kube, pods: list[Json]) -> float:
    """The mean working set of some pods, by a sample that the kubelet takes after this call."""
    uids = {pod["metadata"]["uid"] for pod in pods}

    async def sample() -> dict[str, Json]:
        summary = await kube.request("GET", f"/api/v1/nodes/{NODE_NAME}/proxy/stats/summary?only_cpu_and_memory=true")
        return {pod["podRef"]["uid"]: pod["memory"] for pod in summary["pods"] if "memory" in pod}

    old = await sample()
    async with asyncio.timeout(60):
        while True:
            new = await sample()
            if fresh := [new[uid] for uid in uids & new.keys() if new[uid]["time"] != old.get(uid, {}).get("time")]:
                return float(mean(memory["workingSetBytes"] for memory in fresh) / 1e6)
            await asyncio.sleep(0.5)


def busy_ms() -> float:
    """The CPU time that the whole machine has used."""
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return 1000 * (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


class Load(Struct):
    busy_cores: float
    """Over one second in which the benchmark does nothing."""
    load_average: float


async def load() -> Load:
    before = busy_ms()
    await asyncio.sleep(1)
    return Load(round((busy_ms() - before) / 1000, 2), round(os.getloadavg()[0], 2))
