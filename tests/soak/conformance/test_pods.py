"""Every check that needs no hand inside the engine, for every harness. Choose with -k, as in `-k strands`."""

import pytest

from hack.binaries.layout import NODE_IP
from tests.agentcore import runtime
from tests.conformance.checks import all_checks
from tests.conformance.stage import SYSTEM, Model
from tests.soak.conformance.cluster import OnCluster
from tests.tools.server import serving

globals().update({name: test for name, test in all_checks().items() if not test.check.loopback})


@pytest.fixture(scope="module")
def parcels(own_node):
    with serving(NODE_IP) as server:
        yield server


@pytest.fixture(scope="module")
def node_runtime(own_node):
    with runtime.serving(NODE_IP) as served:
        yield served


@pytest.fixture
async def stage(harness, format, kube, scripted_model, parcels, node_runtime):
    url = f"http://{kube.get('Service', 'scripted-model', SYSTEM)['spec']['clusterIP']}:8000"
    models = {"OpenAI": Model(f"{url}/v1", "scripted-model-key"), "Anthropic": Model(url, "scripted-model-key")}
    cluster = OnCluster(models, url, parcels, kube)
    cluster.runtime = node_runtime
    async with cluster.exits:
        await cluster.begin(harness, format)
        yield cluster
    parcels.reset()
