"""Checking what a worker or an approver gives a tool against that tool's JSON Schema."""

from typing import Any

from jsonschema import Draft202012Validator, exceptions, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

# With a registry of its own, jsonschema does not fetch the URLs that a schema refers to.
_NOTHING_REMOTE: Registry[Any] = Registry()


def mismatch(value: dict[str, Any], schema: dict[str, Any]) -> str | None:
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=_NOTHING_REMOTE)
    try:
        error: exceptions.ValidationError | None = next(validator.iter_errors(value), None)
    except (Unresolvable, RecursionError):
        return "The arguments cannot be checked against the tool's schema."
    return f"{error.json_path[:200]}: {error.message[:300]}." if error else None
