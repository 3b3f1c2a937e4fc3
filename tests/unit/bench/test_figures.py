import asyncio

import pytest

from bench import figures
from bench.figures import Figure, Samples, Target, counting_failure
from bench.page import PAGE, refreshed
from bench.results import Results


def test_percentiles_are_by_nearest_rank():
    samples = Samples([float(value) for value in range(100, 0, -1)])
    assert [samples.percentile(percent) for percent in (50, 95, 99)] == [50, 95, 99]
    assert Samples().percentile(50) is None


def test_a_failure_ranks_above_every_value():
    samples = Samples([1, 2, 3], {"TimeoutError": 2})
    assert (samples.percentile(50), samples.percentile(95)) == (3, None)


async def test_errors_and_time_outs_are_counted(monkeypatch):
    async def refuse():
        raise ValueError("no")

    monkeypatch.setattr(figures, "TIMEOUT_SECONDS", 0.01)
    samples = Samples()
    await samples.time(refuse())
    await samples.time(asyncio.Future())
    assert samples == Samples([], {"ValueError: no": 1, "TimeoutError: ": 1})


def test_a_failure_counts_only_in_the_series_that_it_cut_short():
    first, second = Samples(), Samples()
    with counting_failure(first, second):
        first.add(1)
        raise ValueError
    assert (first.failed, second.failed) == (0, 1)


@pytest.mark.parametrize(
    ("ours", "theirs", "target", "met"),
    [
        (Samples([12.5]), Samples([10]), Target(1.25), True),
        (Samples([12.6]), Samples([10]), Target(1.25), False),
        (Samples([15]), Samples([10]), Target(1, 5), True),
        (Samples([3]), Samples([10]), Target(margin=2), False),
        (Samples([1, 1, 1], {"TimeoutError": 1}), Samples([10]), Target(1), False),
        (Samples([1]), Samples([], {"TimeoutError": 1}), Target(1), False),
        (Samples([1]), Samples([10]), None, None),
    ],
)
def test_verdicts(ours, theirs, target, met):
    assert Figure.at(50, "measure", ours, "floor", theirs, target).met is met


def test_the_page_shows_the_kept_results():
    assert refreshed(Results.read(PAGE.with_suffix(".json"))) == PAGE.read_text()
