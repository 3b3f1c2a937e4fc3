import pytest

from tests.cluster.faults.conftest import everything_runs_again, launched_plane, new_chat, tiny  # noqa: F401


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def plane(request, launched_plane):  # noqa: F811
    if request.param == "postgres":
        launched_plane.on_postgres(request.getfixturevalue("cluster_postgres").new_database())
    else:
        launched_plane.on_sqlite()
    return launched_plane
