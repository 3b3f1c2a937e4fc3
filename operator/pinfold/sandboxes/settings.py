"""The operator's settings, and the names that it shares with the chart."""

import json
import os
from dataclasses import dataclass
from typing import Self

ANNOUNCE_PORT = 8090
ENGINE_SERVICE = "pinfold-engine"
ENGINE_LABELS = {"app.kubernetes.io/name": "pinfold", "app.kubernetes.io/component": "engine"}
LEASE = "pinfold-operator"


@dataclass(frozen=True)
class Settings:
    namespace: str
    sandbox_namespace: str
    images: dict[str, str]
    """The default image of each harness, and of `plain`."""
    user_ids: range = range(1_000_000, 2_000_000_000)
    announce_port: int = ANNOUNCE_PORT

    @classmethod
    def from_environment(cls) -> Self:
        first, _, last = os.environ.get("PINFOLD_USER_IDS", "").partition("-")
        return cls(
            namespace=os.environ["PINFOLD_NAMESPACE"],
            sandbox_namespace=os.environ["PINFOLD_SANDBOX_NAMESPACE"],
            images=json.loads(os.environ["PINFOLD_WORKER_IMAGES"]),
            user_ids=range(int(first), int(last) + 1) if first else cls.user_ids,
            announce_port=int(os.environ.get("PINFOLD_ANNOUNCE_PORT", ANNOUNCE_PORT)),
        )
