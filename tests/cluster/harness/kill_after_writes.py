"""Claims against an operator that is killed after each of its writes, before it hears the reply."""

import time

from tests.cluster.harness.kube import eventually, has
from tests.cluster.harness.sandboxes import add_claims, names, pods_of, warm_profile


def claim_through_kills(kube, operator, claims, warm, timeout):
    profile = warm_profile(kube, warm, maxPods=claims + warm)
    operator.proxy.lag = {"pods": 0.2, "sandboxclaims": 0.1}
    operator.proxy.after_write = lambda _: operator.process.kill()
    made, kills, deadline, first_pods = add_claims(kube, profile, claims), 0, time.monotonic() + timeout, {}

    while True:
        operator.process.join(0.5)
        if not operator.process.is_alive():
            kills += 1
            operator.start()
        held = {c["metadata"]["name"]: c["status"]["pod"] for c in kube.list("SandboxClaim") if has("Ready")(c)}
        assert len({pod["uid"] for pod in held.values()}) == len(held), "two claims share a pod"
        for claim, pod in held.items():
            assert first_pods.setdefault(claim, pod) == pod, "a claim lost its pod"
        if held.keys() == set(made):
            break
        assert time.monotonic() < deadline, f"{len(held)} of {claims} claims are bound after {kills} kills"

    operator.proxy.after_write = lambda _: None
    operator.restart()
    assert kills >= 2
    eventually(lambda: names(pods_of(kube, profile, "claimed")) == {pod["name"] for pod in held.values()})
    eventually(lambda: len(pods_of(kube, profile, "warm")) == warm)
    assert len(pods_of(kube, profile)) == claims + warm
