"""JSON logs. An exception's text often quotes its input, which may be a prompt, so only its type and place are kept."""

import json
import logging
import traceback
from datetime import UTC, datetime

from pinfold.kube.errors import ApiError, NoCredentials, Unreachable


def _describe(error: BaseException) -> str:
    name = type(error).__name__
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(_describe, error.exceptions))
    if isinstance(error, ApiError):
        return f"{name}: {error.status} {error.reason}"
    if isinstance(error, NoCredentials | Unreachable):
        return f"{name}: {error}"
    return f"{name}: {error.strerror}" if isinstance(error, OSError) and error.strerror else name


def _stack(error: BaseException) -> list[str]:
    if isinstance(error, BaseExceptionGroup):
        return _stack(error.exceptions[0])
    frames = traceback.walk_tb(error.__traceback__)
    return [f"{frame.f_globals.get('__name__')}:{line} {frame.f_code.co_name}" for frame, line in frames][-12:]


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry |= {"error": _describe(error), "stack": _stack(error)}
        return json.dumps(entry)


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    # Libraries log bodies and URLs below WARNING.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("pinfold").setLevel(logging.INFO)
    logging.captureWarnings(True)
