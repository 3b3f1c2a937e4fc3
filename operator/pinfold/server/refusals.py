"""How the API says no."""

import json
import logging

from fastapi.responses import JSONResponse

from pinfold.api.wire import ERROR_HEADER
from pinfold.kube.errors import KubeError
from pinfold.store.errors import StoreUnavailable
from pinfold_worker.calls.frames import CallError, Failed

log = logging.getLogger(__name__)

STATUS = {
    "Invalid": 422,
    "Unauthenticated": 401,
    "Forbidden": 403,
    "NotFound": 404,
    "Conflict": 409,
    "LimitExceeded": 413,
    "TooManyRequests": 429,
    "TicketsUnguarded": 503,
    "Unavailable": 503,
}
_COME_BACK = {"Retry-After": "2"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _COME_BACK, 503: _COME_BACK}


class Refusal(CallError):
    """Ends a request, or a call on a sandbox, with a code for programs and a message for people."""


def explain(error: Exception) -> Failed:
    if isinstance(error, CallError):
        return error.frame
    if isinstance(error, StoreUnavailable):
        return Failed("Unavailable", str(error))
    if isinstance(error, KubeError):
        log.warning("A call to the API server failed", exc_info=error)
        return Failed("Unavailable", "the engine's own call to the Kubernetes API server failed")
    if not isinstance(error, ConnectionError):
        log.error("A request failed", exc_info=error)
    return Failed("Internal", "the engine failed; its log says where")


def response(error: Exception) -> JSONResponse:
    failed = explain(error)
    body = {"type": failed.code, "message": failed.message}
    status = STATUS.get(failed.code, 500)
    return JSONResponse({"error": body}, status, {ERROR_HEADER: json.dumps(body), **_HEADERS.get(status, {})})
