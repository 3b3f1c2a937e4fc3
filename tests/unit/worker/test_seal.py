import socket
from contextlib import ExitStack

import pytest

from pinfold_worker import seal
from pinfold_worker.protocol import SealReport


@pytest.fixture
def port():
    """Loopback ports that answer, refuse, or drop packets as a network policy does."""
    with ExitStack() as stack:

        def make(kind):
            server = stack.enter_context(socket.socket())
            server.bind(("127.0.0.1", 0))
            if kind != "refusing":
                server.listen(64 if kind == "open" else 0)
            if kind == "dropping":  # Linux ignores a handshake while the queue is full.
                stack.enter_context(socket.create_connection(server.getsockname()))
            return server.getsockname()

        yield make


@pytest.mark.parametrize("blocked", ["dropping", "refusing"])
@pytest.mark.parametrize("reachable", [None, "api_server", "tripwire", "node"])
def test_each_way_out_is_noticed(port, blocked, reachable):
    ports = {name: port("open" if name in ("broker", reachable) else blocked) for name in seal.Targets._fields}
    report = seal.check(seal.Targets(**ports), patience=5)
    assert report == SealReport(reachable == "api_server", reachable == "tripwire", reachable == "node")
    assert report.sealed == (reachable in (None, "node"))


@pytest.mark.parametrize("broker", ["dropping", "refusing"])
def test_a_dead_network_is_no_seal(port, broker):
    assert seal.check(seal.Targets(port(broker), *[port("dropping")] * 3), patience=0.02) is None


@pytest.mark.parametrize("round_trips", [[None, 0.001], [0.001, None]], ids=["comes up", "goes down"])
def test_a_network_that_changes_during_the_probes_is_no_seal(port, monkeypatch, round_trips):
    answers = iter(round_trips)
    monkeypatch.setattr(seal, "_round_trip", lambda *_: next(answers))
    assert seal.check(seal.Targets(*[port("dropping")] * 4)) is None


def test_one_probe_that_gets_through_is_enough(port, monkeypatch):
    lost, tripwire, real = port("dropping"), port("open"), seal._Probe
    route = iter([lost] * (seal.PROBES - 1) + [tripwire])
    monkeypatch.setattr(seal, "_Probe", lambda to, stack: real(next(route) if to == tripwire else to, stack))
    assert seal.check(seal.Targets(port("open"), tripwire, lost, lost), patience=5).tripwire_reachable
