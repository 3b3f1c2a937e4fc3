"""Picks kind or the cluster from binaries."""

import os

from hack.binaries.cluster import BinariesCluster
from hack.cluster import Cluster
from hack.kind.cluster import KindCluster
from hack.paths import STATE
from hack.steps import Failure, succeeds

ROUTES: dict[str, type[Cluster]] = {"kind": KindCluster, "binaries": BinariesCluster}


def choose() -> Cluster:
    """The route of the cluster that exists; else the one in PINFOLD_CLUSTER; else kind, if a Docker engine answers."""
    if STATE.exists():
        return KindCluster() if KindCluster.MARKER.exists() else BinariesCluster()
    name = os.environ.get("PINFOLD_CLUSTER") or ("kind" if succeeds("docker", "info") else "binaries")
    if name not in ROUTES:
        raise Failure(f"PINFOLD_CLUSTER must be {' or '.join(ROUTES)}, not {name!r}.")
    return ROUTES[name]()
