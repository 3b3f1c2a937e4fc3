import asyncio
import random
import time

import pytest
from sqlalchemy import func, select

from pinfold.client import errors
from pinfold.kube.resources import Key
from pinfold.server import calls
from pinfold.server import snapshots as routes
from pinfold.store import schema, snapshots
from pinfold.store.snapshots import Quota
from tests.unit.engine.conftest import reused_postgres  # noqa: F401

API = "/api/v1/namespaces/team/snapshots"


async def names(engine):
    return [item["name"] for item in await engine.connection.items(API, dict)]


def rows(db):
    return [db.scalar(select(func.count()).select_from(table)) for table in (schema.snapshots, schema.snapshot_parts)]


async def test_forks_start_from_the_snapshot_once_and_go_their_own_ways(engine, box):
    data = random.Random(4).randbytes(3 * 2**20)
    await box.write("dir/big", data)
    await box.exec("ln -s /etc link; echo 1 > counter; chmod 700 counter", check=True)
    await box.snapshot("base")
    await box.write("counter", "later")

    one, two = engine.sandbox(fromSnapshot="base"), engine.sandbox(fromSnapshot="base")
    assert await asyncio.gather(one.read("dir/big"), one.read("counter")) == [data, b"1\n"]
    await one.write("counter", "mine")
    calls._restored.clear()  # As on another replica.
    assert await one.read("counter") == b"mine"
    assert (await two.exec("cat counter; readlink link; stat -c %a counter")).text == "1\n/etc\n700\n"

    with pytest.raises(errors.AlreadyExists):
        await box.snapshot("base")
    await engine.connection.json("DELETE", f"{API}/base", dict)
    assert await engine.rig.store.read(rows) == [0, 0]
    calls._restored.clear()
    assert await one.read("counter") == b"mine"
    with pytest.raises(errors.NotFound, match="no snapshot base"):
        await engine.sandbox(fromSnapshot="base").exec("true")


async def test_an_empty_workspace_can_be_saved(engine, box):
    assert (await engine.sandbox(fromSnapshot=await box.snapshot()).exec("ls -A")).stdout == b""


@pytest.mark.parametrize("quota", [Quota(2**21, 2**30), Quota(2**30, 2**21)])
async def test_a_snapshot_past_a_quota_leaves_nothing(engine, box, quota):
    engine.backend.snapshot_quota = quota
    for size in ("2M", "1T"):
        await box.exec(["truncate", "-s", size, "file"], check=True)
        with pytest.raises(errors.LimitExceeded, match=str(2**21)):
            await box.snapshot()
        assert await engine.rig.store.read(rows) == [0, 0]


async def test_a_snapshot_from_a_pod_that_the_cache_wrongly_thinks_alive_is_not_kept(engine, box, monkeypatch):
    async def released(*_):
        return None

    monkeypatch.setattr(engine.rig.watched.claims, "refresh", released)
    with pytest.raises(errors.StaleLease):
        await box.snapshot()
    assert await names(engine) == []


async def test_snapshots_belong_to_the_namespace_uid_and_outlive_retention_while_it_exists(engine, box):
    rig, key = engine.rig, Key("", "team")
    engine.backend.retention = 0
    await box.snapshot("kept")
    await routes.sweep(engine.backend)
    assert await names(engine) == ["kept"]

    uid = rig.watched.namespace_uid("team")
    inherit = {"annotations": {"pinfold.dev/inherit-from": uid}}
    rig.put(rig.watched.namespaces, "other", "", metadata=inherit)
    assert await engine.connection.items("/api/v1/namespaces/other/snapshots", dict) == []
    rig.watched.namespaces.remove(key, uid)
    rig.put(rig.watched.namespaces, "team", "")
    assert await names(engine) == []
    await routes.sweep(engine.backend)
    assert await rig.store.read(rows) == [0, 0]


@pytest.mark.parametrize("store_url", ["sqlite_url", "reused_postgres"], indirect=True)
async def test_a_snapshot_exists_only_when_whole(store):
    now, quota = time.time(), Quota(100, 100)
    first, second, late = [await store.write(snapshots.begin, "n/1", "s", "box", "al", now, now + 9) for _ in range(3)]
    await store.write(snapshots.append, first, b"abc", quota, now)
    assert await store.read(snapshots.listed, "n/1") == []
    await store.write(snapshots.finish, first, "s", now)
    with pytest.raises(snapshots.NameTaken):
        await store.write(snapshots.finish, second, "s", now)
    with pytest.raises(snapshots.Gone):
        await store.write(snapshots.finish, late, "other", now + 10)

    await store.write(snapshots.follow_namespaces, set(), now + 5)
    await store.write(snapshots.follow_namespaces, {"n/1"}, now + 5)
    while await store.write(snapshots.purge, now + 10):
        pass
    assert await store.read(rows) == [1, 1]
    assert await store.read(snapshots.part, first, 0) == b"abc"
