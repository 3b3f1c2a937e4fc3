import shutil
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from examples.demo.scripted_model import ScriptedModel
from pinfold.broker.app import Broker
from pinfold.runs.presence import Presence
from pinfold.store import schema
from pinfold.store.database import Store
from tests.unit.engine.rig import API_KEY, Rig


def _migrated(url):
    store = Store(url)
    store.transact(True, store._migrate, print)
    return store


@pytest.fixture(scope="session")
def empty_sqlite(tmp_path_factory):
    file = tmp_path_factory.mktemp("store") / "empty.db"
    _migrated(f"sqlite:///{file}").close()
    return file


@pytest.fixture(scope="session")
def reused_postgres(postgres_server):
    """Emptying a database is much quicker than making one."""
    url = postgres_server.new_database()
    _migrated(url).close()
    return url


@pytest.fixture
def sqlite_url(empty_sqlite, tmp_path):
    return f"sqlite:///{shutil.copy(empty_sqlite, tmp_path / 'pinfold.db')}"


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request):
    """A module in which the database makes no difference overrides this with `sqlite_url`."""
    return request.getfixturevalue("sqlite_url" if request.param == "sqlite" else "reused_postgres")


@pytest.fixture
async def store(store_url):
    store = Store(store_url)
    if store.shared:
        await store.write(lambda db: [db.execute(table.delete()) for table in schema.metadata.tables.values()])
    yield store
    store.close()


@pytest.fixture
def rig(store):
    return Rig(store)


@pytest.fixture
def chat(rig):
    return rig.chat()


@pytest.fixture
async def model():
    scripted = ScriptedModel(API_KEY)
    runner = scripted.runner()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    scripted.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    yield scripted
    await runner.cleanup()


@pytest.fixture
async def broker(rig, model):
    """The real broker on loopback, in front of the scripted model, and an HTTP client for it."""
    rig.provider(baseURL=f"{model.url}/v1")
    real = Broker(rig.store, rig.watched, rig.digests, Presence(rig.store), model.url)
    async with real.serving("127.0.0.1", 0) as port, aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:

        def post(path, lease, **body):
            return http.post(path, headers={"Authorization": f"Bearer {real.leases.sign(lease)}"}, **body)

        yield SimpleNamespace(http=http, post=post, leases=real.leases, port=port, invoker=real.invoker)
