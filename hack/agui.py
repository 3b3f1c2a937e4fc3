"""The official AG-UI JavaScript client, for the soak test. `python -m hack.agui` installs it, and Node."""

import hashlib
import os
import shutil
from pathlib import Path

from hack import tools
from hack.paths import ROOT
from hack.steps import run

NODE = ("nodejs==24.16.0",)
SOURCE = ROOT / "tests" / "agui"


def install() -> tuple[Path, Path]:
    """Node, and the folder that has node_modules. The first call needs the network, which the cluster's node lacks."""
    programs = tools.from_conda_forge("node", NODE) / "bin"

    def fetch(prefix: Path) -> None:
        for name in ("package.json", "package-lock.json"):
            shutil.copy(SOURCE / name, prefix)
        path = f"PATH={programs}{os.pathsep}{os.environ['PATH']}"
        run("env", path, "npm", "ci", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund")

    lock = hashlib.sha256((SOURCE / "package-lock.json").read_bytes()).hexdigest()[:12]
    return programs / "node", tools.installed("ag-ui", (f"@ag-ui/client, lock {lock}",), fetch)


if __name__ == "__main__":
    install()
