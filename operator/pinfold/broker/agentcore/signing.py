"""boto3 builds and signs each request, and its hook for another transport hands the request over unsent.

Its own transport blocks a thread that no cancel can free, reads an error's body without limit, and can send twice.
"""

import os
import threading
from typing import Any, NamedTuple

import boto3
import botocore.session
from botocore.config import Config

from pinfold.runs.references import RuntimeAccess

# With explicit credentials and a fixed mode, botocore has no cause to ask an instance's metadata service.
_CONFIG = Config(retries={"total_max_attempts": 1}, defaults_mode="legacy", ignore_configured_endpoint_urls=True)
_lock = threading.Lock()  # A session is not thread-safe.


class Signed(NamedTuple):
    url: str
    headers: dict[str, str]
    body: bytes


class _Ready(BaseException):
    """Not an Exception, which botocore would weigh for a retry."""


def _hand_over(request: Any, **_: Any) -> None:
    headers = {name: value.decode() if isinstance(value, bytes) else value for name, value in request.headers.items()}
    raise _Ready(Signed(request.url, headers, request.body or b""))


def _new_session() -> boto3.Session:
    """No file, profile or ambient credential has a say."""
    core = botocore.session.Session(
        {
            "profile": (None, None, None, None),
            "config_file": (None, None, os.devnull, None),
            "credentials_file": (None, None, os.devnull, None),
        }
    )
    core.get_component("credential_provider").providers.clear()
    core.register("before-send", _hand_over)
    return boto3.Session(botocore_session=core)


_session = _new_session()


def sign(access: RuntimeAccess, operation: str, **parameters: object) -> Signed:
    """It takes some milliseconds of CPU, and does no I/O but to read botocore's own files."""
    spec = access.runtime.spec
    keys = dict(zip(("aws_access_key_id", "aws_secret_access_key", "aws_session_token"), access.keys, strict=False))
    with _lock:
        client = _session.client(
            "bedrock-agentcore", spec.region, endpoint_url=spec.endpoint_url, config=_CONFIG, **keys
        )
    try:
        getattr(client, operation)(agentRuntimeArn=spec.arn, qualifier=spec.qualifier, **parameters)
    except _Ready as ready:
        signed: Signed = ready.args[0]
        return signed
    raise AssertionError("boto3 did not offer the request to its transport")
