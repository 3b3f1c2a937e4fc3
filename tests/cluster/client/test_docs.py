"""The manual's examples, run as they stand."""

import re
import subprocess

import pytest

from hack.paths import ROOT


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    assert found
    return "\n".join(found)


@pytest.fixture(autouse=True)
def as_alice(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_sdk_page(runs, capsys):
    runs.agent("demo")
    exec(blocks("sdk.md", "python"), {})
    assert "Hello again" in capsys.readouterr().out


def test_the_sandbox_page(kube, capsys):
    exec(blocks("sandboxes.md", "python"), {})
    assert capsys.readouterr().out.split() == ["hello", "tick", "tock", "Exit(code=0)", "hello", "base", "changed"]
    script = blocks("sandboxes.md", "sh")
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.split()) == (0, ["scratch", "HELLO", "first", "hello"]), done.stderr
    assert kube.list("SandboxClaim") == []
