import subprocess
from contextlib import ExitStack

import pytest

from pinfold.client import Pinfold


@pytest.fixture
def connect():
    """`connect(kube)` is the SDK as that client's user, in its namespace."""
    with ExitStack() as stack:
        yield lambda kube, **options: stack.enter_context(
            Pinfold(kube.namespace, kubeconfig=kube.kubeconfig, **options)
        )


@pytest.fixture
def alice(user):
    return user("alice", roles=["pinfold-runner"])


@pytest.fixture
def cli(alice, monkeypatch):
    """Runs `pinfold` as alice."""
    monkeypatch.setenv("KUBECONFIG", str(alice.kubeconfig))

    def run(*words, stdin="", code=0):
        done = subprocess.run(["pinfold", *map(str, words)], input=stdin, capture_output=True, text=True, timeout=90)
        assert done.returncode == code, done.stderr
        return done

    return run
