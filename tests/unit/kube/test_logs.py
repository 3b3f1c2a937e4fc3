import json
import logging

import pytest

from pinfold.kube.errors import Invalid
from pinfold.kube.logs import JsonFormatter


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (ValueError("a prompt"), "ValueError"),
        (Invalid(422, "Invalid", "spec.input: a prompt"), "Invalid: 422 Invalid"),
        (ExceptionGroup("a prompt", [KeyError("a prompt")]), "KeyError"),
        (FileNotFoundError(2, "No such file", "a prompt"), "FileNotFoundError: No such file"),
    ],
)
def test_an_exception_is_logged_without_its_text(error, shown):
    line = JsonFormatter().format(logging.makeLogRecord({"msg": "failed", "exc_info": (type(error), error, None)}))
    assert json.loads(line)["error"] == shown
    assert "a prompt" not in line
