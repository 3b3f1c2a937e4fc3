"""The shipped reports and the docs' table. `make conformance ARGS=--write-reports` updates both."""

from dataclasses import replace

import pytest

from hack.images import recipes
from tests.conformance import reports
from tests.conformance.checks import all_checks
from tests.conformance.harnesses import HARNESSES

STRANDS = HARNESSES["strands"]
FORM = "a_form_is_answered"


def run(harness, backend, **changed):
    """Every check that is due passes, but for those that are changed."""
    outcomes = {
        name.removeprefix("test_"): dict.fromkeys(harness.formats, True)
        for name, test in all_checks().items()
        if test.check.applies(harness, backend)
    }
    return reports.summary(harness, backend, backend, outcomes | changed)


@pytest.mark.parametrize("harness", HARNESSES.values(), ids=HARNESSES)
def test_a_shipped_report_is_of_this_suite_and_this_sdk(harness):
    shipped = reports.shipped(harness)
    assert shipped == reports.updated(harness, shipped, run(harness, "scripted"))


def test_the_docs_table_is_current_and_every_image_has_a_report():
    assert reports.PAGE.read_text() == reports.page() and "| Status | " in reports.page()
    assert set(recipes.HARNESSES) - {"plain"} <= HARNESSES.keys()


@pytest.mark.parametrize(
    ("runs", "certification", "forms"),
    [
        ({"scripted": {}}, "conformant", "emulated"),
        ({"scripted": {}, "live": {}}, "certified", "emulated"),
        ({"live": {}}, "experimental", "emulated"),
        ({"scripted": {FORM: {"OpenAI": False}}}, "experimental", "unavailable"),
        ({"scripted": {FORM: {}}}, "experimental", "unavailable"),
        ({"scripted": {}, "live": {FORM: {"OpenAI": False}}}, "conformant", "unavailable"),
        ({"scripted": {}, "live": {FORM: {}}}, "conformant", "emulated"),
    ],
)
def test_only_checks_that_ran_and_passed_count(runs, certification, forms):
    report = reports.report(STRANDS, [run(STRANDS, backend, **changed) for backend, changed in runs.items()])
    assert (report["certification"], report["capabilities"]["forms"]["support"]) == (certification, forms)


def test_what_a_harness_does_not_support_is_not_asked_of_it():
    harness = replace(STRANDS, claims={"forms": ("unsupported", "No.")})
    report = reports.report(harness, [run(harness, "scripted")])
    assert (report["certification"], report["runs"][0]["notRun"]) == ("conformant", [FORM])
    assert report["capabilities"]["forms"]["support"] == "unsupported"


def test_a_certificate_lapses_with_the_sdks_version():
    old = reports.report(STRANDS, [run(STRANDS, "scripted"), run(STRANDS, "live")])
    assert reports.updated(STRANDS, old, run(STRANDS, "scripted"))["certification"] == "certified"
    old["sdk"]["version"] = "0.1"
    assert reports.updated(STRANDS, old, run(STRANDS, "scripted"))["certification"] == "conformant"
