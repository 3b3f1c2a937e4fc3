"""The soak tests use the cluster tests' fixtures."""

from tests.cluster.conftest import *  # noqa: F403
