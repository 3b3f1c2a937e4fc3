"""What goes on when a part of the cluster is away."""

from contextlib import contextmanager

import pytest

from tests.cluster.harness.kube import Refused, condition, eventually
from tests.cluster.harness.runs import reason
from tests.faults.chats import audit_all

NODE_LEASES = "kube-node-lease"


def test_without_the_operator_conversations_go_on_and_new_ones_say_why_they_wait(plane, new_chat):
    running, new = new_chat(), new_chat()
    running.start("/say half\n{hold}\n/say whole")
    running.wait_held()
    for operator in plane.operators:
        operator.kill(stay_down=True)

    new.start()
    running.release()
    assert reason(running.finished()) == "Succeeded"
    assert running.ask()["status"]["leaseGeneration"] == 1
    assert "operator" in condition(new.runs.waiting(new.turns[-1], "WaitingForOperator"), "Succeeded")["message"]

    plane.reset()
    assert reason(new.finished()) == "Succeeded"
    audit_all(plane, [running, new])


@contextmanager
def node_lease_stopped(kube, node):
    """The one node cannot really go. This is all that the operator sees of one that does: its Lease stands still."""
    leases = {"apiGroups": ["coordination.k8s.io"], "apiVersions": ["v1"], "resources": ["leases"]}
    policy = {
        "matchConstraints": {"resourceRules": [leases | {"operations": ["UPDATE"]}]},
        "validations": [{"expression": f"request.userInfo.username != 'system:node:{node}'"}],
    }
    name, kubelet = kube.namespace, kube.impersonating(f"system:node:{node}")
    kubelet.headers["Impersonate-Group"] = "system:nodes"

    def is_refused():
        try:
            kubelet.patch("Lease", node, {}, NODE_LEASES, dry_run=True)
        except Refused as refusal:
            return name in refusal.message

    usual = kube.get("Lease", node, NODE_LEASES)["spec"]["leaseDurationSeconds"]
    kube.create("ValidatingAdmissionPolicy", name, spec=policy)
    kube.create("ValidatingAdmissionPolicyBinding", name, spec={"policyName": name, "validationActions": ["Deny"]})
    try:
        eventually(is_refused)
        # The operator allows a quarter of this for a renewal, so the test need not wait ten seconds for one.
        kube.patch("Lease", node, {"spec": {"leaseDurationSeconds": 1}}, NODE_LEASES)
        yield
    finally:
        kube.delete("ValidatingAdmissionPolicyBinding", name)
        kube.patch("Lease", node, {"spec": {"leaseDurationSeconds": usual}}, NODE_LEASES)


@pytest.mark.soak
def test_a_lost_node_costs_its_workers_their_leases(kube, plane, new_chat):
    chat = new_chat()
    chat.ask()
    chat.start("/say half\n{hold}\n/say whole")
    chat.wait_shown(plane)
    [node] = kube.list("Node")
    with node_lease_stopped(kube, node["metadata"]["name"]):
        lost = condition(chat.finished(), "Succeeded")
    assert lost["reason"] == "UncertainDurability" and "NodeLost" in lost["message"]
    assert chat.ask()["status"]["leaseGeneration"] > 1
    audit_all(plane, [chat])
