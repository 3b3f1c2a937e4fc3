"""Keeping a token out of what a server sends back, in the forms that an echo or an error page gives it."""

import base64
import json
from typing import Any
from urllib.parse import quote

import msgspec

MARK = "[redacted]"
_SHORTEST_FORM = 8


def forms_of(token: str) -> list[str]:
    """Longest first."""
    encoded = {json.dumps(token)[1:-1], json.dumps(token)[1:-1].replace("/", "\\/"), quote(token), quote(token, "")}
    for shift in range(3):
        # Within longer base64, only the characters that depend on the token alone are certain.
        padded = bytes(shift) + token.encode()
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            encoded.add(encode(padded).decode()[(shift * 4 + 2) // 3 : len(padded) * 4 // 3])
    return sorted({token, *(form for form in encoded if len(form) >= _SHORTEST_FORM)}, key=len, reverse=True)


def redacted(value: Any, forms: list[str]) -> Any:
    encoded = msgspec.json.encode(value)
    return _replaced(value, forms) if any(msgspec.json.encode(form)[1:-1] in encoded for form in forms) else value


def _replaced(value: Any, forms: list[str]) -> Any:
    if isinstance(value, str):
        for form in forms:
            value = value.replace(form, MARK)
    elif isinstance(value, list):
        return [_replaced(item, forms) for item in value]
    elif isinstance(value, dict):
        return {_replaced(key, forms): _replaced(item, forms) for key, item in value.items()}
    return value
