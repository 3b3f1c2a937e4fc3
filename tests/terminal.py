"""A program on a pseudo-terminal of its own, with a person at it."""

import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager, suppress

# The terminal must control the program, or Ctrl-C would be only a character.
TAKE_TERMINAL = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); os.execvp(sys.argv[1], sys.argv[1:])"
)


class Terminal:
    def __init__(self, descriptor, process):
        self._descriptor, self.process = descriptor, process
        self.screen, self._read = b"", 0

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def expect(self, text, then=None):
        """Wait for text that comes after the last that was expected."""
        while (place := self.screen.find(text.encode(), self._read)) < 0:
            more = b""
            with suppress(OSError):
                more = os.read(self._descriptor, 65536) if select.select([self._descriptor], [], [], 60)[0] else b""
            assert more, f"no {text!r} in:\n{self.screen.decode(errors='replace')}"
            self.screen += more
        self._read = place + len(text.encode())
        if then is not None:
            self.type(then)


@contextmanager
def terminal(*command, **variables):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    words = [sys.executable, "-c", TAKE_TERMINAL, *map(str, command)]
    environment = os.environ | {"TERM": "dumb"} | variables
    with subprocess.Popen(words, env=environment, start_new_session=True, **streams) as process:
        os.close(theirs)
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)
