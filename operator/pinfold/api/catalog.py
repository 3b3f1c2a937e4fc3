"""The harness catalog and validation reports, as the engine's HTTP API and its clients exchange them."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from pinfold.api.wire import NAME_PATTERN, Record

Certification = Literal["certified", "conformant", "experimental"]
Execution = Literal["pod", "provider"]
FileType = Literal["Text", "Image", "PDF"]
_Name = Annotated[str, Meta(pattern=NAME_PATTERN.replace("$", "(?!\\n)$"))]


class Capability(Record, frozen=True):
    support: Literal["native", "emulated", "unsupported", "unavailable"]
    note: str = ""


class Sdk(Record, frozen=True):
    name: str
    version: str


class OfferedModel(Record, frozen=True):
    provider: str
    name: str
    file_types: list[FileType]
    """Those that both the model and the harness can read."""


class Harness(Record, frozen=True):
    id: str
    default: bool
    available: bool
    reason: str | None
    """Why it is not available, as one word."""
    certification: Certification
    execution: Execution
    sdk: Sdk | None
    backends: list[str]
    """What the conformance suite was run against: scripted, live."""
    model_formats: list[str]
    """Empty when the harness chooses its own model."""
    capabilities: dict[str, Capability]
    options_schema: dict[str, Any]
    profiles: list[str]
    models: list[OfferedModel]


class Catalog(Record, frozen=True):
    harnesses: list[Harness]
    fingerprint: str


class Draft(Record, frozen=True, forbid_unknown_fields=True):
    namespace: _Name
    spec: dict[str, Any]
    """An Agent's, as in a manifest."""
    name: _Name | None = None
    """Without it, a cycle of subagents through this very Agent cannot be seen."""
    file_types: Annotated[list[FileType], Meta(max_length=3)] = []  # noqa: RUF012
    """What its runs are meant to carry."""


class Problem(Record, frozen=True):
    field: str
    """A path such as spec.tools[0].allow[2]."""
    reason: str
    message: str
    effect: Literal["Rejected", "RunsFail", "RunsWait", "RunsProceed"]
    """Rejected: the API server would not take the object."""


class Validation(Record, frozen=True):
    valid: bool
    """Whether there are no errors, so that the Agent would be Ready."""
    errors: list[Problem]
    warnings: list[Problem]
    fingerprint: str
    """Of the draft, the catalog and this verdict."""
    catalog_fingerprint: str
