"""Request bodies. A route reads one only after it has authorised the caller."""

from typing import TypeVar

import msgspec
from fastapi import Request

from pinfold.server.refusals import Refusal

T = TypeVar("T")

MAX_BYTES = 2**20


async def read(request: Request, shape: type[T]) -> T:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MAX_BYTES:
            raise Refusal("LimitExceeded", f"a request may have {MAX_BYTES // 2**20} MiB at most")
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal("Invalid", f"the request's body is wrong: {str(error)[:300]}") from None
