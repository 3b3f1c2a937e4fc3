import base64
import json
import signal
from contextlib import contextmanager
from subprocess import PIPE, Popen

from tests.cluster.harness.kube import has
from tests.cluster.harness.runs import SYSTEM, reason
from tests.cluster.harness.scratch import unique


@contextmanager
def started(*words):
    def heed_ctrl_c():  # A background job inherits SIGINT as ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with Popen(["pinfold", *words], stdout=PIPE, stderr=PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_conversation_from_the_command_line(runs, cli):
    prompt = "/say Looking \x1b[2J\n/shell echo found\n/result"
    first = cli("run", "helper", "-c", "chat", "--idempotency-key", "k", stdin=prompt)
    assert first.stdout == "Looking \\x1b[2J\nfound\n"
    assert "[shell done] found" in first.stderr
    name = first.stderr.split("]")[0].removeprefix("[run ")

    replay = [json.loads(line) for line in cli("logs", name, "--json").stdout.splitlines()]
    assert [event["number"] for event in replay] == list(range(1, len(replay) + 1))
    assert (replay[0]["type"], replay[-1]["type"]) == ("run.started", "run.succeeded")
    assert "idempotency" in cli("run", "helper", "other", "-c", "chat", "--idempotency-key", "k", code=1).stderr

    hold = unique("hold")
    command = ["run", "helper", "-c", "chat", f"/say early\n/hold {hold}\n/say late"]
    with started(*command) as process:
        assert process.stdout.read(5) == "early"
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=30)
    assert process.returncode == 130 and "cancelled" in stderr
    assert reason(runs.finished(stderr.split("]")[0].removeprefix("[run "))) == "Cancelled"

    assert "  > /shell echo found" in cli("conversation", "show", "helper", "chat").stdout
    cli("conversation", "clear", "helper", "chat")
    assert json.loads(cli("conversation", "list", "--json").stdout).items() >= {"turns": 0, "epoch": 2}.items()


def test_a_waiting_run_says_why_and_can_be_cancelled(cli):
    name = cli("run", "absent", "hello", "--detach").stdout.strip()
    with started("logs", "-f", name) as process:
        assert any(line.startswith("[waiting: AgentNotFound]") for line in process.stderr)
        cli("cancel", name)
        assert "cancelled" in process.stderr.read()
        assert process.wait(30) == 1


def test_a_one_off_sandbox_is_released_when_its_command_line_is_terminated(kube, cli):
    with started("sandbox", "run", "--", "sh", "-c", "echo started; sleep 60") as process:
        assert process.stdout.readline() == "started\n"
        process.terminate()
        assert process.wait(30) == 130
    assert kube.list("SandboxClaim") == []


def test_provider_add_is_safe_to_repeat(kube, cli, monkeypatch):
    name = unique("provider")
    kube.created.append(("ModelProvider", name, None))
    add = ["provider", "add", name, "--format", "openai", "--kubeconfig", kube.kubeconfig, "-n", kube.namespace]

    def stored():
        provider = kube.wait("ModelProvider", name, has("Ready"))
        secret = kube.get("Secret", provider["spec"]["apiKeySecretRef"]["name"], SYSTEM)
        assert secret["metadata"]["ownerReferences"][0]["uid"] == provider["metadata"]["uid"]
        return provider["spec"], secret["metadata"]["name"], base64.b64decode(secret["data"]["apiKey"])

    monkeypatch.setenv("OPENAI_API_KEY", "first\n")
    cli(*add, "--model", "small")
    spec, first_secret, key = stored()
    assert (spec["baseURL"], key) == ("https://api.openai.com/v1", b"first")
    assert spec["namespaceSelector"]["matchExpressions"][0]["values"] == [kube.namespace]

    kube.patch("ModelProvider", name, {"spec": {"models": [{"name": "small", "inputPricePerMillion": "1"}]}})
    monkeypatch.setenv("OWN_KEY", "second")
    cli(*add, "-m", "small", "-m", "large", "--url", "http://127.0.0.1:1/v1", "--key-env", "OWN_KEY")
    spec, _, key = stored()
    assert [(model["name"], model.get("inputPricePerMillion")) for model in spec["models"]] == [
        ("small", "1"),
        ("large", None),
    ]
    assert key == b"second" and kube.get("Secret", first_secret, SYSTEM) is None

    assert "baseURL" in cli(*add, "-m", "small", "--url", "nonsense", "--key-env", "OWN_KEY", code=125).stderr
    assert stored()[0] == spec
    assert sum(name in secret["metadata"]["name"] for secret in kube.list("Secret", SYSTEM)) == 1
