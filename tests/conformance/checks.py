"""What makes a test a check of the suite."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pytest

from tests.conformance.harnesses import CAPABILITIES, HARNESSES


@dataclass(frozen=True)
class Check:
    proves: tuple[str, ...]
    live: bool = False
    """It asks nothing of the model but to follow the prompt, so a real one can take it."""
    pod: bool = False
    """It is about what happens inside a pod."""
    loopback: bool = False
    """It reaches into the engine or the worker, and cannot run on a cluster."""
    each_format: bool = False

    def applies(self, harness, backend="scripted"):
        supported = all(harness.claim(capability)[0] != "unsupported" for capability in self.proves)
        return supported and (harness.pod or not self.pod) and (self.live or backend == "scripted")

    def cases(self, harness):
        return [(harness, format_) for format_ in harness.formats[: None if self.each_format else 1]]


def check(*proves, **conditions):
    """Runs the test once for each harness that it applies to. The fixture `stage` has an Agent on that harness."""
    assert set(proves) <= CAPABILITIES.keys()
    described = Check(proves, **conditions)
    cases = [case for harness in HARNESSES.values() if described.applies(harness) for case in described.cases(harness)]

    def decorate(test):
        test.check = described
        ids = [f"{harness.id}-{format_}" for harness, format_ in cases]
        return pytest.mark.parametrize(("harness", "format"), cases, ids=ids)(test)

    return decorate


def all_checks():
    """The tests, by name."""
    modules = (import_module(f"{__package__}.{file.stem}") for file in sorted(Path(__file__).parent.glob("test_*.py")))
    return {
        name: test
        for module in modules
        for name, test in vars(module).items()
        if hasattr(test, "check") and name.startswith("test_")
    }
