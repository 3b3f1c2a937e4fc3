"""The claims that wait for a pod of one profile, and the fair order in which they get one."""

import heapq
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pinfold.kube.resources import Key


class Turns(NamedTuple):
    served: list[Key]
    capped: set[str]
    """Namespaces that are at their cap once those claims are served."""


class Line:
    def __init__(self) -> None:
        self._namespaces: dict[str, OrderedDict[Key, float]] = {}
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Key]:
        return (key for waiting in self._namespaces.values() for key in waiting)

    def of(self, namespace: str) -> list[Key]:
        return list(self._namespaces.get(namespace, ()))

    def since(self, key: Key) -> float | None:
        return self._namespaces[key.namespace].get(key) if key.namespace in self._namespaces else None

    def join(self, key: Key, since: float, *, front: bool = False) -> None:
        if self.since(key) is None:
            waiting = self._namespaces.setdefault(key.namespace, OrderedDict())
            waiting[key] = since
            waiting.move_to_end(key, last=not front)
            self._length += 1

    def leave(self, key: Key) -> None:
        if self.since(key) is not None:
            del self._namespaces[key.namespace][key]
            if not self._namespaces[key.namespace]:
                del self._namespaces[key.namespace]
            self._length -= 1

    def turns(self, pods: int, held: Callable[[str], int], cap: int | None) -> Turns:
        """Who gets the next pods: each goes to the namespace that holds fewest, and there to the longest wait."""
        queues = {namespace: iter(waiting.items()) for namespace, waiting in self._namespaces.items()}
        heads: list[tuple[int, float, Key]] = []
        turns = Turns([], set())

        def advance(namespace: str, holds: int) -> None:
            if cap is not None and holds >= cap:
                turns.capped.add(namespace)
            elif head := next(queues[namespace], None):
                heapq.heappush(heads, (holds, head[1], head[0]))

        for namespace in queues:
            advance(namespace, held(namespace))
        while heads and len(turns.served) < pods:
            holds, _, key = heapq.heappop(heads)
            turns.served.append(key)
            advance(key.namespace, holds + 1)
        return turns
