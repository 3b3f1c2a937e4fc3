"""An engine that can no longer see the cluster says so."""

import pytest

from tests.cluster.harness.kube import eventually


@pytest.mark.parametrize("plane", ["sqlite"], indirect=True)
def test_the_engines_probes_fail_while_a_watch_is_dead(admin, plane):
    [engine] = plane.engines
    rules = admin.get("ClusterRole", "pinfold-engine")["rules"]
    fewer = [rule | {"resources": [name for name in rule["resources"] if name != "agents"]} for rule in rules]
    usual = engine.control.swap_constant("pinfold.kube.watch", "DEAD_SECONDS", 6)
    try:
        admin.patch("ClusterRole", "pinfold-engine", {"rules": [rule for rule in fewer if rule["resources"]]})
        eventually(lambda: "watch of agents" in engine.probe("/healthz").text, interval=0.2)
        assert [engine.probe(path).status_code for path in ("/healthz", "/readyz")] == [503, 503]
    finally:
        admin.patch("ClusterRole", "pinfold-engine", {"rules": rules})
        eventually(lambda: engine.probe("/healthz").is_success, interval=0.2)
        engine.control.swap_constant("pinfold.kube.watch", "DEAD_SECONDS", usual)
