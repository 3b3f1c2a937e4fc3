import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from pinfold.store import keys, schema
from pinfold.store.database import Store
from pinfold.store.errors import StoreTooNew


async def test_the_migrations_make_the_schema(store):
    opts = {"include_name": schema.is_declared}
    assert (
        await store.read(lambda db: compare_metadata(MigrationContext.configure(db, opts=opts), schema.metadata)) == []
    )


async def test_a_store_from_a_later_release_is_refused(sqlite_url):
    store = Store(sqlite_url)
    await store.write(lambda db: db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreTooNew, match="later release"):
        await store.migrate()


async def test_the_key_is_made_once(store):
    assert len(set(await asyncio.gather(*(store.write(keys.root_key) for _ in range(4))))) == 1
