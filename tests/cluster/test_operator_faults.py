"""The operator behind a proxy that counts its calls, and delays, stalls or refuses them."""

import itertools
import time

import pytest

from tests.cluster.harness.kill_after_writes import claim_through_kills
from tests.cluster.harness.kube import eventually, has
from tests.cluster.harness.own_operator import metric, own_operator
from tests.cluster.harness.sandboxes import (
    SANDBOXES,
    add_claim,
    add_profile,
    bound,
    names,
    pod_of,
    pods_of,
    warm_profile,
)


@pytest.fixture(scope="module")
def running(admin, own_node, tmp_path_factory):
    with own_operator(admin, tmp_path_factory.mktemp("operator")) as operator:
        yield operator


@pytest.fixture
def operator(running):
    yield running
    running.proxy.behave()
    if not running.process.is_alive():
        running.restart()


@pytest.fixture
def proxy(operator):
    return operator.proxy


def creates(proxy, profile):
    posts = [call for call in proxy.writes("/pods") if call.method == "POST"]
    return [call for call in posts if call.body["metadata"]["labels"]["pinfold.dev/profile"] == profile]


def test_a_claim_costs_two_writes_to_bind_and_two_to_clean_up(kube, proxy):
    profile = warm_profile(kube, 1)
    claim = add_claim(kube, profile)
    pod = bound(kube, claim)["pod"]
    kube.delete("SandboxClaim", claim)
    kube.wait_gone("Pod", pod["name"], SANDBOXES)

    take, *deletes = proxy.writes(pod["name"])
    assert (take.method, take.status) == ("PATCH", 200) and take.body["metadata"]["resourceVersion"]
    assert [(call.method, call.status) for call in proxy.writes(claim)] == [("PATCH", 200)]
    (delete,) = (call for call in deletes if call.status == 200)
    assert delete.body["preconditions"]["uid"] == pod["uid"] and delete.body["preconditions"]["resourceVersion"]
    eventually(lambda: len(creates(proxy, profile)) == 2)
    assert proxy.writes("/events") == []


def test_lagging_watches_neither_overfill_a_pool_nor_hide_an_edit(kube, proxy):
    proxy.lag = {"pods": 1}
    stuck = add_profile(kube, 4, nodeSelector={"no": "such-node"})
    profile = warm_profile(kube, 2)
    kube.wait("SandboxProfile", stuck, has("Stalled", reason="Unschedulable"))
    assert (len(creates(proxy, stuck)), len(creates(proxy, profile))) == (4, 2)

    proxy.lag = {"sandboxprofiles": 2}
    kube.patch("SandboxProfile", profile, {"spec": {"workspaceSize": "77Mi", "warm": {"min": 0}}})
    assert pod_of(kube, add_claim(kube, profile))["spec"]["volumes"][0]["emptyDir"]["sizeLimit"] == "77Mi"


def test_refused_creates_back_off_and_resume_when_the_cause_is_gone(kube, proxy):
    profile = add_profile(kube, 2, runtimeClassName=kube.namespace)
    eventually(lambda: len(creates(proxy, profile)) >= 3)
    first, second, third = (call.time for call in creates(proxy, profile)[:3])
    assert second - first >= 0.5 and third - second >= 1
    kube.create("RuntimeClass", kube.namespace, handler="runc")
    kube.wait("SandboxProfile", profile, has("Ready"))


def test_a_pod_is_still_used_when_the_write_after_taking_it_fails(kube, proxy):
    profile = warm_profile(kube, 1, maxPods=1)
    (pod,) = names(pods_of(kube, profile))
    proxy.refuse = lambda request: request.method == "PATCH" and "/sandboxclaims/" in request.path and 500
    claim = add_claim(kube, profile)
    kube.wait("SandboxProfile", profile, lambda obj: (obj["status"]["warm"], obj["status"]["claimed"]) == (0, 1))
    assert not has("Ready")(kube.get("SandboxClaim", claim))

    proxy.behave()
    assert bound(kube, claim)["pod"]["name"] == pod


def test_claims_bind_through_a_stalled_watch_throttling_and_a_rotated_token(kube, operator, proxy):
    profile = warm_profile(kube, 1)
    old_token, count = operator.token, itertools.count()
    operator.rotate_token()

    def refuse(request):
        if old_token in request.headers["Authorization"]:
            return 401
        return request.method == "PATCH" and "/leases/" not in request.path and next(count) < 2 and 429

    proxy.refuse = refuse
    proxy.stall("sandboxclaims")
    assert bound(kube, add_claim(kube, profile))["leaseGeneration"] == 1
    assert {401, 429} <= {call.status for call in proxy.calls}
    assert operator.probe("/healthz").status_code == 200


def test_a_pod_that_vanished_during_an_expired_watch_is_not_offered(kube, operator, proxy):
    profile = warm_profile(kube, 1)
    (vanished,) = names(pods_of(kube, profile))
    lists = metric(operator.url, "pinfold_watch_lists_total", resource="pods")
    proxy.mute = {"pods"}
    kube.delete("Pod", vanished, SANDBOXES, grace=0)
    proxy.expire("pods")
    proxy.mute = set()

    eventually(lambda: names(pods_of(kube, profile, "warm")) - {vanished})
    assert metric(operator.url, "pinfold_watch_lists_total", resource="pods") > lists
    assert bound(kube, add_claim(kube, profile))["pod"]["name"] != vanished


def test_what_ended_while_the_operator_was_down_leaves_no_pod(kube, operator):
    profile = warm_profile(kube, 2, maxPods=2)
    expiring, deleted = add_claim(kube, profile, expiresAfter="1s"), add_claim(kube, profile)
    held = [bound(kube, claim)["pod"]["name"] for claim in (expiring, deleted)]
    operator.kill()
    kube.delete("SandboxClaim", deleted)
    time.sleep(2)

    operator.restart()
    kube.wait("SandboxClaim", expiring, has("Stalled", reason="Expired"))
    eventually(lambda: not names(pods_of(kube, profile)) & set(held))


def test_claims_and_pods_stay_one_to_one_when_the_operator_dies_after_every_write(kube, operator):
    claim_through_kills(kube, operator, claims=3, warm=2, timeout=90)


def test_the_probes_fail_while_a_watch_is_dead(operator, proxy):
    proxy.mute = {"namespaces"}
    operator.restart(dead_seconds=2)
    eventually(lambda: operator.probe("/healthz").status_code == 503)
    assert "namespaces" in operator.probe("/healthz").text
    assert operator.probe("/readyz").status_code == 503
    operator.kill()
