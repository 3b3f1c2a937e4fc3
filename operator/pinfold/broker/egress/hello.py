"""The site that a TLS connection asks for, from its ClientHello (RFC 8446 section 4.1.2, RFC 6066 section 3)."""

from collections.abc import Awaitable, Callable

HANDSHAKE = b"\x16"
MAX_HELLO_BYTES = 2**16

_CLIENT_HELLO = b"\x01"
_SERVER_NAME = b"\x00\x00"


async def read_hello(read_exactly: Callable[[int], Awaitable[bytes]]) -> tuple[bytes, bytes]:
    """The records that hold the first message, and that message. Their first byte has been read already."""
    records, message = bytearray(), bytearray()
    header = HANDSHAKE + await read_exactly(4)
    while True:
        length = int.from_bytes(header[3:])
        if header[:1] != HANDSHAKE or not 0 < length <= MAX_HELLO_BYTES - len(records):
            raise ValueError("not a handshake")
        fragment = await read_exactly(length)
        records += header + fragment
        message += fragment
        if len(message) >= 4 + int.from_bytes(message[1:4]):
            return bytes(records), bytes(message)
        header = await read_exactly(5)


def server_names(message: bytes) -> list[bytes]:
    """All of them, since servers differ in which of several they believe."""
    body, trailing = _vector(message[1:], 3)
    if message[:1] != _CLIENT_HELLO or trailing:
        raise ValueError("not a ClientHello")
    rest = body[34:]  # Past the version and the random.
    for width in (1, 2, 1):  # The session, the cipher suites and the compression methods.
        _, rest = _vector(rest, width)
    extensions, _ = _vector(rest, 2) if rest else (b"", b"")
    names = []
    while extensions:
        kind = extensions[:2]
        data, extensions = _vector(extensions[2:], 2)
        entries, _ = _vector(data, 2) if kind == _SERVER_NAME else (b"", b"")
        while entries:
            name, entries = _vector(entries[1:], 2)
            names.append(name)
    return names


def _vector(data: bytes, width: int) -> tuple[bytes, bytes]:
    """A value with its length in front, and what follows it."""
    end = width + int.from_bytes(data[:width])
    if end > len(data):
        raise ValueError("cut short")
    return data[width:end], data[end:]
