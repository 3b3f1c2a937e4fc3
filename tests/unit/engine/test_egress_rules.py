"""The proxy's decisions. No test here opens a socket."""

import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinfold.api.egress import EgressRule
from pinfold.broker.egress import dialling, hello
from pinfold.broker.egress.rules import Denied, Target, is_public, literal, may_dial, rule_for

RULES = [
    EgressRule(host="example.com"),
    EgressRule(host="*.files.example.org", ports=[8443]),
    EgressRule(host="10.1.2.3"),
    EgressRule(host="FD00:0::1"),
]
LISTED = """example.com:80 EXAMPLE.com.:443 a.files.example.org:8443 a.b.files.example.org:8443 10.1.2.3:443
    [::ffff:10.1.2.3]:80 [fd00::1]:443"""
UNLISTED = """example.com:22 www.example.com:443 badexample.com:443 example.com.evil.test:443 files.example.org:8443
    badfiles.example.org:8443 a.files.example.org:443 10.1.2.4:443 10.1.2.3:8080 [64:ff9b::10.1.2.3]:80"""
MALFORMED = """2130706433:80 0x7f000001:80 0x7f.1:80 0177.0.0.1:80 127.1:80 010.1.2.3:80 1.2.3.4.5:80
    [fe80::1%eth0]:80 ::1:80 [example.com]:80 example.com example.com:0 example.com:65536 example.com:+80
    example.com:80:80 a@example.com:80 example.com..:80 .files.example.org:8443 *.files.example.org:8443
    ex%61mple.com:80 bücher.example:80 :80"""
INSIDE = """0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254
    172.16.0.1 192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.18.0.1 224.0.0.1 233.1.1.1 240.0.0.1 255.255.255.255
    :: ::1 ::127.0.0.1 ::8.8.8.8 ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1
    64:ff9b::169.254.169.254 64:ff9b::168.63.129.16 64:ff9b:1::1 2002:7f00:1:: 2002:a9fe:a9fe:: 2001::1 2001:db8::1
    3fff::1 fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1 ff0e::1"""
PUBLIC = "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::8.8.8.8"


def test_only_listed_hosts_and_ports_match():
    found = [text for text in (LISTED + " " + UNLISTED).split() if rule_for(RULES, Target.parse(text))]
    assert found == LISTED.split()


@pytest.mark.parametrize("authority", [*MALFORMED.split(), "example.com\n:80", "a" * 64 + ".com:80"])
def test_odd_spellings_are_not_targets(authority):
    with pytest.raises(Denied, match="usual form"):
        Target.parse(authority)


def test_only_public_addresses_are_dialled():
    assert [text for text in f"{INSIDE} {PUBLIC}".split() if may_dial([], literal(text), 443, [])] == PUBLIC.split()


def test_the_clusters_own_public_ranges_are_refused_in_every_form():
    cluster = [ip_network("8.8.0.0/16"), ip_network("2606:4700::/32")]
    assert [text for text in PUBLIC.split() if is_public(literal(text), cluster)] == ["172.32.0.1", "100.128.0.1"]


def test_an_inside_address_must_be_listed_itself_with_its_port():
    assert may_dial(RULES, ip_address("10.1.2.3"), 443, [])
    assert not may_dial(RULES, ip_address("10.1.2.3"), 8443, [])
    assert not may_dial(RULES, ip_address("10.1.2.4"), 443, [])


def test_names_are_looked_up_without_search_domains(monkeypatch):
    asked = []
    monkeypatch.setattr(dialling.socket, "getaddrinfo", lambda name, *_, **__: asked.append(name) or [])
    dialling.look_up("example.com")
    assert asked == ["example.com."]


def client_hello(name):
    context, sent = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname = False
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


HELLO = client_hello("example.com")[5:]


@pytest.mark.parametrize("size", [1, 7, 10_000])
async def test_a_hello_is_read_however_its_records_are_cut(size):
    pieces = [HELLO[start : start + size] for start in range(0, len(HELLO), size)]
    records = b"".join(b"\x16\x03\x01" + len(piece).to_bytes(2) + piece for piece in pieces)
    rest = bytearray(records[1:] + b"more")

    async def read_exactly(count):
        data, rest[:count] = bytes(rest[:count]), b""
        return data

    assert await hello.read_hello(read_exactly) == (records, HELLO)
    assert rest == b"more"


def test_server_names():
    assert hello.server_names(HELLO) == [b"example.com"]
    assert hello.server_names(client_hello(None)[5:]) == []
    with pytest.raises(ValueError, match="not a ClientHello"):
        hello.server_names(HELLO + client_hello("other.example")[5:])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, len(HELLO) - 1), st.binary(min_size=1, max_size=3))
def test_a_damaged_hello_gives_names_that_it_holds_or_a_value_error(place, noise):
    damaged = HELLO[:place] + noise + HELLO[place + len(noise) :]
    with suppress(ValueError):
        assert all(name in damaged for name in hello.server_names(damaged))
