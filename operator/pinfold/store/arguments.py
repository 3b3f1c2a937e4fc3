"""Checking what a worker or an approver gives a tool against that tool's JSON Schema.

This runs on the event loop, on what an untrusted worker chose. So the validator is one whose time is bounded.
"""

from collections.abc import Iterator
from typing import Any

import jsonschema_rs

MAX_DEPTH = 64
MAX_VALUES = 20_000
_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000)


def _validator(schema: dict[str, Any]) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(schema, validate_formats=False, pattern_options=_PATTERNS, offline=True)


def _widths(value: object) -> Iterator[int]:
    """How many values each level of nesting holds."""
    level = [value]
    while nests := [one for one in level if isinstance(one, dict | list)]:
        level = [inner for one in nests for inner in (one.values() if isinstance(one, dict) else one)]
        yield len(level)


def too_deep(value: object) -> bool:
    return sum(1 for _ in _widths(value)) > MAX_DEPTH


def too_many(value: object) -> bool:
    return sum(_widths(value)) > MAX_VALUES


def is_usable(schema: dict[str, Any]) -> bool:
    """Whether it is a valid schema that refers to nothing outside itself."""
    try:
        _validator(schema)
    except ValueError:
        return False
    return True


def mismatch(value: dict[str, Any], schema: dict[str, Any]) -> str | None:
    if too_deep(value):
        return f"Values may nest {MAX_DEPTH} deep at most."
    try:
        _validator(schema).validate(value)
    except jsonschema_rs.ValidationError as error:
        path = ".".join(["$", *map(str, error.instance_path)])
        # A message quotes the value first, and gives the cause last.
        message = error.message if len(error.message) <= 300 else f"{error.message[:100]}…{error.message[-200:]}"
        return f"{path[:200]}: {message}."
    return None
