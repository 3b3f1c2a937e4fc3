"""Profiles, claims and their pods."""

from concurrent.futures import ThreadPoolExecutor

from tests.cluster.harness.kube import has
from tests.cluster.harness.scratch import unique

SYSTEM, SANDBOXES = "pinfold-system", "pinfold-sandboxes"
OPERATOR = f"system:serviceaccount:{SYSTEM}:pinfold-operator"
ENGINE = f"system:serviceaccount:{SYSTEM}:pinfold-engine"
SMALL = {"requests": {"cpu": "1m", "memory": "16Mi"}}


def add_profile(kube, warm=0, name=None, **spec):
    name = name or unique("profile")
    defaults = {"namespaceSelector": {}, "warm": {"min": warm}, "resources": SMALL}
    kube.create("SandboxProfile", name, spec=defaults | spec)
    return name


def warm_profile(kube, warm, **spec):
    name = add_profile(kube, warm, **spec)
    kube.wait("SandboxProfile", name, has("Ready"), timeout=90)
    return name


def add_claim(kube, profile, name=None, **spec):
    name = name or unique("claim")
    kube.create("SandboxClaim", name, spec={"profile": profile} | spec)
    return name


def add_claims(kube, profile, count):
    with ThreadPoolExecutor(10) as pool:
        return list(pool.map(lambda _: add_claim(kube, profile), range(count)))


def bound(kube, claim, generation=1, timeout=30):
    """The claim's status, once it holds a pod at this generation or a later one."""

    def holds(obj):
        return has("Ready")(obj) and obj["status"]["leaseGeneration"] >= generation

    return kube.wait("SandboxClaim", claim, holds, timeout=timeout)["status"]


def waits(kube, claim, reason):
    return kube.wait("SandboxClaim", claim, has("Ready", "False", reason))


def pod_of(kube, claim):
    return kube.get("Pod", bound(kube, claim)["pod"]["name"], SANDBOXES)


def pods_of(kube, profile, state=None):
    """Pods that are not terminating."""
    labels = f"pinfold.dev/profile={profile}" + (f",pinfold.dev/state={state}" if state else "")
    return [pod for pod in kube.list("Pod", SANDBOXES, labels) if "deletionTimestamp" not in pod["metadata"]]


def names(objects):
    return {obj["metadata"]["name"] for obj in objects}
