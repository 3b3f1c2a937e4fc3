"""A cgroup of the cluster's own, on v1 or v2, so that kubelet sees a whole tree and touches nothing outside it."""

import ctypes
import os
import zlib
from pathlib import Path

from hack.paths import STATE
from hack.steps import Failure, run, wait_until

MOUNT = Path("/sys/fs/cgroup")
# Clusters under different cache directories can run side by side.
NAME = f"pinfold-{zlib.crc32(bytes(STATE)):08x}"
CLONE_NEWCGROUP = 0x02000000
V2_CONTROLLERS = {"cpu", "cpuset", "memory", "pids"}


def is_v2() -> bool:
    return (MOUNT / "cgroup.controllers").exists()


def v1_memberships(proc_self_cgroup: str) -> dict[str, str]:
    """Each v1 hierarchy's controllers, as mount options, and the process's path in it."""
    rows = (line.split(":", 2) for line in proc_self_cgroup.splitlines())
    return {controllers: path for _, controllers, path in rows if controllers}


def plan() -> list[Path]:
    if is_v2():
        # Not under the caller's cgroup: on v2, one that holds processes cannot pass controllers down.
        return [MOUNT / NAME]
    memberships = v1_memberships(Path("/proc/self/cgroup").read_text())
    return [MOUNT / name.removeprefix("name=") / path.lstrip("/") / NAME for name, path in memberships.items()]


def create(groups: list[Path]) -> None:
    try:
        if is_v2():
            _delegate(MOUNT, V2_CONTROLLERS)
        for group in groups:
            group.mkdir(exist_ok=True)
            for setting in ("cpuset.cpus", "cpuset.mems"):
                # A v1 cpuset starts empty, and takes no process until it is filled.
                if not is_v2() and (group / setting).exists():
                    (group / setting).write_text((group.parent / setting).read_text())
    except OSError as error:
        raise Failure(f"Cannot make a cgroup with the cpu, cpuset, memory and pids controllers: {error}") from error


def enter(groups: list[Path]) -> None:
    """Move this process into the groups, and make them the roots of a new cgroup namespace."""
    for group in groups:
        (group / "cgroup.procs").write_text(str(os.getpid()))
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWCGROUP):
        raise OSError(ctypes.get_errno(), "cannot make a cgroup namespace")
    if is_v2():
        # The root passes controllers on to pods only while it holds no process itself.
        (group,) = groups
        (group / "daemons").mkdir()
        (group / "daemons/cgroup.procs").write_text(str(os.getpid()))
        _delegate(group, set((group / "cgroup.controllers").read_text().split()))


def mount_afresh() -> None:
    """Inside the node's namespaces: show the cluster's cgroups as the roots."""
    v2 = is_v2()
    run("umount", "--lazy", MOUNT)
    if v2:
        run("mount", "-t", "cgroup2", "cgroup2", MOUNT)
        return
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", MOUNT)
    for name in v1_memberships(Path("/proc/self/cgroup").read_text()):
        target = MOUNT / name.removeprefix("name=")
        target.mkdir()
        run("mount", "-t", "cgroup", "-o", f"none,{name}" if name.startswith("name=") else name, "cgroup", target)
        if "," in name:
            for controller in name.split(","):
                (MOUNT / controller).symlink_to(name)


def remove(groups: list[Path]) -> None:
    for group in filter(Path.exists, groups):
        _remove_tree(group)


def _remove_tree(group: Path) -> None:
    wait_until(f"the processes in {group} to end", lambda: _is_empty(group), timeout=60, interval=0.05)
    for directory, _, _ in os.walk(group, topdown=False):
        os.rmdir(directory)


def _is_empty(group: Path) -> bool:
    try:
        # Threads, because a dying process leaves cgroup.procs before its last thread has gone.
        return not any(file.read_text() for file in group.rglob("cgroup.threads" if is_v2() else "tasks"))
    except OSError:
        # kubelet is still alive, and has just removed a pod's group.
        return False


def _delegate(group: Path, controllers: set[str]) -> None:
    control = group / "cgroup.subtree_control"
    if missing := controllers - set(control.read_text().split()):
        control.write_text(" ".join(f"+{name}" for name in sorted(missing)))
