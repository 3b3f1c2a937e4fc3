"""These run the API in process, as the unit tests do."""

from tests.unit.chat.conftest import *  # noqa: F403
