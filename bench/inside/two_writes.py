"""Answers each claim with two writes, and decides, checks and refills nothing."""

import asyncio
import itertools
import sys

import msgspec
import uvloop

from pinfold.kube.client import Kube
from pinfold.kube.resources import PODS, Key, Resource

KIND = Resource("bench.pinfold.dev/v1", "FloorClaim", "floorclaims")


async def serve(namespace: str, *pods: str) -> None:
    async def bind(claim: str, pod: str) -> None:
        await kube.patch(PODS, Key(namespace, pod), {"metadata": {"labels": {"claim": claim}}})
        status = {"pod": pod, "conditions": [{"type": "Ready", "status": "True"}]}
        await kube.patch(KIND, Key(namespace, claim), {"status": status}, "status")

    in_turn = itertools.cycle(pods)
    async with Kube() as kube, asyncio.TaskGroup() as tasks:
        while True:  # A kind that is new refuses watches for a moment.
            async with kube.session.get(kube.url(KIND.collection(namespace)), params={"watch": "true"}) as response:
                async for line in response.content:
                    if (event := msgspec.json.decode(line) if response.ok else {}).get("type") == "ADDED":
                        tasks.create_task(bind(event["object"]["metadata"]["name"], next(in_turn)))
            await asyncio.sleep(0.2)


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
