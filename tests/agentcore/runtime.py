"""Runs `app.py` in a process of its own, with a clean environment and made-up keys."""

import base64
import json
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx

ARN = "arn:aws:bedrock-agentcore:eu-west-1:000000000000:runtime/made_up-0123456789"
KEYS = {"id": "MADEUPKEYID", "secret": "made-up-secret-canary"}
SECRET_DATA = {name: base64.b64encode(value.encode()).decode() for name, value in KEYS.items()}


def script(**steps):
    return "!" + json.dumps(steps)


class Runtime:
    def __init__(self, url):
        self.url = url
        self._http = httpx.Client(base_url=url, trust_env=False, timeout=120, verify=False)

    def state(self, **changes):
        return self._http.post("/control", json=changes).json()

    def spec(self, secret):
        return {
            "namespaceSelector": {},
            "arn": ARN,
            "endpointURL": self.url,
            "accessKeyIdSecretRef": {"name": secret, "key": "id"},
            "secretAccessKeySecretRef": {"name": secret, "key": "secret"},
        }

    @asynccontextmanager
    async def provide(self, stage):
        """For the conformance suite: the objects that an Agent needs, and its fields."""
        model, name = stage.models["OpenAI"], f"runtime-{stage.conversation}"
        self.state(calls=[], stops=[], refuseStops=False, model=[model.url, model.key])
        await stage.apply("Secret", name, namespace="pinfold-system", data=SECRET_DATA)
        await stage.apply("AgentCoreRuntime", name, spec=self.spec(name))
        yield {"harness": {"id": "agentcore", "options": {"runtime": name}}, "model": None}


@contextmanager
def serving(host="127.0.0.1"):
    command = [sys.executable, "-P", Path(__file__).with_name("app.py"), host, *KEYS.values()]
    environment = {"AWS_EC2_METADATA_DISABLED": "true", "HOME": "/nonexistent"}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Runtime(f"http://{host}:{int(process.stdout.readline())}")
        finally:
            process.kill()
