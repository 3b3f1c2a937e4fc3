"""What a replica takes on at once. Past a limit it refuses at once, and says when to come back."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from pinfold.server.refusals import Refusal


class Allowance:
    def __init__(self, what: str, per_user: int, total: int) -> None:
        self.per_user, self.total = per_user, total
        self._what = what
        self._held: Counter[str] = Counter()
        self._sum = 0

    @contextmanager
    def take(self, user: str, amount: int = 1) -> Iterator[None]:
        if self._sum + amount > self.total:
            raise Refusal("Unavailable", f"the engine is overloaded: it takes {self.total} {self._what} at most")
        if self._held[user] + amount > self.per_user:
            raise Refusal("TooManyRequests", f"{user} may have {self.per_user} {self._what} at most")
        self._held[user] += amount
        self._sum += amount
        try:
            yield
        finally:
            self._sum -= amount
            self._held[user] -= amount
            if not self._held[user]:
                del self._held[user]
