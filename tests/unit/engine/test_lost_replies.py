import pytest

from pinfold.store.bus import CONVERSATION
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
