"""SIGKILL around a side effect, with the real SDK. The MCP server counts the effects."""

import pytest

from tests.cluster.harness.kube import eventually
from tests.cluster.harness.runs import SANDBOXES, reason
from tests.tools.desk import alice, call, decide, interrupts, parcels, refund, served_parcels

__all__ = ["alice", "parcels", "served_parcels"]


def reach(plane, runs, parcels, point):
    """Start a turn whose one call has an effect, and stop it at the point. Returns the run's name."""
    parcels.reset()
    if point != "effect made":
        parcels.released.add(point)
        plane.arm(point, runs.kube.namespace)
    name = runs.start("/call " + call("hold", name=point), conversation="chat")
    if point == "effect made":
        eventually(lambda: parcels.reached, timeout=60)
    else:
        plane.wait_reached(point, runs.kube.namespace)
    return name


def kill_worker(runs, name):
    pod = runs.pod(runs.waiting(name, "Running"))
    runs.kube.delete("Pod", pod["name"], SANDBOXES, grace=0)


def test_the_engine_dies_at_each_step_of_a_call_and_then_the_worker(plane, runs, parcels):
    for point, effects, told in (
        ("call received", 1, "released"),
        ("call journalled", 0, "OutcomeUnknown"),
        ("effect made", 1, "OutcomeUnknown"),
        ("result stored", 1, "released"),
    ):
        name = reach(plane, runs, parcels, point)
        plane.engines[0].kill()
        status = runs.succeeded(name)["status"]
        assert (len(parcels.refunds), status["output"].partition(":")[0], status["attempts"]) == (effects, told, 1)

    name = reach(plane, runs, parcels, "effect made")
    kill_worker(runs, name)
    assert reason(runs.finished(name)) == "UncertainDurability"
    assert len(parcels.refunds) == 1


@pytest.mark.soak
def test_the_engine_dies_while_a_run_waits_and_again_at_the_approved_call(plane, runs, parcels, alice):
    name = runs.start(f"/call {refund(5)}")
    (asked,) = interrupts(runs, name)
    plane.engines[0].kill()
    plane.arm("result stored", runs.kube.namespace)
    decide(alice, name, asked, "Approve")
    plane.wait_reached("result stored", runs.kube.namespace)
    plane.engines[0].kill()
    status = runs.succeeded(name)["status"]
    assert (status["output"], status["leaseGeneration"]) == ("Refunded 5 for K-58.", 2)
    assert parcels.refunds == [("K-58", 5)]
