"""Reading and writing the workspace. Each step handles one chunk, so none of it needs a thread."""

import os
import time
from pathlib import Path

from pinfold_worker.calls import tree
from pinfold_worker.calls.exchange import Exchange
from pinfold_worker.calls.frames import CallError


def locate(root: Path, path: str) -> Path:
    """Where a path leads. This catches mistakes and tricks with links; what confines a command is the pod."""
    found = Path(os.path.realpath(root / path))
    if not found.is_relative_to(root):
        raise CallError("OutsideWorkspace", f"{path!r} leads outside {root}")
    return found


async def read(exchange: Exchange, path: Path) -> None:
    for chunk in tree.contents(path):
        await exchange.output(chunk)


async def write(exchange: Exchange, path: Path) -> None:
    if path.is_dir():
        raise CallError("FileError", f"{path} is a directory")
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o644
    with tree.Unpacker(path, path.name, trusted=True) as unpacker:
        unpacker.apply(tree.File(0, b"", mode, time.time_ns()))
        async for chunk in exchange.input():
            unpacker.apply(tree.Content(chunk))


async def download(exchange: Exchange, path: Path) -> None:
    for chunk in tree.pack(path):
        await exchange.output(chunk)


async def upload(exchange: Exchange, path: Path, name: str) -> None:
    with tree.Unpacker(path, name, trusted=True) as unpacker:
        async for chunk in exchange.input():
            unpacker.feed(chunk)
