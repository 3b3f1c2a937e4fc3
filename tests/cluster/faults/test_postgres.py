"""Two engine replicas on a real PostgreSQL."""

import json
import secrets
from contextlib import ExitStack, contextmanager

import httpx
import psycopg
import pytest

from pinfold.api.wire import TICKET_HEADER, ticket_name
from tests.cluster.harness.kube import condition, eventually
from tests.cluster.harness.runs import reason
from tests.cluster.harness.tokens import service_account, token_for
from tests.faults import matrix
from tests.faults.chats import audit_all
from tests.unit.chat.stage import frames

SPEAKING = "/say half\n{hold}\n/say whole"


@pytest.fixture(scope="module")
def database(cluster_postgres):
    return cluster_postgres.new_database()


@pytest.fixture(scope="module")
def plane(launched_plane, database):
    launched_plane.on_postgres(database)
    return launched_plane


@pytest.fixture(scope="module")
def cells(admin, plane, tiny):
    with matrix.matrix(admin, plane, tiny) as prepared:
        yield prepared


@pytest.fixture
def chats(cells):
    return list(cells.chats.values())


def test_a_kill_of_both_engines_at_every_step(cells):
    """The other victims' rows on this store are in tests/soak."""
    matrix.check(cells, "engine")


@contextmanager
def event_stream(kube, engine, run):
    """The types of a run's events, as one particular replica streams them."""
    nonce, review = secrets.token_urlsafe(32), kube.manifest("SelfSubjectReview", None)
    me = kube.request("POST", kube.path("SelfSubjectReview"), review)["status"]["userInfo"]
    kube.create("AccessTicket", ticket_name(nonce), spec={"user": me.pop("username")} | me)
    url = f"http://{engine.ip}:8080/api/v1/namespaces/{kube.namespace}/runs/{run}/events"
    with httpx.stream("GET", url, headers={TICKET_HEADER: nonce}, timeout=30, trust_env=False) as response:
        assert response.is_success, response.read()
        yield (line.removeprefix("event: ") for line in response.iter_lines() if line.startswith("event: "))


def test_a_chat_stream_goes_on_at_the_other_replica_from_any_frame(plane, chats):
    kube, run = chats[0].kube, chats[0].turns[-1]
    service_account(kube, "reader", "pinfold-viewer")
    with httpx.Client(headers={"Authorization": f"Bearer {token_for(kube, 'reader')}"}, trust_env=False) as http:

        def numbered(engine, view, **headers):
            url = f"http://{engine.ip}:8080/api/v1/namespaces/{kube.namespace}/runs/{run}/{view}"
            return [one for one in frames(http.get(url, headers=headers).raise_for_status().text) if "id" in one]

        for view in ("events", "ag-ui"):
            whole = numbered(plane.engines[0], view)
            assert len(whole) > 3
            for place, last in enumerate(whole, 1):
                assert numbered(plane.engines[1], view, **{"Last-Event-ID": last["id"]}) == whole[place:]


def test_replicas_share_the_work_and_streams_and_cancels_cross_them(plane, chats):
    def finished():
        return [engine.metric("pinfold_runs_total") for engine in plane.engines]

    before = finished()
    for chat in chats[:3]:
        chat.start(SPEAKING)
    with ExitStack() as stack:
        # Whichever replica a worker talks to, one of its two readers is on the other.
        streams = [
            stack.enter_context(event_stream(chat.kube, engine, chat.turns[-1]))
            for chat in chats[:3]
            for engine in plane.engines
        ]
        assert all("text.delta" in stream for stream in streams)
        for chat in chats[:3]:
            chat.kube.patch("AgentRun", chat.turns[-1], {"spec": {"cancel": True}})
        assert all("run.cancelled" in stream for stream in streams)
    for chat in chats[:3]:
        assert reason(chat.finished()) == "Cancelled"
        eventually(lambda: [call["outcome"] for call in chat.runs.model_calls(chat.turns[-1])] == ["disconnected"])  # noqa: B023

    # A run that is cancelled from the start needs no pod. Each falls to one replica or the other by a hash.
    runs = chats[0].runs
    for name in [runs.start("never", cancel=True) for _ in range(24)]:
        runs.finished(name)
    shares = [now - then for now, then in zip(finished(), before, strict=True)]
    assert min(shares) > 0 and sum(shares) <= 27


def test_a_dead_replicas_turns_are_taken_over(plane, chats):
    for chat in chats:
        chat.start(SPEAKING)
    for chat in chats:
        chat.wait_shown(plane)
    # The one with more of the workers' connections.
    max(plane.engines, key=lambda engine: engine.metric("process_open_fds")).kill(stay_down=True)
    for chat in chats:
        chat.release()
    for chat in chats:
        run = chat.finished()
        assert (reason(run), run["status"]["attempts"]) == ("Succeeded", 1)
        assert json.loads(run["status"]["output"])["said"] == "halfwhole"
    audit_all(plane, chats)


@contextmanager
def store_refusing(cluster_postgres, database, how):
    if how == "down":
        with cluster_postgres.crashed():
            yield
        return
    # What a managed PostgreSQL does when its disk is full.
    name = database.rpartition("/")[2]
    sessions = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
    with psycopg.connect(f"{cluster_postgres.url}/postgres", autocommit=True) as connection:
        try:
            connection.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
            connection.execute(sessions)
            yield
        finally:
            connection.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")


@pytest.mark.parametrize("how", ["down", "read-only"])
def test_a_store_that_takes_no_writes_is_never_success_and_turns_finish_when_it_is_back(
    plane, chats, cluster_postgres, database, how
):
    running, new = chats[:2]
    running.start(SPEAKING)
    running.wait_shown(plane)
    with store_refusing(cluster_postgres, database, how):
        running.release()
        eventually(lambda: running.runs.model_calls(running.turns[-1])[-1]["outcome"] == "finished")
        waiting = new.runs.waiting(new.start(), "StoreUnavailable")
        assert condition(waiting, "Succeeded")["status"] == "Unknown"
        assert condition(running.kube.get("AgentRun", running.turns[-1]), "Succeeded").get("status") != "True"
    for chat in (running, new):
        run = chat.finished()
        assert (reason(run), run["status"]["attempts"]) == ("Succeeded", 1)
    audit_all(plane, [running, new])
