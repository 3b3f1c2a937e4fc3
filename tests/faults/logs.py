"""What a run's event log must look like, written without the store's own code."""

TERMINAL = {"run.succeeded", "run.failed", "run.cancelled"}


def check_log(numbered, finished=True):
    """Takes pairs of a number and an event, and returns the events."""
    log = [event for _, event in numbered]
    types = [event["type"] for event in log]
    assert [number for number, _ in numbered] == list(range(1, len(log) + 1)), numbered
    assert types[0] == "run.started" and "run.started" not in types[1:], types
    assert not TERMINAL & set(types[:-1]) and (types[-1] in TERMINAL) == finished, types

    attempts = [event for event in log if event["type"] == "run.attempt"]
    assert [event["attempt"] for event in attempts] == list(range(1, len(attempts) + 1)), log
    generations = [event["generation"] for event in attempts]
    assert generations == sorted(set(generations)), log

    open_ids, shown = set(), False
    for event in log:
        family, _, verb = event["type"].partition(".")
        assert not (shown and verb == "attempt"), f"retried after output: {types}"
        if family in ("text", "reasoning", "tool"):
            shown, key = True, (family, event["id"])
            assert (key in open_ids) == (verb != "started"), log
            open_ids = open_ids - {key} if verb == "ended" else open_ids | {key}
    assert not (finished and open_ids), log
    return log
