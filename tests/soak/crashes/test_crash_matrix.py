"""The whole kill matrix on both stores, and the waits that are too long for `make test`."""

from tests.cluster.harness.runs import reason
from tests.faults import matrix
from tests.faults.chats import audit_all


def test_a_kill_at_every_step(admin, plane, tiny):
    with matrix.matrix(admin, plane, tiny) as cells:
        for victim in matrix.VICTIMS:
            matrix.check(cells, victim)


def test_a_turn_outlasts_engines_that_are_away_for_longer_than_a_worker_may_be_silent(plane, new_chat):
    chat = new_chat()
    chat.start("/say half\n{hold}\n/say whole")
    chat.wait_shown(plane)
    pod = chat.pod(plane)
    for engine in plane.engines:
        engine.kill(stay_down=True)
    # Until Kubernetes has given up on the containers and restarted them.
    for engine in plane.engines:
        plane.kube.wait(
            "Pod", engine.name, lambda pod: pod["status"]["containerStatuses"][0]["restartCount"], timeout=90
        )
    chat.release()
    plane.settle()
    plane.reset()
    run = chat.finished()
    assert (reason(run), run["status"]["attempts"], chat.pod(plane)) == ("Succeeded", 1, pod)
    audit_all(plane, [chat])
