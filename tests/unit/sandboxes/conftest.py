import pytest

from tests.unit.sandboxes.world import World


@pytest.fixture
async def world():
    world = World()
    world.start_operator()
    yield world
    for operator in world.operators:
        await operator.kill()
