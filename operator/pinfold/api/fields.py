"""Field types that several kinds share, and the CEL rules attached to them."""

import re
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"([0-9]{1,6}(?:\.[0-9]+)?)(ms|s|m|h|d)"


def rules(*checks: tuple[str, str]) -> dict[str, Any]:
    """Schema extras that make the API server check each (CEL expression, message) at apply."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in checks]}


def immutable(*fields: str) -> list[tuple[str, str]]:
    """Rules for a parent object. A rule on the field itself would miss its being added or removed."""
    # Comparing optionals would be shorter, but the API server cannot bound its cost.
    rule = "has(self.{0}) == has(oldSelf.{0}) && (!has(self.{0}) || self.{0} == oldSelf.{0})"
    return [(rule.format(name), f"{name} cannot be changed") for name in fields]


def keyed_by(*keys: str) -> dict[str, Any]:
    """Schema extras for a list whose items are unique in these keys."""
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}


def seconds(duration: str) -> float:
    if not re.fullmatch(f"(?:{_DURATION_PART})+", duration):
        raise ValueError(f"{duration!r} is not a duration such as 90s, 15m or 1h30m")
    return sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in re.findall(_DURATION_PART, duration))


Name = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
HarnessId = Annotated[str, Field(max_length=63, pattern=r"^[a-z]([a-z0-9_]*[a-z0-9])?$")]
ONE_LINE = r"^[^\x00-\x1f\x7f]+$"
# Not \s, which is ASCII to the API server and Unicode to pydantic: an object that only one accepts is never acted on.
BLANK = r"\t-\r "
HTTP_URL = f"^https?://[^{BLANK}/@?#]+(/[^{BLANK}?#]*)?$"
Text = Annotated[str, Field(max_length=253, pattern=ONE_LINE)]
Money = Annotated[str, Field(max_length=24, pattern=r"^[0-9]{1,9}(\.[0-9]{1,9})?$")]
Duration = Annotated[
    str,
    Field(
        max_length=24,
        pattern=f"^(?:{_DURATION_PART}){{1,2}}$",
        json_schema_extra=rules(("self.matches('[1-9]')", "must be longer than zero")),
    ),
]
Quantity = Annotated[
    str | int,
    WithJsonSchema(
        {
            "x-kubernetes-int-or-string": True,
            "pattern": r"^[0-9]{1,15}(\.[0-9]{1,9})?(m|k|M|G|T|Ki|Mi|Gi|Ti)?$",
            "maxLength": 32,
            **rules(("type(self) == int ? self > 0 : self.matches('[1-9]')", "must be more than zero")),
        }
    ),
]
FreeForm = Annotated[dict[str, Any], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})]
