"""Samples, and the figures that are made of them."""

import asyncio
import math
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from msgspec import Struct, field

TIMEOUT_SECONDS = 60


def since(began: float) -> float:
    """Milliseconds since a reading of `time.perf_counter`."""
    return (time.perf_counter() - began) * 1000


class Samples(Struct):
    """Every attempt is here: as a value, or as a failure, which ranks above all values."""

    values: list[float] = field(default_factory=list)
    failures: dict[str, int] = field(default_factory=dict)

    def add(self, value: float) -> None:
        self.values.append(round(value, 3))

    def fail(self, cause: str) -> None:
        self.failures[cause] = self.failures.get(cause, 0) + 1

    async def time(self, attempt: Awaitable[object]) -> None:
        with counting_failure(self):
            began = time.perf_counter()
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await attempt
            self.add(since(began))

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    def percentile(self, percent: int) -> float | None:
        """By nearest rank. None if that rank is a failure."""
        rank = math.ceil((len(self.values) + self.failed) * percent / 100)
        return sorted(self.values)[rank - 1] if 0 < rank <= len(self.values) else None


@contextmanager
def counting_failure(*series: Samples) -> Iterator[None]:
    """If the block raises, each series that it has not added to counts a failure."""
    lengths = [len(samples.values) for samples in series]
    try:
        yield
    except Exception as error:
        for samples, length in zip(series, lengths, strict=True):
            if len(samples.values) == length:
                samples.fail(f"{type(error).__name__}: {error}")


class Target(NamedTuple):
    """At most `factor` times the reference, plus `margin`."""

    factor: float = 0
    margin: float = 0


class Figure(Struct, omit_defaults=True):
    measure: str
    unit: str
    value: float | None
    against: str = ""
    """What the reference is."""
    reference: float | None = None
    target: Target | None = None
    failed: int = 0
    samples: dict[str, Samples] = field(default_factory=dict)
    parts: dict[str, float] = field(default_factory=dict)
    """What the value and the reference are made of."""

    @classmethod
    def at(
        cls, percent: int, measure: str, ours: Samples, against: str, theirs: Samples, target: Target | None = None
    ) -> Self:
        value, reference = ours.percentile(percent), theirs.percentile(percent)
        samples = {"Pinfold": ours, against: theirs}
        return cls(f"{measure}, p{percent}", "ms", value, against, reference, target, ours.failed, samples)

    @property
    def ratio(self) -> float | None:
        return self.value / self.reference if self.value is not None and self.reference else None

    @property
    def limit(self) -> float | None:
        if self.target is None or (self.target.factor and self.reference is None):
            return None
        return self.target.factor * (self.reference or 0) + self.target.margin

    @property
    def met(self) -> bool | None:
        """None without a target. One failure is a miss, whatever the percentile says."""
        if self.target is None:
            return None
        return not self.failed and self.value is not None and self.limit is not None and self.value <= self.limit
