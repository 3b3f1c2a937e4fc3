"""Waits for Deployments, and gives up at once, with the log, when a new pod crashes."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from hack.kubectl import kubectl
from hack.steps import Failure, wait_until

Json = Mapping[str, Any]
REVISION = "deployment.kubernetes.io/revision"


def is_rolled_out(deployment: Json) -> bool:
    status = deployment.get("status", {})
    counts = {status.get(count, 0) for count in ("replicas", "updatedReplicas", "readyReplicas")}
    is_seen = status.get("observedGeneration") == deployment["metadata"]["generation"]
    return is_seen and counts == {deployment["spec"]["replicas"]}


def restarts_of_current_pods(objects: Sequence[Json]) -> dict[str, int]:
    """Pods of an earlier revision may crash as they like: this rollout may be the fix."""

    def revision(obj: Json) -> tuple[str, str | None]:
        return obj["metadata"]["uid"], obj["metadata"].get("annotations", {}).get(REVISION)

    def owner(obj: Json) -> str:
        return str(obj["metadata"].get("ownerReferences", [{}])[0].get("uid"))

    deployments = {revision(obj) for obj in objects if obj["kind"] == "Deployment"}
    current = {obj["metadata"]["uid"] for obj in objects if (owner(obj), revision(obj)[1]) in deployments}
    return {
        obj["metadata"]["name"]: sum(each["restartCount"] for each in obj["status"].get("containerStatuses", []))
        for obj in objects
        if obj["kind"] == "Pod" and owner(obj) in current
    }


def wait_for_deployments(namespace: str) -> None:
    first_seen: dict[str, int] = {}

    def done() -> bool:
        objects = json.loads(kubectl("-n", namespace, "get", "deployments,replicasets,pods", "-o", "json"))["items"]
        for pod, restarts in restarts_of_current_pods(objects).items():
            if restarts > first_seen.setdefault(pod, restarts) + 1:
                log = kubectl("-n", namespace, "logs", pod, "--tail=30")
                raise Failure(f"{pod} keeps crashing:\n{log}")
        return all(is_rolled_out(obj) for obj in objects if obj["kind"] == "Deployment")

    hint = f"see `hack/in-cluster kubectl -n {namespace} describe pods`"
    wait_until(f"the Deployments ({hint})", done, timeout=180, interval=0.7)
