"""A call on a plain sandbox, as MessagePack frames on two WebSockets: user to engine, and engine to worker.

    user    Open  ->  engine  Order  ->  worker
            Data, End  ->                       one Data for each More, so the worker can always read on
            <-  Data, More, Waiting
            <-  Done or Failed

A connection carries one call at a time and is then used again; input left over from the call before is skipped.
Closing the connection stops the call.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

USER_PATH = "/api/v1/calls"
WORKER_PATH = "/worker/v1/calls/{id}"

CHUNK_BYTES = 128 * 2**10
MAX_FRAME_BYTES = 3 * CHUNK_BYTES
MAX_OPEN_BYTES = 2**20
MAX_ORDER_BYTES = 4 * 2**20  # An order also carries the claim's env, which etcd's object size bounds.
WINDOW_CHUNKS = 8
PULSE_SECONDS = 5.0

Name = Annotated[str, Meta(pattern=r"^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\Z")]
Location = Annotated[str, Meta(max_length=4096, pattern=r"^[^\x00]+\Z")]
Argument = Annotated[str, Meta(pattern=r"^[^\x00]*\Z")]
Variable = Annotated[str, Meta(pattern=r"^[^\x00=]+\Z")]
Word = Annotated[str, Meta(pattern=r"^[A-Za-z]{0,64}\Z")]
Sentence = Annotated[str, Meta(max_length=8192)]


class Frame(Struct, tag=True, frozen=True, omit_defaults=True):
    pass


class Attach(Frame, frozen=True):
    """Wait until the sandbox is usable."""


class Exec(Frame, frozen=True):
    argv: Annotated[list[Argument], Meta(min_length=1)]
    env: dict[Variable, Argument] = {}
    cwd: Location = "."
    timeout: Annotated[float, Meta(gt=0, le=10**7)] | None = None


class Read(Frame, frozen=True):
    path: Location


class Write(Frame, frozen=True):
    path: Location


class Download(Frame, frozen=True):
    path: Location


class Upload(Frame, frozen=True):
    path: Location
    name: Location
    """What a single file is called if `path` is a directory."""


class Snapshot(Frame, frozen=True):
    name: Name


class Restore(Frame, frozen=True):
    """From the engine alone: fill the workspace, unless that has been done."""


Request = Attach | Exec | Read | Write | Download | Upload | Snapshot


class Open(Frame, frozen=True):
    namespace: Name
    claim: Name
    uid: str | None
    """None stands for whichever claim has the name, and likewise for the generation. Only for Attach."""
    generation: Annotated[int, Meta(ge=1)] | None
    request: Request
    input: bytes | None = b""
    """All of a small input. None when it follows as Data."""


class Order(Frame, frozen=True):
    request: Request | Restore
    input: bytes | None = b""
    env: dict[str, str] = {}


class Data(Frame, frozen=True):
    data: Annotated[bytes, Meta(max_length=MAX_FRAME_BYTES)]
    stream: Literal["stdout", "stderr"] = "stdout"


class End(Frame, frozen=True):
    pass


class More(Frame, frozen=True):
    pass


class Waiting(Frame, frozen=True):
    """A sign of life, with what the claim waits for if it has no pod yet."""

    reason: Word = ""
    message: Sentence = ""


class Done(Frame, frozen=True):
    exit_code: Annotated[int, Meta(ge=0, le=255)] = 0
    uid: Annotated[str, Meta(max_length=64)] = ""
    generation: int = 0


class Failed(Frame, frozen=True):
    code: Word
    message: Sentence
    reason: Word = ""
    """For a stale lease, why the pod was lost."""


Reply = Data | More | Waiting | Done | Failed

WORKER_CODES = {
    "DiskFull",
    "FileError",
    "Invalid",
    "LimitExceeded",
    "NotFound",
    "OutOfMemory",
    "OutsideWorkspace",
    "TimedOut",
    "TooManyProcesses",
}
"""The failures that a worker may report. Others, such as a stale lease, are the engine's to declare."""


class CallError(Exception):
    """Ends a call with a Failed frame."""

    def __init__(self, code: str, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.frame = Failed(code, message[:8192].encode(errors="replace").decode(), reason)
