"""Turn the models into the field reference: `python -m pinfold.api.reference FILE`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pinfold.api import KINDS
from pinfold.api.crds import schema

_INTRODUCTION = """# Field reference

Generated from the models in `pinfold.api` by `make crds`. `kubectl explain` gives the same text. Every kind is
`pinfold.dev/v1alpha1`. Durations are written like `90s`, `1h30m` or `7d`, and amounts of money as strings.
"""
_BOUNDS = {"maxLength": "characters", "maxItems": "items", "maxProperties": "entries", "maximum": ""}


def _type(node: dict[str, Any]) -> str:
    if "enum" in node:
        return ", ".join(f"`{value}`" for value in node["enum"])
    if "items" in node:
        return f"list of {_type(node['items'])}"
    return str(node.get("type", "quantity"))


def _rows(node: dict[str, Any], path: str) -> Iterator[str]:
    for name, child in node.get("properties", {}).items():
        notes = ["required"] if name in node.get("required", ()) and not path.startswith("status") else []
        notes += [f"default `{json.dumps(child['default'])}`"] if child.get("default") not in (None, {}, "") else []
        notes += [f"at most {int(child[key]):,} {unit}".strip() for key, unit in _BOUNDS.items() if key in child]
        meaning = " ".join(child["description"].split()).replace("<", "&lt;")
        yield f"| `{path}.{name}` | {_type(child)} | {meaning} | {'; '.join(notes)} |"
        if name != "conditions":
            yield from _rows(child.get("items", child), f"{path}.{name}" + "[]" * ("items" in child))


def page() -> str:
    lines = [_INTRODUCTION]
    for kind in KINDS:
        root = schema(kind)
        scope = "Namespaced" if kind.namespaced else "Cluster-scoped"
        lines += [
            f"## {kind.__name__}\n\n{root['description']} {scope}.\n",
            "| Field | Type | Meaning | |",
            "|---" * 4 + "|",
        ]
        for part in ("spec", "status"):
            lines += _rows(root["properties"].get(part, {}), part)
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page())
