"""What a set of NetworkPolicies permits, in addresses and ports. IPv4 only, like the cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_network
from typing import Any, Literal

Json = Mapping[str, Any]
Labels = Mapping[str, str]
Direction = Literal["Ingress", "Egress"]
EVERYWHERE = "0.0.0.0/0"


@dataclass(frozen=True)
class Pod:
    ip: str
    namespace: str
    labels: Labels = field(default_factory=dict)
    # (name, protocol) -> number
    ports: Mapping[tuple[str, str], int] = field(default_factory=dict)


@dataclass(frozen=True)
class Addresses:
    include: tuple[str, ...]
    exclude: tuple[str, ...] = ()


@dataclass(frozen=True)
class Permit:
    """Traffic from sources to destinations. Without a protocol or ports, that is any."""

    sources: Addresses
    destinations: Addresses
    protocol: str | None = None
    ports: tuple[int, int] | None = None
    # For a named port: the only destinations that give the name this number.
    listeners: tuple[str, ...] | None = None


def matches(selector: Json, labels: Labels) -> bool:
    wanted = selector.get("matchLabels") or {}
    return wanted.items() <= labels.items() and all(_holds(e, labels) for e in selector.get("matchExpressions") or [])


def _holds(expression: Json, labels: Labels) -> bool:
    key: str = expression["key"]
    operator: str = expression["operator"]
    if operator in ("Exists", "DoesNotExist"):
        return (key in labels) == (operator == "Exists")
    return (labels.get(key) in expression["values"]) == (operator == "In")


def selected(policy: Json, direction: Direction, pods: Sequence[Pod]) -> list[Pod]:
    """The pods that the policy isolates in this direction. The API server has filled in policyTypes."""
    if direction not in policy["spec"]["policyTypes"]:
        return []
    namespace, selector = policy["metadata"]["namespace"], policy["spec"].get("podSelector", {})
    return [pod for pod in pods if pod.namespace == namespace and matches(selector, pod.labels)]


def permits(
    policy: Json, direction: Direction, pods: Sequence[Pod], namespaces: Mapping[str, Labels]
) -> Iterator[Permit]:
    subjects = selected(policy, direction, pods)
    if not subjects:
        return
    own = Addresses(tuple(pod.ip for pod in subjects))
    for rule in policy["spec"].get(direction.lower()) or []:
        for peer in rule.get("from" if direction == "Ingress" else "to") or [{"ipBlock": {"cidr": EVERYWHERE}}]:
            others = _addresses(peer, policy["metadata"]["namespace"], pods, namespaces)
            if others.include and direction == "Ingress":
                yield from _on_ports(rule.get("ports"), others, own, subjects)
            elif others.include:
                yield from _on_ports(rule.get("ports"), own, others, pods)


def _addresses(peer: Json, home: str, pods: Sequence[Pod], namespaces: Mapping[str, Labels]) -> Addresses:
    if block := peer.get("ipBlock"):
        if ip_network(block["cidr"], strict=False).version != 4:
            return Addresses(())
        return Addresses((block["cidr"],), tuple(block.get("except") or ()))
    names = {home}
    if (selector := peer.get("namespaceSelector")) is not None:
        names = {name for name, labels in namespaces.items() if matches(selector, labels)}
    pod_selector = peer.get("podSelector") or {}
    return Addresses(tuple(pod.ip for pod in pods if pod.namespace in names and matches(pod_selector, pod.labels)))


def _on_ports(
    ports: Sequence[Json] | None, sources: Addresses, destinations: Addresses, pods: Sequence[Pod]
) -> Iterator[Permit]:
    if not ports:
        yield Permit(sources, destinations)
    for entry in ports or []:
        protocol, port = entry.get("protocol", "TCP"), entry.get("port")
        if isinstance(port, str):
            numbers = {pod.ip: pod.ports[port, protocol] for pod in pods if (port, protocol) in pod.ports}
            for number in sorted(set(numbers.values())):
                listeners = tuple(ip for ip, own in numbers.items() if own == number)
                yield Permit(sources, destinations, protocol, (number, number), listeners)
        else:
            yield Permit(sources, destinations, protocol, None if port is None else (port, entry.get("endPort", port)))
