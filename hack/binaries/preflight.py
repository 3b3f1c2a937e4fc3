"""Says what a machine lacks before anything is installed on it."""

import os
import platform
import sys
from pathlib import Path

from hack.binaries.layout import CONTAINERD_SOCKET, PRIVATE_DIRECTORIES
from hack.paths import CACHE, ROOT
from hack.steps import Failure, succeeds

LONGEST_SOCKET_PATH = 107


def check() -> None:
    if problem := _problem():
        raise Failure(f"No Docker engine answers, so kind cannot run. Nor can the cluster from binaries: {problem}")


def _problem() -> str | None:
    if sys.platform != "linux" or platform.machine() != "x86_64":
        return "it needs Linux on x86-64. Start Docker and try again."
    if os.geteuid() != 0:
        return "it needs root. Start Docker, or run this again with sudo."
    if not succeeds("unshare", "--net", "--mount", "--pid", "--cgroup", "--fork", "--mount-proc", "true"):
        return "this root may not make namespaces. In a container, it must be a privileged one."
    for path in (ROOT, CACHE, Path(sys.base_prefix)):
        if any(path.resolve().is_relative_to(hidden) for hidden in PRIVATE_DIRECTORIES):
            return f"{path} must be outside {', '.join(PRIVATE_DIRECTORIES)}, which the node replaces with its own."
    if len(f"{CONTAINERD_SOCKET}.ttrpc") > LONGEST_SOCKET_PATH:
        return f"{CACHE} is too long a path to hold a socket. Set XDG_CACHE_HOME to a shorter one."
    return None


def check_kernel() -> None:
    """What can be tried only once the host's packages are there."""
    if not succeeds("unshare", "--net", "nft", "add table ip t; add chain ip t c; add rule ip t c ct state new drop"):
        raise Failure("The kernel lacks nftables with connection tracking, which Services and NetworkPolicy need.")
    if not succeeds("unshare", "--net", "ip", "link", "add", "a0", "type", "veth", "peer", "name", "b0"):
        raise Failure("The kernel lacks veth devices, which the pod network needs.")
