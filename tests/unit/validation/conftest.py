import json

import pytest

from pinfold.harnesses import descriptors
from tests.unit.client.conftest import engine
from tests.unit.engine.conftest import chat, empty_sqlite, rig, sqlite_url, store

__all__ = ["chat", "empty_sqlite", "engine", "rig", "sqlite_url", "store"]


@pytest.fixture
def store_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def reports(tmp_path, monkeypatch):
    """deepagents can do everything. strands is made out to be narrow, and claude_agent_sdk to have no report."""
    able = {name: {"support": "native", "note": ""} for name in descriptors.CAPABILITIES}
    narrow = able | {name: {"support": "unsupported", "note": "Not here."} for name in ("forms", "pdfFiles", "usage")}
    narrow["memory"] = {"support": "unavailable", "note": "No check of it has run."}
    for id_, capabilities, formats in (
        ("deepagents", able, ["OpenAI", "Anthropic"]),
        ("strands", narrow, ["Anthropic"]),
    ):
        report = {
            "certification": "conformant",
            "sdk": {"name": id_, "version": "1"},
            "modelFormats": formats,
            "capabilities": capabilities,
            "runs": [{"backend": "scripted", "model": "scripted"}],
        }
        (tmp_path / f"{id_}.json").write_text(json.dumps(report))
    monkeypatch.setattr(descriptors, "REPORTS", tmp_path)
