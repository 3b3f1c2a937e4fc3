"""Makes the cluster's network misbehave. Each call returns once the kernel has the change."""

from dataclasses import replace

from hack.binaries.layout import ENFORCER_SOCKET
from hack.netpol.switches import Switches, send


class Network:
    def __init__(self):
        self.restore()

    def _switch(self, **changes):
        self.switches = replace(self.switches, **changes)
        send(ENFORCER_SOCKET, self.switches)

    def restore(self):
        self.switches = Switches()
        self._switch()

    def ignore_policies(self):
        self._switch(enforce=False)

    def delay_policies(self, seconds):
        """Each new pod is unrestricted for this long."""
        self._switch(delay=seconds)

    def cut_off(self, pod_uid):
        """Drop all of the pod's traffic, on established connections too. `exec` still works."""
        self._switch(cut_off=[*self.switches.cut_off, pod_uid])

    def reconnect(self, pod_uid):
        self._switch(cut_off=[uid for uid in self.switches.cut_off if uid != pod_uid])
