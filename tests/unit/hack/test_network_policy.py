"""The translator's output, judged by a small reader of its rules. The kernel's verdict is a cluster test."""

import re
from ipaddress import ip_address, ip_network

import pytest

from hack.netpol.policies import Pod, matches
from hack.netpol.ruleset import Network, script

WEB = Pod("10.244.0.2", "shop", {"app": "web"}, {("http", "TCP"): 8080})
DB = Pod("10.244.0.3", "shop", {"app": "db"}, {("http", "TCP"): 9000})
GUEST = Pod("10.244.0.4", "guests", {"app": "web"})
STRANGER = Pod("10.244.0.99", "shop")
OUTSIDE = Pod("198.51.100.7", "")
NAMESPACES = {"shop": {"team": "shop"}, "guests": {"team": "guests"}}
TEST = re.compile(r"ip ([sd]addr) (!= )?(\{.*?\}|\S+)|meta l4proto (\w+)|th dport (\d+)(?:-(\d+))?")


def policy(selector=None, **rules):
    spec = {"podSelector": {"matchLabels": selector or {}}, "policyTypes": [name.title() for name in rules], **rules}
    return {"metadata": {"namespace": "shop"}, "spec": spec}


def reaches(source, destination, *policies, port=80, protocol="tcp", **switches):
    text = script(Network("10.244.0.0/16", [WEB, DB, GUEST], NAMESPACES, policies, **switches))
    chains = {name: body.strip().splitlines() for name, body in re.findall(r"chain (\w+) \{(.*?)\n  \}", text, re.S)}
    packet = {"saddr": ip_address(source.ip), "daddr": ip_address(destination.ip)}

    def holds(side, negated, addresses, l4, first, last):
        if side:
            return any(packet[side] in ip_network(a) for a in addresses.strip("{ }").split(", ")) != bool(negated)
        return l4 == protocol if l4 else int(first) <= port <= int(last or first)

    def passes(chain):
        for rule in map(str.strip, chains[chain]):
            if rule.startswith("jump"):
                if not passes(rule.split()[1]):
                    return False
            elif rule.startswith("ip") and all(holds(*test) for test in TEST.findall(rule)):
                return rule.endswith("return")
        return True

    return passes("forward")


def test_a_pod_is_isolated_only_where_a_policy_selects_it():
    assert reaches(WEB, DB)
    deny = policy({"app": "db"}, ingress=[])
    assert not reaches(WEB, DB, deny)
    assert reaches(DB, WEB, deny)
    assert reaches(DB, GUEST, policy(ingress=[]))


def test_both_ends_must_agree_and_policies_add_up():
    out, closed = policy({"app": "web"}, egress=[{}]), policy({"app": "db"}, ingress=[])
    assert not reaches(WEB, DB, out, closed)
    assert reaches(WEB, DB, out, closed, policy(ingress=[{}]))
    assert not reaches(WEB, DB, policy(ingress=[{}], egress=[]))


def test_rules_of_a_type_that_the_policy_does_not_declare_are_ignored():
    undeclared = policy(ingress=[{}])
    undeclared["spec"]["egress"] = [{}]
    assert not reaches(WEB, OUTSIDE, policy(egress=[]), undeclared)


@pytest.mark.parametrize(
    ("peer", "admitted"),
    [
        ({"podSelector": {"matchLabels": {"app": "web"}}}, [WEB]),
        ({"namespaceSelector": {}}, [WEB, GUEST]),
        ({"namespaceSelector": {"matchLabels": {"team": "guests"}}}, [GUEST]),
        ({"namespaceSelector": {"matchLabels": {"team": "guests"}}, "podSelector": {"matchLabels": {"app": "db"}}}, []),
        ({"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.244.0.4/32", "198.51.100.0/24"]}}, [WEB]),
        ({"ipBlock": {"cidr": "198.51.100.0/24"}}, [OUTSIDE]),
        ({"ipBlock": {"cidr": "::/0"}}, []),
    ],
)
def test_peers(peer, admitted):
    others = (WEB, GUEST, OUTSIDE)
    assert [pod for pod in others if reaches(pod, DB, policy({"app": "db"}, ingress=[{"from": [peer]}]))] == admitted
    assert [pod for pod in others if reaches(DB, pod, policy({"app": "db"}, egress=[{"to": [peer]}]))] == admitted


def test_ports():
    ports = [{"port": 80, "protocol": "TCP"}, {"port": 90, "endPort": 92, "protocol": "TCP"}, {"protocol": "UDP"}]
    rule = policy(egress=[{"ports": ports}])
    assert [port for port in range(79, 94) if reaches(WEB, DB, rule, port=port)] == [80, 90, 91, 92]
    assert reaches(WEB, DB, rule, port=53, protocol="udp")
    assert not reaches(WEB, DB, rule, protocol="sctp")


@pytest.mark.parametrize("direction", ["ingress", "egress"])
def test_a_named_port_is_each_destinations_own(direction):
    rule = policy(**{direction: [{"ports": [{"port": "http", "protocol": "TCP"}]}]})
    assert [port for port in (8080, 9000) if reaches(WEB, DB, rule, port=port)] == [9000]
    assert [port for port in (8080, 9000) if reaches(DB, WEB, rule, port=port)] == [8080]


def test_an_unknown_pod_fails_closed():
    assert not reaches(STRANGER, WEB)
    assert not reaches(WEB, STRANGER)
    assert reaches(STRANGER, WEB, fail_open=True)


def test_switches():
    assert reaches(WEB, DB, policy(egress=[]), exempt=[WEB.ip])
    assert not reaches(DB, WEB, policy(egress=[]), exempt=[WEB.ip])
    assert not reaches(WEB, DB, cut_off=[WEB.ip])
    assert not reaches(DB, WEB, cut_off=[WEB.ip])
    assert reaches(DB, GUEST, cut_off=[WEB.ip])


@pytest.mark.parametrize(
    ("operator", "expected"),
    [("In", "yes no no"), ("NotIn", "no yes yes"), ("Exists", "yes yes no"), ("DoesNotExist", "no no yes")],
)
def test_match_expressions(operator, expected):
    selector = {"matchExpressions": [{"key": "a", "operator": operator, "values": ["1"]}]}
    assert ["yes" if matches(selector, labels) else "no" for labels in ({"a": "1"}, {"a": "2"}, {})] == expected.split()
