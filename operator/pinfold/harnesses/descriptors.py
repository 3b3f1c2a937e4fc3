"""Descriptors. What a harness can do is read from the conformance suite's report, and stated nowhere else."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from pinfold.api.catalog import Capability, Certification, Execution, FileType, Sdk
from pinfold.api.wire import NAME_PATTERN, Record

REPORTS = Path(__file__).with_name("reports")
CAPABILITIES = (
    *("streaming", "usage", "reasoning", "brokeredTools", "builtinTools", "textFiles", "imageFiles", "pdfFiles"),
    *("skills", "memory", "forms", "approvals", "parallelApprovals", "subagents", "durableState", "cancel"),
)
FILE_CAPABILITIES: Mapping[FileType, str] = {"Text": "textFiles", "Image": "imageFiles", "PDF": "pdfFiles"}

_UNTRIED = Capability("unavailable", "No conformance report covers it.")
_NO_OPTIONS = {"type": "object", "properties": {}, "additionalProperties": False}
_ANY_OPTIONS = {"type": "object"}
_RUNTIME = {"type": "string", "pattern": NAME_PATTERN, "description": "An AgentCoreRuntime."}

BUILT_IN: Mapping[str, tuple[Execution, dict[str, Any]]] = {
    "deepagents": ("pod", _NO_OPTIONS),
    "claude_agent_sdk": ("pod", _NO_OPTIONS),
    "strands": ("pod", _NO_OPTIONS),
    "agentcore": ("provider", _NO_OPTIONS | {"properties": {"runtime": _RUNTIME}, "required": ["runtime"]}),
}
"""Where each runs, and the JSON Schema of its options."""


class _Trial(Record, frozen=True):
    backend: str


class Report(Record, frozen=True):
    certification: Certification = "experimental"
    sdk: Sdk | None = None
    model_formats: tuple[str, ...] = ("OpenAI", "Anthropic")
    capabilities: dict[str, Capability] = {}  # noqa: RUF012
    runs: tuple[_Trial, ...] = ()


@dataclass(frozen=True)
class Descriptor:
    id: str
    execution: Execution
    options_schema: dict[str, Any]
    report: Report

    def capability(self, name: str) -> Capability:
        return self.report.capabilities.get(name, _UNTRIED)

    def lacks(self, name: str) -> bool:
        return self.capability(name).support == "unsupported"


@cache
def _report(file: Path) -> Report:
    return msgspec.json.decode(file.read_bytes(), type=Report) if file.exists() else Report()


def describe(id_: str) -> Descriptor:
    """A third party's harness runs in a pod, and nothing more is known of it. Its adapter checks its own options."""
    if id_ not in BUILT_IN:
        return Descriptor(id_, "pod", _ANY_OPTIONS, Report())
    return Descriptor(id_, *BUILT_IN[id_], _report(REPORTS / f"{id_}.json"))
