"""Faults are injected from outside. Nothing that is shipped holds the launcher, or has a switch that would load it."""

import re

import pytest

from hack import install
from hack.images.recipes import Image
from hack.steps import Failure
from tests.faults.chats import tiny_image
from tests.faults.plane import LAUNCHER
from tests.unit.test_chart import POSTGRES, objects, render

TRACES = re.compile(rb"sitecustomize|PYTHONPATH|fault[-_](launcher|points|control)|tiny_harness|tests\.faults")


def traces(image):
    found = traces(image.base) if isinstance(image.base, Image) else []
    files = image.files | {"Dockerfile": image.dockerfile.encode()}
    return found + [name for name, content in files.items() if TRACES.search(name.encode() + content)]


def test_no_image_holds_any_of_it():
    assert [traces(image) for image in install.images()] == [[]] * len(install.images())
    assert traces(tiny_image()) and TRACES.search((LAUNCHER / "sitecustomize.py").read_bytes())


@pytest.mark.parametrize("database", [{}, POSTGRES])
def test_the_chart_mounts_no_code(database):
    assert not TRACES.search(render(database=database).encode())
    for deployment in objects("Deployment", database=database).values():
        volumes = deployment["spec"]["template"]["spec"]["volumes"]
        assert not any("configMap" in volume or "hostPath" in volume for volume in volumes)


@pytest.mark.parametrize("component", ["operator", "engine"])
@pytest.mark.parametrize("key", ["env", "extraEnv", "command", "extraVolumes"])
def test_the_chart_has_no_value_that_would(component, key):
    with pytest.raises(Failure, match=key):
        render(**{component: {key: []}})
