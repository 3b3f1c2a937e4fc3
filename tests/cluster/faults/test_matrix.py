"""SIGKILL at every step of a turn, on SQLite."""

import pytest

from tests.cluster.harness.runs import history
from tests.faults import matrix


@pytest.fixture(scope="module")
def cells(admin, plane, tiny):
    with matrix.matrix(admin, plane, tiny) as prepared:
        yield prepared


@pytest.mark.parametrize("victim", matrix.VICTIMS)
def test_a_kill_at_every_step(cells, victim):
    matrix.check(cells, victim)


def test_the_real_sdk_carries_a_turn_and_its_history_through_an_engine_crash(plane, runs):
    first = runs.ask("/say remembered", conversation="chat")
    pod = runs.pod(first)
    held = runs.hold("/shell echo once >> note\n/say half", "/say -whole", conversation="chat")["metadata"]["name"]
    plane.engines[0].kill()
    runs.release(held)

    status = runs.succeeded(held)["status"]
    assert (status["output"], status["attempts"]) == ("half-whole", 1)
    assert runs.ask("/shell cat note", conversation="chat")["status"]["output"].split() == ["once"]
    last = runs.ask("/history", conversation="chat")
    assert {"remembered", status["output"]} <= set(history(last))
    assert runs.pod(last) == pod
