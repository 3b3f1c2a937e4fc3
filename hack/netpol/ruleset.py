"""Turns policies into one nftables script, which replaces the table in a single transaction."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from hack.netpol.policies import Direction, Json, Labels, Permit, Pod, permits, selected

TABLE = "ip network_policy"


@dataclass(frozen=True)
class Network:
    pod_cidr: str
    pods: Sequence[Pod]
    namespaces: Mapping[str, Labels]
    policies: Sequence[Json]
    # Whether a pod that is not yet known may talk, as under plugins that enforce only after a while.
    fail_open: bool = False
    # Addresses whose own policies do not apply yet.
    exempt: Collection[str] = ()
    # Addresses that neither send nor receive anything.
    cut_off: Collection[str] = ()


def script(network: Network) -> str:
    cut = [f"ip {side} {_set(network.cut_off)} drop" for side in ("saddr", "daddr") if network.cut_off]
    entry = [*cut, "ct state established,related accept"]
    chains = {
        "egress": _judge(network, "Egress"),
        "ingress": _judge(network, "Ingress"),
        # A Service's address has been replaced by a pod's before any of these hooks.
        "forward": [_hook("forward"), *entry, "jump egress", "jump ingress"],
        "input": [_hook("input"), *entry, "jump egress"],
        # NetworkPolicy always lets a node reach its own pods.
        "output": [_hook("output"), *cut],
    }
    lines = [f"add table {TABLE}", f"delete table {TABLE}", f"table {TABLE} {{"]
    for name, rules in chains.items():
        lines += [f"  chain {name} {{", *(f"    {rule}" for rule in rules), "  }"]
    return "\n".join([*lines, "}\n"])


def _hook(name: str) -> str:
    return f"type filter hook {name} priority 0; policy accept;"


def _judge(network: Network, direction: Direction) -> list[str]:
    """Rules that drop what this direction forbids, and return for the rest."""
    side = "daddr" if direction == "Ingress" else "saddr"
    rules = []
    if not network.fail_open:
        unknown = f" ip {side} != {_set(pod.ip for pod in network.pods)}" if network.pods else ""
        rules.append(f"ip {side} {network.pod_cidr}{unknown} drop")
    isolated: set[str] = set()
    for policy in network.policies:
        isolated.update(pod.ip for pod in selected(policy, direction, network.pods))
        rules += map(_rule, permits(policy, direction, network.pods, network.namespaces))
    if isolated := isolated.difference(network.exempt):
        rules.append(f"ip {side} {_set(isolated)} drop")
    return rules


def _rule(permit: Permit) -> str:
    tests = []
    for side, addresses in (("saddr", permit.sources), ("daddr", permit.destinations)):
        tests.append(f"ip {side} {_set(addresses.include)}")
        tests += (f"ip {side} != {block}" for block in addresses.exclude)
    if permit.listeners:
        tests.append(f"ip daddr {_set(permit.listeners)}")
    if permit.protocol:
        tests.append(f"meta l4proto {permit.protocol.lower()}")
    if permit.ports:
        first, last = permit.ports
        tests.append(f"th dport {first}" if first == last else f"th dport {first}-{last}")
    return " ".join([*tests, "return"])


def _set(addresses: Iterable[str]) -> str:
    return f"{{ {', '.join(sorted(addresses))} }}"
