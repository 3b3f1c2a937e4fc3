"""Throwaway namespaces and plain pods."""

import secrets
from contextlib import contextmanager

from tests.cluster.harness.kube import eventually, has


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


@contextmanager
def scratch_namespace(admin, labels=None):
    """A client in a new namespace. Afterwards that goes, and so does all that the client made elsewhere."""
    kube = admin.within(unique("test"))
    kube.created = []
    kube.create("Namespace", kube.namespace, labels=labels)
    try:
        yield kube
    finally:
        # The namespace controller would wait five seconds, and sandboxes would stay claimed meanwhile.
        for kind in ("AgentRun", "SandboxClaim"):
            kube.delete(kind)
        for where in reversed(kube.created):
            kube.delete(*where)


def start_pod(kube, name, image, *command, labels=None, ports=(), wait=True):
    """An ordinary pod, such as a decoy or a control."""
    eventually(lambda: kube.get("ServiceAccount", "default"))
    container = {"name": "main", "image": image, "command": list(command), "ports": list(ports)}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 1, "restartPolicy": "Never"}
    pod = kube.create("Pod", name, labels=labels, spec=spec)
    return kube.wait("Pod", name, has("Ready")) if wait else pod
