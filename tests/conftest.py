import pytest

from hack import postgres


@pytest.fixture(scope="session")
def postgres_server():
    """A real PostgreSQL on loopback. `new_database()` gives the URL of an empty database."""
    with postgres.serve("127.0.0.1") as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    return postgres_server.new_database()
