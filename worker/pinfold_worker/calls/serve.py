"""The worker's end of calls. It has no ingress, so it dials the engine replica that has a caller waiting."""

import asyncio
import errno
import logging
import os
from pathlib import Path

import aiohttp
from msgspec import msgpack

from pinfold_worker.calls import commands, files, frames, snapshots
from pinfold_worker.calls.exchange import Exchange, answer_calls
from pinfold_worker.calls.frames import CallError, Data, Done, End, Failed, Order
from pinfold_worker.calls.line import Line
from pinfold_worker.protocol import Call
from pinfold_worker.workspace import WorkspaceError

log = logging.getLogger(__name__)

_decode = msgpack.Decoder(Order | Data | End).decode
_CAUSES = {
    errno.ENOENT: ("NotFound", "no such file or directory"),
    errno.ENOSPC: ("DiskFull", "the workspace is full"),
    errno.EDQUOT: ("DiskFull", "the workspace is full"),
    errno.EAGAIN: ("TooManyProcesses", "the sandbox has reached its limit of processes"),
    errno.ENOMEM: ("OutOfMemory", "the sandbox is out of memory"),
    errno.E2BIG: ("LimitExceeded", "the command's arguments and environment are too long"),
}


def explain(error: Exception) -> Failed:
    if isinstance(error, OSError):
        code, cause = _CAUSES.get(error.errno or 0, ("FileError", error.strerror or "failed"))
        name = error.filename2 or error.filename
        named = name and code in ("NotFound", "FileError")
        return CallError(code, f"{cause}: {os.fsdecode(name)!r}" if named else cause).frame
    if isinstance(error, WorkspaceError):
        return CallError("FileError", str(error)).frame
    if isinstance(error, ValueError):
        return Failed("Invalid", "an argument or environment value cannot be given to a process")
    log.error("A call failed with %s", type(error).__name__)
    return Failed("WorkerError", f"the worker failed with {type(error).__name__}")


class Calls:
    def __init__(self, session: aiohttp.ClientSession, key: str, root: Path) -> None:
        self._session, self._key, self._root = session, key, root.resolve()
        self._restoring = asyncio.Lock()
        self._restored = False

    async def serve(self, call: Call) -> None:
        """Open the line that the engine asks for, and serve calls on it until the engine closes it."""
        try:
            socket = await self._session.ws_connect(
                f"http://{call.address}{frames.WORKER_PATH.format(id=call.id)}",
                headers={"Authorization": f"Bearer {self._key}"},
                max_msg_size=frames.MAX_ORDER_BYTES,
            )
        except aiohttp.ClientError:
            return  # The engine asks again for as long as it wants the line.
        await answer_calls(Line(socket, _decode), self._perform, explain)

    async def _perform(self, order: Order, exchange: Exchange) -> Done:
        match request := order.request:
            case frames.Exec():
                return await commands.run(exchange, request, files.locate(self._root, request.cwd), order.env)
            case frames.Read():
                await files.read(exchange, files.locate(self._root, request.path))
            case frames.Write():
                await files.write(exchange, files.locate(self._root, request.path))
            case frames.Download():
                await files.download(exchange, files.locate(self._root, request.path))
            case frames.Upload():
                await files.upload(exchange, files.locate(self._root, request.path), request.name)
            case frames.Snapshot():
                await snapshots.save(exchange, self._root)
            case frames.Restore():
                # Its thread outlives a cancelled call, so the lock must too, or two restores would mix.
                await asyncio.shield(self._restore_once(exchange))
        return Done()

    async def _restore_once(self, exchange: Exchange) -> None:
        async with self._restoring:
            if not self._restored:
                await snapshots.restore(exchange, self._root)
                self._restored = True
