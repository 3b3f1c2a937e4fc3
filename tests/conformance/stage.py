"""What a check can do. A subclass supplies the objects' store, the events, and the faults."""

import asyncio
import base64
import secrets
from contextlib import AsyncExitStack
from typing import NamedTuple

import aiohttp

from tests.faults.logs import TERMINAL, check_log
from tests.tools.server import TOKEN, TOOLS

SYSTEM = "pinfold-system"
VENDORS_MODELS = {"OpenAI": ["gpt-5"], "Anthropic": ["claude-haiku-4-5", "claude-opus-4-6"]}
# For a real model. The scripted one does the same without being told.
INSTRUCTIONS = """You are being tested. Each line of the user's last message is a step. Take them in order, exactly.
/say TEXT: write the text.  /think TEXT: think about the text.  /shell COMMAND: call the tool shell with that command.
/call NAME JSON: call that tool with those arguments.  /and NAME JSON: the same, in one reply with the call before it.
/history: quote every earlier message word for word, or write "none".
Never repeat a call that failed. If you called tools, end by quoting all of their results word for word."""


class Model(NamedTuple):
    url: str
    key: str
    name: str = "scripted"


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


def of(events, kind):
    return [event for event in events if event["type"] == kind]


def warnings(events):
    return [event["code"] for event in of(events, "warning")]


async def until(check):
    async with asyncio.timeout(120):
        while not (result := await check()):
            await asyncio.sleep(0.02)
    return result


class Stage:
    runtime = None
    """The AgentCore app, which a fixture sets."""

    def __init__(self, models, control_url, parcels):
        self.models, self.parcels = models, parcels
        """By format."""
        self.exits = AsyncExitStack()
        self.conversation = unique("chat")
        self._control_url, self._prefix, self._provided = control_url, unique("check"), {}

    async def begin(self, harness, format_):
        self.harness, self.format = harness, format_
        self._control = await self.exits.enter_async_context(aiohttp.ClientSession(self._control_url))
        keys = {name: model.key for name, model in self.models.items()} | {"tools": TOKEN}
        data = {name: base64.b64encode(key.encode()).decode() for name, key in keys.items()}
        await self.apply("Secret", self._prefix, namespace=SYSTEM, data=data)
        for name, model in self.models.items():
            prices = {"inputPricePerMillion": "1", "outputPricePerMillion": "2"}
            names = dict.fromkeys([model.name, *VENDORS_MODELS[name]])
            models = [{"name": one, "inputTypes": ["Text", "Image", "PDF"], **prices} for one in names]
            spec = {"namespaceSelector": {}, "format": name, "baseURL": model.url, "models": models}
            await self.apply("ModelProvider", self._provider(name), spec=spec | {"apiKeySecretRef": self._key(name)})
        await self.agent()

    def _provider(self, format_):
        return f"{self._prefix}-{format_.lower()}"

    def _key(self, name):
        return {"name": self._prefix, "key": name}

    async def agent(self, name="helper", on=None, model_name=None, **spec):
        harness, format_ = (on, on.formats[0]) if on else (self.harness, self.format)
        if harness.id not in self._provided:
            self._provided[harness.id] = await self.exits.enter_async_context(harness.provide(self))
        model = {"provider": self._provider(format_), "name": model_name or self.models[format_].name}
        usual = {"harness": {"id": harness.id}, "model": model, "instructions": INSTRUCTIONS}
        spec = usual | self._provided[harness.id] | spec
        await self.apply("Agent", name, spec={key: value for key, value in spec.items() if value is not None})

    async def tools(self, url=None, **grant):
        """A ToolServer, by default the parcel service, and a grant of it for an Agent."""
        name = unique("tools")
        spec = {"namespaceSelector": {}, "url": url or self.parcels.url, "bearerTokenSecretRef": self._key("tools")}
        await self.apply("ToolServer", name, spec=spec)
        return {"server": name, "allow": TOOLS} | grant

    async def start(self, input, **spec):
        spec = {"agent": "helper", "input": input, "conversation": self.conversation} | spec
        await self.apply("AgentRun", name := unique("run"), spec={k: v for k, v in spec.items() if v is not None})
        return name

    async def status(self, run):
        return (await self.get("AgentRun", run)).get("status", {})

    async def finish(self, run):
        """The run's events, once it has ended and they are found to be well formed."""

        async def ended():
            return (await self.status(run)).get("finishedAt")

        await until(ended)
        numbered = await self.numbered(run)
        if of(events := [event for _, event in numbered], "run.waiting"):
            # A resumed turn has a new attempt after output, which check_log would take for a retry.
            check_log(list(enumerate((event for event in events if event["type"] != "run.attempt"), 1)))
            return events
        return check_log(numbered)

    async def events(self, input, **spec):
        return await self.finish(await self.start(input, **spec))

    async def output(self, run):
        last = (await self.finish(run))[-1]
        assert last["type"] == "run.succeeded", last
        return last["output"]

    async def ask(self, input, **spec):
        return await self.output(await self.start(input, **spec))

    async def shown(self, run, kind):
        async def found():
            events = [event for _, event in await self.numbered(run)]
            assert of(events, kind) or not (events and events[-1]["type"] in TERMINAL), events[-1]
            return of(events, kind)

        return await until(found)

    async def interrupts(self, run, count=1):
        async def waiting():
            status = await self.status(run)
            assert not status.get("finishedAt"), status
            return len(status.get("interrupts", [])) == count and status["interrupts"]

        await self.shown(run, "run.waiting")
        return await until(waiting)

    async def decide(self, run, interrupt, verdict, **spec):
        await self.apply("Decision", interrupt["id"], spec={"run": run, "verdict": verdict, "by": self.user} | spec)

        async def taken():
            return interrupt not in (await self.status(run)).get("interrupts", [])

        await until(taken)

    async def cancel(self, run):
        await self.patch("AgentRun", run, {"spec": {"cancel": True}})
        assert (await self.finish(run))[-1]["type"] == "run.cancelled"

    async def model_calls(self, containing):
        async with self._control.get("/control/calls", params={"contains": containing}) as response:
            return await response.json()

    async def held(self, name):
        (await self._control.get(f"/control/held/{name}", timeout=aiohttp.ClientTimeout(120))).release()

    async def release(self, name):
        (await self._control.post(f"/control/release/{name}")).release()
