"""The chat API as others' tools see it."""

import asyncio
import shutil
import subprocess

import pytest

from hack import agui
from tests.unit.chat.fuzzed import fuzz_stage
from tests.unit.chat.logs import LOGS


@pytest.fixture
def javascript(stage, tmp_path):
    node, packages = agui.install()
    (tmp_path / "node_modules").symlink_to(packages / "node_modules")
    script = shutil.copy(agui.SOURCE / "check.mjs", tmp_path)

    async def check(*words):
        command = [node, script, str(stage.http.base_url).rstrip("/"), *words]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=60)
        # The client warns of whatever it had to strip or repair.
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return check


async def test_the_official_client_holds_a_conversation(javascript, stage):
    assert await javascript("converse") == "ok"
    assert sorted(spec["verdict"] for spec in stage.written.specs("decisions")) == ["Answer", "Approve", "Reject"]


@pytest.mark.parametrize(
    ("name", "end"),
    {"paused": "interrupt", "succeeded": "success", "cancelled": "cancelled", "failed": "error"}.items(),
)
async def test_the_official_client_accepts_every_event(javascript, stage, name, end):
    await stage.logged(LOGS[name])
    assert await javascript("attach") == end


@pytest.mark.timeout(1200)
async def test_schemathesis_on_every_route(stage, tmp_path, monkeypatch):
    await fuzz_stage(stage, tmp_path, monkeypatch, "--phases=coverage,fuzzing", "--max-examples=100")
