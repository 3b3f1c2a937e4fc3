"""The engine's settings, which the chart gives it as environment variables."""

import os
from dataclasses import dataclass
from typing import Self

from pinfold.api.fields import seconds

API_PORT = 8080
BROKER_PORT = 8081
TRIPWIRE_PORT = 8082


@dataclass(frozen=True)
class Settings:
    namespace: str
    pod_ip: str
    database_url: str
    operator_url: str
    key: str | None
    retention: float
    """In seconds."""

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            namespace=os.environ["PINFOLD_NAMESPACE"],
            pod_ip=os.environ["PINFOLD_POD_IP"],
            database_url=os.environ["PINFOLD_DATABASE_URL"].strip(),
            operator_url=os.environ["PINFOLD_OPERATOR_URL"],
            key=os.environ.get("PINFOLD_KEY", "").strip() or None,
            retention=seconds(os.environ.get("PINFOLD_RETENTION", "720h")),
        )
