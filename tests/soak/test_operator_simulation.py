"""The operator's state machine, for many more runs."""

import pytest
from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from tests.unit.sandboxes import test_state_machine as quick


@pytest.mark.timeout(1200)
def test_many_interleavings():
    run_state_machine_as_test(quick.Sandboxes, settings=settings(quick.TestSandboxes.settings, max_examples=600))
