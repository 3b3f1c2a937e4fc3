"""The Python SDK: agent runs, conversations and plain sandboxes, with and without `await`."""

from pinfold.api.wire import Conversation, Snapshot, Turn, Waiting
from pinfold.client import errors
from pinfold.client.blocking import Pinfold, Run, Sandbox
from pinfold.client.cluster import AsyncPinfold, SandboxInfo
from pinfold.client.errors import PinfoldError, RunFailed, StaleLease
from pinfold.client.runs import AsyncRun
from pinfold.client.sandboxes import AsyncSandbox, Completed, Exit, Output
from pinfold_worker import events

__all__ = [
    "AsyncPinfold",
    "AsyncRun",
    "AsyncSandbox",
    "Completed",
    "Conversation",
    "Exit",
    "Output",
    "Pinfold",
    "PinfoldError",
    "Run",
    "RunFailed",
    "Sandbox",
    "SandboxInfo",
    "Snapshot",
    "StaleLease",
    "Turn",
    "Waiting",
    "errors",
    "events",
]
