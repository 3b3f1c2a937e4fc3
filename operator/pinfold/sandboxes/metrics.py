"""Pool sizes, counted when they are scraped."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from pinfold.sandboxes.controller import Controller


class PoolSizes(Collector):
    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def collect(self) -> Iterator[GaugeMetricFamily]:
        pods = GaugeMetricFamily("pinfold_pods", "Sandbox pods, from the leader.", labels=["profile", "state"])
        waiting = GaugeMetricFamily("pinfold_claims_waiting", "Claims in line, from the leader.", labels=["profile"])
        view, term = self._controller.view, self._controller.term
        for name, pool in term.pools.by_name.items() if term else ():
            if profile := view.profile(name):
                warm = sum(1 for _ in view.on_offer(profile))
                pods.add_metric([name, "warm"], warm)
                pods.add_metric([name, "starting"], len(view.idle[name]) - warm)
                pods.add_metric([name, "claimed"], len(view.claimed[name]))
                pods.add_metric([name, "terminating"], len(view.terminating[name]))
                waiting.add_metric([name], len(pool.offers.line))
        yield pods
        yield waiting
