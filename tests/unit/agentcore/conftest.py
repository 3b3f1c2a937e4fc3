"""The conformance suite's engine, with no pods at all, in front of the real app."""

import pytest

from tests.conformance.harnesses import HARNESSES
from tests.conformance.loopback import Loopback
from tests.conformance.stage import Model
from tests.unit.engine.conftest import empty_sqlite, sqlite_url

__all__ = ["empty_sqlite", "sqlite_url"]


@pytest.fixture
async def stage(agentcore_runtime, sqlite_url, tmp_path):
    nowhere = "http://127.0.0.1:1"
    loopback = Loopback({"OpenAI": Model(nowhere, "unused")}, nowhere, None, sqlite_url, {}, tmp_path)
    loopback.runtime = agentcore_runtime
    async with loopback.exits:
        await loopback.begin(HARNESSES["agentcore"], "OpenAI")
        yield loopback
    assert not loopback.objects.history["sandboxclaims"]
