"""The test MCP server as a ToolServer on the cluster, and a person who answers interrupts."""

import json

import pytest

from hack.binaries.layout import NODE_IP
from tests.cluster.harness.kube import has
from tests.cluster.harness.runs import SYSTEM
from tests.cluster.harness.scratch import unique
from tests.tools.server import TOKEN, TOOLS, serving


@pytest.fixture(scope="module")
def served_parcels(module_kube, own_node):
    with serving(NODE_IP) as parcels:
        parcels.name = unique("parcels")
        module_kube.create("Secret", parcels.name, namespace=SYSTEM, stringData={"token": TOKEN})
        reference = {"name": parcels.name, "key": "token"}
        spec = {"namespaceSelector": {}, "url": parcels.url, "bearerTokenSecretRef": reference}
        module_kube.create(
            "ToolServer", parcels.name, spec=spec | {"tools": [{"name": "refund", "requireApproval": True}]}
        )
        assert module_kube.wait("ToolServer", parcels.name, has("Ready"))["status"]["tools"] == TOOLS
        parcels.grants = [{"server": parcels.name, "allow": TOOLS}]
        yield parcels


@pytest.fixture
def parcels(served_parcels, runs):
    """The Agent `helper` has all of its tools. `refund` needs approval."""
    served_parcels.reset()
    runs.agent(tools=served_parcels.grants, forms=True)
    return served_parcels


@pytest.fixture
def alice(user):
    return user("alice", roles=["pinfold-approver"])


def call(tool, **arguments):
    return f"{tool} {json.dumps(arguments)}"


def refund(amount):
    return call("refund", parcel="K-58", amount=amount)


def interrupts(runs, name):
    return runs.waiting(name, "WaitingForDecision", timeout=120)["status"]["interrupts"]


def decide(person, run, interrupt, verdict, by="alice", **fields):
    """Returns the Decision once the engine has judged it."""
    person.create("Decision", interrupt["id"], spec={"run": run, "verdict": verdict, "by": by} | fields)
    return person.wait("Decision", interrupt["id"], lambda decision: decision["status"]["conditions"])
