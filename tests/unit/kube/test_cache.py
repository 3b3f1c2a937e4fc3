import pytest

from pinfold.kube.cache import Cache
from pinfold.kube.resources import PODS, Key

A, B = Key("n", "a"), Key("n", "b")


def raw(key, version, value="1", uid=None):
    metadata = key._asdict() | {"uid": uid or key.name, "resourceVersion": str(version)}
    return {"metadata": metadata, "value": value}


@pytest.fixture
def cache():
    return Cache(PODS, lambda obj: int(obj["value"]))


def test_an_older_event_does_not_undo_a_write(cache):
    cache.put(raw(A, 10, "2"))
    cache.observe("MODIFIED", raw(A, 9))
    assert cache.get(A) == 2


def test_a_late_reply_does_not_bring_back_a_deleted_object(cache):
    cache.observe("DELETED", raw(A, 10))
    assert cache.put(raw(A, 9)) is None


def test_an_object_can_return_to_the_label_selector(cache):
    cache.observe("DELETED", raw(A, 10))
    assert cache.put(raw(A, 11)) == 1


def test_a_re_created_object_is_a_removal_and_an_addition_in_any_order_of_events(cache):
    changes = []
    cache.put(raw(A, 1))
    cache.on_change(lambda _, old, new: changes.append((old, new)))
    cache.put(raw(A, 5, "2", uid="again"))
    cache.observe("DELETED", raw(A, 4))
    assert changes == [(1, None), (None, 2)]
    assert cache.get(A) == 2


def test_a_list_drops_what_it_lacks_but_not_what_is_newer(cache):
    cache.put(raw(A, 5))
    cache.put(raw(B, 20))
    assert not cache.synced.is_set()
    cache.end_list(set(), 10)
    cache.observe("ADDED", raw(Key("n", "from-the-old-watch"), 7))
    assert list(cache) == [B]
    assert cache.synced.is_set()


def test_after_a_rewind_lower_versions_count_again(cache):
    cache.put(raw(A, 50))
    cache.end_list({"a"}, 60)
    cache.rewind()
    assert cache.put(raw(A, 3, "2")) == 2


def test_an_unreadable_object_or_a_failing_listener_harms_no_other(cache):
    seen = []
    cache.on_change(lambda *_: 1 / 0)
    cache.on_change(lambda key, *_: seen.append(key))
    assert cache.put(raw(A, 1, "unreadable")) is None
    assert cache.put(raw(B, 2)) == 1
    assert seen == [B]


def test_an_index_follows_changes(cache):
    cache.put(raw(A, 1))
    parity = cache.index(lambda value: value % 2 if value else None)
    cache.put(raw(B, 2, "3"))
    assert parity[1] == {A: 1, B: 3}
    cache.put(raw(A, 3, "2"))
    cache.put(raw(B, 4, "0"))
    assert (parity[0], parity[1]) == ({A: 2}, {})


async def test_a_live_read_is_not_answered_by_an_old_event_that_arrives_meanwhile(cache):
    class Gone:
        async def get(self, *_):
            cache.observe("ADDED", raw(A, 1))

    assert await cache.refresh(Gone(), A) is None
