"""Joins the cluster's cgroups, then becomes the one process whose death removes the whole node."""

import os
import sys
from pathlib import Path

from hack.binaries import cgroups
from hack.binaries.layout import CGROUPS_FILE

NAMESPACES = ("--net", "--mount", "--uts", "--ipc", "--pid")

if __name__ == "__main__":
    cgroups.enter([Path(line) for line in CGROUPS_FILE.read_text().splitlines()])
    node = ("catatonit", "--", sys.executable, "-m", "hack.binaries.node")
    os.execvp("unshare", ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc", *node])
