"""A node's image store, reached through `ctr` on either route."""

import subprocess
from dataclasses import dataclass
from typing import IO

from hack.steps import Failure, run


def digests_by_name(listing: str) -> dict[str, str]:
    """Reads the table that `ctr images list` prints."""
    rows = (line.split() for line in listing.splitlines()[1:])
    return {name: digest for name, _media_type, digest, *_ in rows}


@dataclass(frozen=True)
class Containerd:
    command: tuple[str, ...]

    def _ctr(self, *arguments: str) -> tuple[str, ...]:
        return (*self.command, "--namespace=k8s.io", *arguments)

    def images(self) -> dict[str, str]:
        return digests_by_name(run(*self._ctr("images", "list")))

    def blobs(self) -> set[str]:
        return set(run(*self._ctr("content", "list", "--quiet")).split())

    def load(self, archive: IO[bytes]) -> None:
        done = subprocess.run(
            self._ctr("images", "import", "--all-platforms", "-"), stdin=archive, capture_output=True, text=True
        )
        if done.returncode:
            raise Failure(f"containerd refused the image:\n{done.stderr}")

    def tag(self, name: str, alias: str) -> None:
        run(*self._ctr("images", "tag", "--force", name, alias))
