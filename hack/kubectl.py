"""The pinned kubectl and Helm, run where they can reach the cluster."""

from pathlib import Path

from hack.paths import ROOT
from hack.steps import run

IN_CLUSTER = ROOT / "hack/in-cluster"


def kubectl(*arguments: str | Path, stdin: str | None = None) -> str:
    return run(IN_CLUSTER, "kubectl", *arguments, stdin=stdin)


def helm(*arguments: str | Path, stdin: str | None = None) -> str:
    return run(IN_CLUSTER, "helm", *arguments, stdin=stdin)


def apply(manifests: str) -> None:
    kubectl("apply", "--server-side", "--force-conflicts", "--filename=-", stdin=manifests)
