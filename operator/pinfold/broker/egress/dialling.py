"""Looking up a listed name, and connecting to the very address that was checked."""

import asyncio
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pinfold.broker.egress.rules import Address, Denied, Target, literal
from pinfold.broker.egress.streams import End

RESOLVE_SECONDS = 10
CONNECT_SECONDS = 5
_MAX_ATTEMPTS = 4

# Their own, so that a slow name server holds up no call to a model.
_THREADS = ThreadPoolExecutor(16, "egress-dns")


def look_up(name: str) -> list[str]:
    # The dot keeps the pod's search domains out, under which a Service `example` in a namespace `com` would answer.
    return [str(found[4][0]) for found in socket.getaddrinfo(f"{name}.", None, type=socket.SOCK_STREAM)]


async def resolve(target: Target) -> list[Address]:
    if not isinstance(target.host, str):
        return [target.host]
    try:
        async with asyncio.timeout(RESOLVE_SECONDS):
            found = await asyncio.get_running_loop().run_in_executor(_THREADS, look_up, target.host)
    except OSError:
        raise Denied(502, "NameNotFound", f"The name {target.host} could not be resolved.") from None
    return [address for text in dict.fromkeys(found) if (address := literal(text))]


async def dial(addresses: Sequence[Address], target: Target) -> tuple[End, Address]:
    for address in addresses[:_MAX_ATTEMPTS]:
        with suppress(OSError):
            async with asyncio.timeout(CONNECT_SECONDS):
                return End(*await asyncio.open_connection(str(address), target.port)), address
    raise Denied(502, "Unreachable", f"{target} did not accept a connection.")
