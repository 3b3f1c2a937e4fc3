"""The operator's fault tests at full size, and with its real time limits."""

import time

import pytest

from tests.cluster.harness.kill_after_writes import claim_through_kills
from tests.cluster.harness.kube import eventually
from tests.cluster.harness.own_operator import NAME, lease_holder, own_operator
from tests.cluster.harness.sandboxes import add_claim, bound, warm_profile


@pytest.fixture
def operator(admin, own_node, tmp_path):
    with own_operator(admin, tmp_path) as running:
        yield running


@pytest.mark.timeout(1200)
def test_a_hundred_claims_with_a_kill_after_every_write(kube, operator):
    claim_through_kills(kube, operator, claims=100, warm=20, timeout=1000)


def test_a_standby_takes_over_from_a_killed_leader(kube, operator):
    operator.kill()
    eventually(lambda: lease_holder(kube) != NAME, timeout=15)
    bound(kube, add_claim(kube, "plain"))


def test_an_idle_operator_writes_only_its_lease(kube, operator):
    profile = warm_profile(kube, 1)
    bound(kube, add_claim(kube, profile))
    kube.wait("SandboxProfile", profile, lambda obj: (obj["status"]["warm"], obj["status"]["claimed"]) == (1, 1))
    time.sleep(1)
    operator.proxy.behave()
    time.sleep(40)
    assert operator.proxy.writes(profile) == operator.proxy.writes(kube.namespace) == []
    assert any(call.method == "PATCH" and "/leases/" in call.path for call in operator.proxy.calls)
    assert operator.probe("/healthz").status_code == 200
