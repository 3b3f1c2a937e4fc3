import json
import re
from pathlib import Path

import pytest

from pinfold.api import KINDS, AgentRun, crds, reference
from pinfold.api.fields import seconds
from pinfold.api.selector import LabelSelector

ROOT = Path(__file__).parents[3]


def test_the_checked_in_crds_are_current():
    checked_in = {path.name: path.read_text() for path in (ROOT / "crds").iterdir()}
    assert checked_in == crds.files(), "run `make crds`"
    assert (ROOT / "docs/reference.md").read_text() == reference.page(), "run `make crds`"


def undescribed(node, path):
    for name, child in node.get("items", node).get("properties", {}).items():
        if "description" not in child:
            yield f"{path}.{name}"
        yield from undescribed(child, f"{path}.{name}")


@pytest.mark.parametrize("kind", KINDS)
def test_kubectl_can_explain_every_field(kind):
    assert set(undescribed(crds.schema(kind), "")) == {".apiVersion", ".kind", ".metadata"}


@pytest.mark.parametrize(("text", "value"), [("500ms", 0.5), ("1h30m", 5400), ("1.5m", 90), ("30d", 2_592_000)])
def test_durations(text, value):
    assert seconds(text) == value


@pytest.mark.parametrize(
    ("operator", "values", "matched"),
    [("In", ["a"], ["a"]), ("NotIn", ["a"], ["b", None]), ("Exists", [], ["a", "b"]), ("DoesNotExist", [], [None])],
)
def test_selectors_match_as_in_kubernetes(operator, values, matched):
    selector = LabelSelector(match_expressions=[{"key": "team", "operator": operator, "values": values}])
    assert [team for team in ("a", "b", None) if selector.matches({"team": team} if team else {})] == matched


@pytest.mark.parametrize("kind", KINDS)
def test_patterns_mean_the_same_to_the_api_server_and_to_the_models(kind):
    """These classes are ASCII in Go and Unicode in pydantic. An object that only one accepts is never acted on."""
    patterns = re.findall(r'"pattern": ("(?:[^"\\]|\\.)*")', json.dumps(crds.schema(kind)))
    assert [pattern for pattern in map(json.loads, patterns) if re.search(r"\\[sSwWdDbB]", pattern)] == []


@pytest.mark.parametrize("text", ["\u00a0", "\u3000", "\x85"])
def test_a_run_that_the_api_server_takes_can_be_read(text):
    assert AgentRun.model_validate({"spec": {"agent": "a", "input": text}}).spec.input == text
