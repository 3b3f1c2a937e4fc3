"""Fault injection from outside the product: a launcher for the control plane, a tiny harness, and the kill matrix."""

import pytest

pytest.register_assert_rewrite("tests.faults.chats", "tests.faults.logs", "tests.faults.matrix")
