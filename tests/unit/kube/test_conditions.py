from datetime import UTC, datetime

from pinfold.api.meta import Status
from pinfold.kube import conditions

EARLY, LATE = datetime(2027, 1, 1, tzinfo=UTC), datetime(2027, 1, 2, tzinfo=UTC)


def test_a_condition_keeps_its_time_until_its_status_changes():
    waiting = Status(conditions=conditions.reconciling(Status(), "Waiting", now=EARLY))
    assert conditions.reconciling(waiting, "Waiting", now=LATE) == waiting.conditions
    failed = conditions.stalled(waiting, "Broken", now=LATE)
    assert [(c.type, c.status, c.last_transition_time) for c in failed] == [
        ("Ready", "False", EARLY),
        ("Stalled", "True", LATE),
    ]
    assert [(c.type, c.last_transition_time) for c in conditions.ready(waiting, "Done", now=LATE)] == [("Ready", LATE)]


def test_messages_are_bounded():
    assert len(conditions.ready(Status(), "Done", "x" * 10_000)[0].message) == conditions.MAX_MESSAGE
