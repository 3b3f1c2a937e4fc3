import pytest

from pinfold.server.access import Access
from tests.unit.chat.stage import Stage
from tests.unit.client.conftest import empty_sqlite, engine, rig, sqlite_url, store, store_url

__all__ = ["empty_sqlite", "engine", "lacks", "rig", "sqlite_url", "stage", "store", "store_url"]


@pytest.fixture
def lacks(engine, monkeypatch):
    """The verbs and resources that RBAC refuses alice."""
    refused = {("actas", "agentruns")}

    async def allows(_access, _caller, action):
        return action[:2] not in refused

    monkeypatch.setattr(Access, "allows", allows)
    return refused


@pytest.fixture
async def stage(engine, lacks):
    made = Stage(engine)
    yield made
    await made.close()
