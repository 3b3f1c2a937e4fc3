"""The worker is killed at each step of a side effect, and as it resumes."""

import pytest

from tests.cluster.faults.test_effects import kill_worker, reach
from tests.cluster.harness.kube import eventually
from tests.cluster.harness.runs import reason
from tests.tools.desk import alice, decide, interrupts, parcels, refund, served_parcels

__all__ = ["alice", "parcels", "served_parcels"]


@pytest.mark.parametrize("point", ["call received", "call journalled", "effect made", "result stored"])
def test_a_lost_turn_is_not_retried_and_the_next_is_told_of_its_effect(plane, runs, parcels, point):
    name = reach(plane, runs, parcels, point)
    eventually(lambda: plane.query("SELECT 1 FROM runs WHERE name = :name AND exposed", name=name))
    kill_worker(runs, name)
    assert reason(runs.finished(name)) == "UncertainDurability"
    plane.reset()
    told = "An earlier turn was lost" in runs.ask("Hello.", conversation="chat")["status"]["output"]
    assert len(parcels.refunds) == told == (point != "call received")


def test_an_approval_outlives_a_worker_that_dies_before_it_is_used(plane, runs, parcels, alice):
    name = runs.start(f"/call {refund(5)}")
    (asked,) = interrupts(runs, name)
    plane.arm("call received", runs.kube.namespace)
    decide(alice, name, asked, "Approve")
    plane.wait_reached("call received", runs.kube.namespace)
    kill_worker(runs, name)
    runs.kube.wait("AgentRun", name, lambda run: run["status"]["attempts"] == 3, timeout=60)
    plane.reset()
    assert runs.succeeded(name)["status"]["output"] == "Refunded 5 for K-58."
    assert parcels.refunds == [("K-58", 5)]
