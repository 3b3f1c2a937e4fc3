import json

import pytest
import yaml

from hack import install, tools
from hack.images.recipes import HARNESSES
from hack.install import CHART
from hack.steps import Failure, run
from pinfold.api.profile import ProfileSpec

IMAGE = f"example.com/pinfold@sha256:{'0' * 64}"
IMAGES = {"controlPlane": IMAGE, "workers": {"plain": IMAGE, "deepagents": IMAGE}}
POSTGRES = {"secretRef": {"name": "database", "key": "url"}}


def render(**values):
    command = (tools.clients() / "helm", "template", "pinfold", CHART, "--namespace=pinfold-system", "--values=-")
    return run(*command, stdin=json.dumps({"images": IMAGES, **values}))


def objects(kind, **values):
    documents = yaml.load_all(render(**values), yaml.CSafeLoader)
    return {obj["metadata"]["name"]: obj for obj in documents if obj and obj["kind"] == kind}


def test_two_renders_are_identical_and_ask_the_cluster_nothing():
    assert render() == render()
    assert not [file for file in CHART.rglob("templates/**/*.*") if "lookup" in file.read_text()]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"engine": {"replicas": 2}}, "needs PostgreSQL"),
        ({"images": IMAGES | {"controlPlane": "example.com/pinfold:latest"}}, "controlPlane"),
        ({"images": IMAGES | {"workers": {"deepagents": IMAGE}}}, "plain"),
        ({"database": {"secretRef": {"name": "database"}}}, "key"),
        ({"engine": {"retention": "30d"}}, "retention"),
        ({"engine": {"replica": 1}}, "replica"),
        ({"sandboxes": {"namespace": "pinfold-system"}}, "must differ"),
    ],
)
def test_refusals(values, cause):
    with pytest.raises(Failure, match=cause):
        render(**values)


def test_agentcore_is_off_until_it_is_enabled():
    assert "AGENTCORE" not in render()
    engine = objects("Deployment", agentcore={"enabled": True, "maxInvocations": 7})["pinfold-engine"]["spec"]
    settings = {one["name"]: one.get("value") for one in engine["template"]["spec"]["containers"][0]["env"]}
    assert (settings["PINFOLD_AGENTCORE_INVOCATIONS"], settings["AWS_EC2_METADATA_DISABLED"]) == ("7", "true")


def test_sqlite_has_one_writer_and_a_volume_that_is_kept():
    assert objects("Deployment")["pinfold-engine"]["spec"]["strategy"] == {"type": "Recreate"}
    volume = objects("PersistentVolumeClaim")["pinfold-engine"]
    assert volume["metadata"]["annotations"] == {"helm.sh/resource-policy": "keep"}


def test_postgres_allows_replicas_and_needs_no_volume():
    engine = objects("Deployment", database=POSTGRES, engine={"replicas": 3})["pinfold-engine"]["spec"]
    assert (engine["replicas"], engine["strategy"]["type"]) == (3, "RollingUpdate")
    url = {"name": "PINFOLD_DATABASE_URL", "valueFrom": {"secretKeyRef": POSTGRES["secretRef"]}}
    assert url in engine["template"]["spec"]["containers"][0]["env"]
    assert not objects("PersistentVolumeClaim", database=POSTGRES)


def test_scheduling_settings_reach_only_their_own_pods():
    settings = {"nodeSelector": {"a": "b"}, "tolerations": [{"operator": "Exists"}], "priorityClassName": "high"}
    pods = {name: d["spec"]["template"]["spec"] for name, d in objects("Deployment", operator=settings).items()}
    assert settings.items() <= pods["pinfold-operator"].items()
    assert not settings.keys() & pods["pinfold-engine"].keys()


def test_profiles_are_valid_and_follow_the_images():
    profiles = objects(
        "SandboxProfile", sandboxes={"runtimeClassName": "gvisor"}, profiles={"plain": {"runtimeClassName": "kata"}}
    )
    classes = {name: ProfileSpec.model_validate(p["spec"]).runtime_class_name for name, p in profiles.items()}
    assert classes == {"plain": "kata", "deepagents": "gvisor"}
    assert list(objects("SandboxProfile", images=IMAGES | {"workers": {"plain": IMAGE}})) == ["plain"]
    assert list(objects("SandboxProfile", profiles={"plain": None})) == ["deepagents"]


@pytest.mark.parametrize("harness", HARNESSES[1:])
def test_a_harnesss_image_is_its_switch(harness):
    values = install.image_values(dict.fromkeys((image.name for image in install.images([harness])), IMAGE))
    profiles = {name: profile["spec"].get("harness") for name, profile in objects("SandboxProfile", **values).items()}
    assert profiles == {"plain": None, harness.replace("_", "-"): harness}
