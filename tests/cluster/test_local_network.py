"""The local cluster's own network, on which every test of the seal rests."""

import socket

import pytest

from hack.binaries.layout import NODE_IP
from tests.cluster.harness.kube import eventually, has
from tests.cluster.harness.scratch import start_pod

# Asked for "HOST PORT", it says whether it can connect there. Its log says the same of the node, at its start.
PROBER = """
import socket, socketserver, sys

def reaches(host, port, timeout):
    try:
        socket.create_connection((host, int(port)), float(timeout)).close()
    except TimeoutError:
        return False
    return True

class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            self.wfile.write(b"yes" if reaches(*line.decode().split()) else b"no")

server = socketserver.ThreadingTCPServer(("", 7000), Handler)
print(reaches(sys.argv[1], 6443, 0.3), flush=True)
server.serve_forever()
"""


class Prober:
    def __init__(self, kube, name):
        pod = kube.wait("Pod", name, has("Ready"))
        self.uid, self.ip = pod["metadata"]["uid"], pod["status"]["podIP"]
        self.reached_node_at_first = eventually(lambda: kube.logs(name)).strip() == "True"
        self.connection = socket.create_connection((self.ip, 7000), 10)

    def ask(self, host, port, timeout):
        self.connection.sendall(f"{host} {port} {timeout}\n".encode())

    def answer(self):
        return self.connection.recv(3) == b"yes"

    def reaches(self, host, port=7000):
        self.ask(host, port, 5)
        return self.answer()

    def is_kept_from(self, host, port=7000):
        self.ask(host, port, 0.2)
        return not self.answer()


@pytest.fixture(scope="module")
def pods(module_kube, images, own_node):
    """`closed` may call only `friend`. The other two have no policy."""
    friend = {"to": [{"podSelector": {"matchLabels": {"role": "friend"}}}], "ports": [{"port": 7000}]}
    spec = {
        "podSelector": {"matchLabels": {"role": "closed"}},
        "policyTypes": ["Ingress", "Egress"],
        "egress": [friend],
    }
    module_kube.create("NetworkPolicy", "closed", spec=spec)
    names = ("closed", "friend", "other")
    for name in names:
        command = ("python", "-c", PROBER, NODE_IP)
        start_pod(module_kube, name, images["worker-plain"], *command, labels={"role": name}, wait=False)
    probers = [Prober(module_kube, name) for name in names]
    yield probers
    for prober in probers:
        prober.connection.close()


def test_policies_hold_from_a_pods_first_packet(pods):
    closed, friend, other = pods
    assert not closed.reached_node_at_first
    assert other.reaches(NODE_IP, 6443)
    assert closed.reaches(friend.ip)
    assert closed.is_kept_from(other.ip)
    assert other.is_kept_from(closed.ip)
    assert friend.reaches(other.ip)


def test_services_and_dns(pods):
    assert pods[2].reaches("kubernetes.default.svc", 443)


def test_the_operator_and_the_broker_are_closed_to_other_pods_and_the_tripwire_is_not(pods):
    other = pods[2]
    assert other.reaches("pinfold-engine.pinfold-system.svc", 8082)
    assert other.is_kept_from("pinfold-engine.pinfold-system.svc", 8081)
    assert other.is_kept_from("pinfold-operator.pinfold-system.svc", 8090)


def test_enforcement_can_be_switched_off(pods, network):
    closed, _, other = pods
    network.ignore_policies()
    assert closed.reaches(other.ip)
    network.restore()
    assert closed.is_kept_from(other.ip)


def test_enforcement_can_be_delayed(pods, network):
    closed, _, other = pods
    network.delay_policies(3600)
    assert closed.reaches(other.ip)
    network.delay_policies(0.001)
    assert closed.is_kept_from(other.ip)


def test_a_cut_stops_established_connections_and_they_resume(pods, network):
    _, friend, other = pods
    network.cut_off(other.uid)
    assert friend.is_kept_from(other.ip)
    other.ask(friend.ip, 7000, 5)
    other.connection.settimeout(0.3)
    with pytest.raises(TimeoutError):
        other.answer()
    other.connection.settimeout(10)
    network.reconnect(other.uid)
    assert other.answer()
