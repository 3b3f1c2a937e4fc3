"""What takes the kubelet, a restart or a sweep too long for `make test`."""

import pytest

from pinfold.client import StaleLease, errors
from tests.cluster.client.conftest import alice, connect  # noqa: F401
from tests.cluster.client.test_sandboxes import profile
from tests.cluster.harness.runs import SYSTEM
from tests.cluster.harness.scratch import unique

# ruff: noqa: F811


def test_a_full_workspace_costs_that_pod_and_says_so(kube, alice, connect):
    client = connect(alice)
    with client.create_sandbox() as neighbour, client.create_sandbox(profile(kube, workspaceSize="8Mi")) as box:
        with pytest.raises(StaleLease) as caught:
            box.exec("head -c 32M /dev/zero > big; sleep 170")
        assert caught.value.reason == "OutOfDisk"
        assert neighbour.exec("echo fine").text == "fine\n"


def test_streams_and_sandboxes_outlive_the_engine(kube, runs, alice, connect):
    client, hold = connect(alice), unique("hold")
    box = client.create_sandbox()
    output = box.stream("echo kept > file; echo started; sleep 170")
    next(output)
    text = client.start("helper", f"/say before\n/shell echo\n/hold {hold}\n/say after").text()
    runs.control.get(f"/held/{hold}").raise_for_status()
    assert next(text) == "before"

    (engine,) = kube.list("Pod", SYSTEM, "app.kubernetes.io/component=engine")
    kube.delete("Pod", engine["metadata"]["name"], SYSTEM)
    with pytest.raises(errors.Interrupted):
        list(output)
    runs.release(hold)
    assert "".join(text) == "after"
    assert box.read("file") == b"kept\n"
