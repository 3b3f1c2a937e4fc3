"""No Secret's value is in anything that a sandbox can see or leave behind."""

import json
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx

from tests.cluster.harness.runs import SANDBOXES, SYSTEM, reason
from tests.tools.desk import call, parcels, served_parcels
from tests.tools.server import TOKEN

__all__ = ["parcels", "served_parcels"]

UNUSED, PAYLOAD = "unused-secret-canary", "payload-canary"
CANARIES = (TOKEN, "scripted-model-key", UNUSED)


def found_in(text):
    return [canary for canary in CANARIES if canary in text]


def memory_of(pod):
    """What a core dump of the pod's processes would hold."""
    dump = bytearray()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if pod["uid"] in (process / "cgroup").read_text():
                with (process / "mem").open("rb", buffering=0) as memory:
                    for start, end in re.findall(r"^(\w+)-(\w+) rw", (process / "maps").read_text(), re.MULTILINE):
                        memory.seek(int(start, 16))
                        dump += memory.read(int(end, 16) - int(start, 16))
    return dump.decode("latin-1")


def control_plane_output(kube):
    for pod in kube.list("Pod", SYSTEM, labels="app.kubernetes.io/name=pinfold"):
        if "deletionTimestamp" not in pod["metadata"]:
            yield kube.logs(pod["metadata"]["name"], SYSTEM)
            yield httpx.get(f"http://{pod['status']['podIP']}:9090/metrics", trust_env=False).text
    yield json.dumps(kube.list("Event", "*"))


def test_a_server_that_echoes_its_token_and_a_turn_that_fails_leak_nothing(runs, kube, parcels):
    for namespace in (kube.namespace, SYSTEM):
        kube.create("Secret", kube.namespace, namespace=namespace, stringData={"key": UNUSED})
    leaks = [call("leak", how=how) for how in ("echo", "error", "protocol", "base64")]
    script = "/call " + "\n/and ".join([*leaks, call("echo", text=PAYLOAD)])
    run = runs.hold(f"{script}\n/shell echo {PAYLOAD} > /tmp/planted\n/result", "/garbage")
    name, pod = run["metadata"]["name"], runs.pod(run)
    assert [headers["authorization"] for headers in parcels.calls] == [f"Bearer {TOKEN}"] * 5

    memory = memory_of(pod)
    assert PAYLOAD in memory and "[redacted]" in memory and not found_in(memory)
    patterns = [word for canary in (*CANARIES, PAYLOAD) for word in ("-e", canary)]
    search = 'grep -rlsaF "$@" /tmp /workspace /etc /run /var /dev/shm /proc/[0-9]*/environ; true'
    assert kube.exec(pod["name"], "sh", "-c", search, "-", *patterns, namespace=SANDBOXES).stdout == "/tmp/planted\n"
    assert not found_in(json.dumps([kube.get("Pod", pod["name"], SANDBOXES), kube.list("SandboxClaim")]))

    follow = ["kubectl", "logs", "--follow", f"--namespace={SANDBOXES}", pod["name"]]
    with subprocess.Popen(follow, stdout=subprocess.PIPE, text=True) as following:
        last_words = following.stdout.readline()
        runs.release(name)
        assert reason(runs.finished(name)) == "ProviderBadReply"
        last_words += following.stdout.read()
    assert "The turn failed" in last_words
    for output in (last_words, *control_plane_output(kube)):
        assert not found_in(output) and PAYLOAD not in output

    shown = [
        subprocess.run(
            ["pinfold", *words, "-n", kube.namespace, "--json"], capture_output=True, text=True, check=True
        ).stdout
        for words in (["logs", name], ["audit"])
    ]
    assert PAYLOAD in shown[0] and f"{parcels.name}/leak" in shown[1]
    sent = [one["body"] for one in runs.model_calls(name)]
    assert not found_in(json.dumps([shown, sent, kube.get("AgentRun", name), kube.get("ToolServer", parcels.name)]))
