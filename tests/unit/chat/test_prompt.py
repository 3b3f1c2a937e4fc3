"""`pinfold chat`, on a real pseudo-terminal."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.terminal import terminal
from tests.unit.chat.stage import HELD


@pytest.fixture
def chat(stage, tmp_path, monkeypatch):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": "http://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"token": "none"}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u", "namespace": "team"}}],
        "current-context": "x",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.setenv("PINFOLD_ENGINE_URL", stage.engine.url)
    return sys.executable, "-P", Path(__file__).with_name("launcher.py"), "chat", "helper", "-c", "c"


async def test_a_whole_conversation(stage, chat, lacks, monkeypatch):
    monkeypatch.setitem(HELD, "save", ("memory_put", {"key": "k", "content": "\x1b[2Jtea\u202e"}))
    await stage.invoke("save", conversation="c")

    def person():
        with terminal(*chat) as screen:
            screen.type("y\n")  # Before the question, so it must not count.
            screen.expect(r'"content": "\u001b[2Jtea\u202e"')
            screen.expect("Allow it?", "\n")
            screen.expect("Allow it?", "n\n")
            screen.expect("Why?", "Not that.\n")
            screen.expect("done")

            screen.expect("> ", "form delegate\n")
            screen.expect("Where to?")
            screen.expect("Fill in the form?", "y\n")
            screen.expect("\ndepot: ", "west\n")
            screen.expect("\ndepot: ", "north\n")
            screen.expect("\ncount: ", "3\n")
            screen.expect("\nnote: ", "\n")
            screen.expect("Allow it?", "e\n")
            screen.expect("JSON object", '{"content": 5}\n')
            screen.expect("Allow it?", "e\n")
            screen.expect("JSON object", '{"content": "coffee"}\n')
            screen.expect("child | [done]")

            screen.expect("> ", "pasted\nlines\n")
            screen.expect("\n> ", "ok hang\n")
            screen.expect("okhang", "\x03")
            screen.expect("the run was cancelled")
            screen.expect("> ", "save\n")
            lacks.add(("create", "decisions"))
            screen.expect("Allow it?", "y\n")
            screen.expect("pinfold approve -n team helper-", "\x03")
            screen.expect("the run was cancelled")
            screen.expect("> ", "/clear\n")
            screen.expect("[cleared]")
            screen.expect("> ", "\x04")
            assert screen.process.wait(30) == 0 and b"\x1b[2J" not in screen.screen

    await asyncio.to_thread(person)
    assert [
        {name: spec[name] for name in spec.keys() - {"run", "by"}} for spec in stage.written.specs("decisions")
    ] == [
        {"verdict": "Reject", "message": "Not that."},
        {"verdict": "Answer", "values": {"depot": "north", "count": 3}},
        {"verdict": "Edit", "arguments": {"key": "k", "content": "coffee"}},
    ]
    assert [spec["input"] for spec in stage.written.specs("agentruns")][2:] == ["pasted\nlines", "ok hang", "save"]
    assert [one["epoch"] for one in (await stage.http.get("/conversations")).json()["items"]] == [2]


async def test_a_pipe_is_refused(chat):
    done = await asyncio.to_thread(subprocess.run, chat, input="save\ny\n", capture_output=True, text=True)
    assert done.returncode == 2 and "needs a terminal" in done.stderr
