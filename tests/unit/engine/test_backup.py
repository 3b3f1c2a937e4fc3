import io
from pathlib import Path

import pytest

from pinfold.store import backup, conversations
from pinfold.store.database import Store


@pytest.fixture
def store_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def file(sqlite_url):
    return Path(sqlite_url.removeprefix("sqlite:///"))


def saved(file):
    output = io.BytesIO()
    backup.save(file, output)
    return output.getvalue()


async def test_a_backup_of_a_store_in_use_comes_back_without_the_later_log(chat, file, sqlite_url):
    await chat.commit(await chat.begin())
    copy = saved(file)
    await chat.commit(await chat.begin())
    backup.stage(file, io.BytesIO(copy))
    assert (await chat.row()).head == 2

    # As after a kill, the log holds turns that the file does not.
    log = Path(f"{file}-wal").read_bytes()
    chat.store.close()
    Path(f"{file}-wal").write_bytes(log)
    assert [backup.put_in_place(sqlite_url), backup.put_in_place(sqlite_url)] == [True, False]
    restored = Store(sqlite_url)
    assert (await restored.read(conversations.get, chat.id)).head == 1
    restored.close()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda copy: b"",
        lambda copy: b"error: pods not found\n",
        lambda copy: copy[: len(copy) // 2],
        lambda copy: copy[:-1],
        lambda copy: copy[:-4096] + b"\xff" * 4096,
    ],
)
def test_a_bad_backup_is_refused_and_leaves_nothing(file, sqlite_url, spoil):
    copy = spoil(saved(file))
    before = set(file.parent.iterdir())
    with pytest.raises(backup.BadBackup, match="Nothing was changed"):
        backup.stage(file, io.BytesIO(copy))
    assert set(file.parent.iterdir()) == before and not backup.put_in_place(sqlite_url)
