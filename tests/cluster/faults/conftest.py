import pytest

from tests.faults.chats import Chat, tiny_image, tiny_profile
from tests.faults.plane import launched


@pytest.fixture(scope="package")
def tiny(load_image):
    return load_image(tiny_image())


@pytest.fixture(scope="package")
def launched_plane(admin, own_node, scripted_model, tiny):
    with launched(admin) as plane:
        yield plane


@pytest.fixture(scope="module")
def plane(launched_plane):
    """On SQLite, unless a module says otherwise."""
    launched_plane.on_sqlite()
    return launched_plane


@pytest.fixture(autouse=True)
def everything_runs_again(plane):
    yield
    plane.reset()


@pytest.fixture
def new_chat(runs, tiny):
    profile = tiny_profile(runs.kube, tiny)
    return lambda: Chat(runs, profile)
