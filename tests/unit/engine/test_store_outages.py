import asyncio

import psycopg
import pytest

from pinfold.store.bus import CONVERSATION, RESYNC
from pinfold.store.database import Store, notify
from pinfold.store.errors import StoreUnavailable


async def test_a_commit_whose_reply_the_database_lost_still_wakes_the_reconciler(chat, monkeypatch):
    lease, woken = await chat.begin(), []
    chat.store.bus.subscribe(CONVERSATION, woken.append)
    dialect = chat.store._engine.dialect

    def commit_and_lose_the_reply(connection):
        connection.commit()
        raise dialect.loaded_dbapi.OperationalError

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        patch.setattr(dialect, "do_commit", commit_and_lose_the_reply)
        await chat.commit(lease)
    await chat.commit(lease)
    assert (await chat.row()).head == 1 and woken == [chat.id]


async def test_connections_to_a_database_that_turned_read_only_are_not_kept(postgres_server, postgres_url):
    """After a failover they lead to the old primary, and would refuse every write for ever."""
    store, name = Store(postgres_url), postgres_url.rpartition("/")[2]
    with psycopg.connect(f"{postgres_server.url}/postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        with pytest.raises(StoreUnavailable, match="ReadOnly"):
            await store.migrate()
        admin.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
    await store.migrate()
    store.close()


async def test_a_transaction_may_send_any_number_of_notices(store):
    """One for each run that it admits, and thousands can be applied while the engine is down."""
    heard = []
    store.bus.subscribe(CONVERSATION, heard.append)
    other = Store(store._engine.url.render_as_string(hide_password=False))
    with other.bus.signal(RESYNC) as listening, other.bus.signal("last") as last:
        following = asyncio.create_task(other.follow())
        if store.shared:
            await listening.wait()
        await store.write(lambda db: [*(notify(db, CONVERSATION, str(n)) for n in range(2000)), notify(db, "last")])
        if store.shared:
            await last.wait()
    following.cancel()
    other.close()
    assert len(heard) == 2000
