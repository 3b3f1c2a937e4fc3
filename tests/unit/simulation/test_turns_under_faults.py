from tests.unit.simulation.machine import explore


def test_the_promises_hold_in_any_order_of_events():
    seen = explore(examples=25)
    assert {"Succeeded", "UncertainDurability", "Cancelled", "HarnessError", "retry", "stale call"} <= set(+seen)
