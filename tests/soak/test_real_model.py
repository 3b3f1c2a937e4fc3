"""Runs against a real model server, llama.cpp with SmolLM2, which speaks both formats."""

import pytest

from hack import llama
from hack.binaries.layout import NODE_IP
from tests.cluster.harness.runs import SYSTEM
from tests.cluster.harness.scratch import unique

API_KEY = "real-model-key"


@pytest.fixture(scope="module")
def server(own_node):
    with llama.serve(NODE_IP, API_KEY) as url:
        yield url


@pytest.mark.parametrize(("format", "path"), [("OpenAI", "/v1"), ("Anthropic", "")])
def test_a_real_model_answers_and_remembers(kube, runs, server, format, path):
    name = unique("llama")
    kube.create("Secret", name, namespace=SYSTEM, stringData={"apiKey": API_KEY})
    provider = {
        "namespaceSelector": {},
        "format": format,
        "baseURL": server + path,
        "apiKeySecretRef": {"name": name, "key": "apiKey"},
        "models": [{"name": llama.MODEL, "maxOutputTokens": 48}],
    }
    kube.create("ModelProvider", name, spec=provider)
    runs.agent(name, model={"provider": name, "name": llama.MODEL}, builtinTools=["shell"])

    first = runs.ask("What is the capital of France?", agent=name, conversation="geography")["status"]
    assert "Paris" in first["output"]
    assert 0 < first["usage"]["outputTokens"] <= 48

    second = runs.ask("Which river flows through that city?", agent=name, conversation="geography")["status"]
    assert "Paris" in second["output"] or "Seine" in second["output"]
    assert second["usage"]["inputTokens"] > first["usage"]["inputTokens"]
