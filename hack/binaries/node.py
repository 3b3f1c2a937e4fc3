"""Runs inside the node's namespaces: sets them up, then keeps the daemons running."""

import os
import subprocess
import threading
import time
from pathlib import Path

from hack.binaries import cgroups, daemons
from hack.binaries.layout import GATEWAY_IP, NODE_IP, NODE_NAME, VAR_LIB
from hack.kubeconfig import api_is_ready
from hack.paths import LOGS, STATE
from hack.steps import run, wait_until

# kubelet insists on these values, and they are not namespaced. It gets plain files to look at instead.
HOST_WIDE_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
NETWORK = f"""
link set lo up
link add node type veth peer name nowhere
address add {NODE_IP}/24 dev node
link set nowhere up
link set node up
route add default via {GATEWAY_IP}
"""


def isolate_files() -> None:
    # unshare has cut these mounts off from the host's, so they are shared only with the pods.
    run("mount", "--make-rshared", "/")
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    run("mount", "--bind", VAR_LIB, "/var/lib")
    run("mount", "--bind", LOGS, "/var/log")
    for name, value in HOST_WIDE_SYSCTLS.items():
        stand_in = Path("/run") / name.replace("/", ".")
        stand_in.write_text(f"{value}\n")
        run("mount", "--bind", stand_in, f"/proc/sys/{name}")
    cgroups.mount_afresh()


def isolate_network() -> None:
    Path("/proc/sys/kernel/hostname").write_text(NODE_NAME)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    # The policy rules are IPv4 only, so link-local IPv6 would be a way round them.
    for setting in Path("/proc/sys/net/ipv6/conf").glob("*/disable_ipv6"):
        setting.write_text("1")
    run("ip", "-batch", "-", stdin=NETWORK)


def keep_running(name: str, command: list[str]) -> None:
    with (LOGS / f"{name}.log").open("a") as log:
        while True:
            subprocess.run(command, stdout=log, stderr=log, check=False)
            time.sleep(1)


def start(commands: dict[str, list[str]]) -> None:
    for name, command in commands.items():
        threading.Thread(target=keep_running, args=(name, command)).start()


def main() -> None:
    os.environ["PATH"] = daemons.search_path()
    isolate_files()
    isolate_network()
    (STATE / "isolated").touch()
    start(daemons.foundations())
    wait_until("the API server", api_is_ready, timeout=600)
    start(daemons.api_clients())


if __name__ == "__main__":
    main()
