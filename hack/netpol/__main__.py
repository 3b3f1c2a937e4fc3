"""`python -m hack.netpol POD_CIDR SOCKET`, on the node."""

import asyncio
import sys

from hack.netpol.enforcer import Enforcer

asyncio.run(Enforcer(pod_cidr=sys.argv[1]).run(socket_path=sys.argv[2]))
