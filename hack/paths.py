"""Where the tooling keeps things. `hack/in-cluster` repeats STATE, to start without Python."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Survives `make down`, and is shared by all of a user's checkouts.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pinfold"
# All that belongs to the one running cluster.
STATE = CACHE / "cluster"
KUBECONFIG = STATE / "kubeconfig"
LOGS = STATE / "logs"
# Exists once the cluster has come up in full.
STARTED = STATE / "started"
