"""Deploys examples/tools, all but its run."""

import yaml

from hack import demo, routes
from hack.images import recipes
from hack.images.shipping import ship
from hack.install import NAMESPACE
from hack.kubectl import apply, kubectl
from hack.paths import ROOT
from hack.rollout import wait_for_deployments
from hack.steps import step

DIRECTORY = ROOT / "examples/tools"


def main() -> None:
    files = {"parcels.py": (DIRECTORY / "parcels.py").read_bytes()}
    image = ship(
        routes.choose(), recipes.Image("parcels", (DIRECTORY / "Dockerfile").read_text(), recipes.python(), files)
    )
    with step("deploy the scripted model, the parcel server and the agents"):
        apply(yaml.safe_dump_all(demo.model()))
        apply((DIRECTORY / "server.yaml").read_text().replace("PARCELS_IMAGE", image))
        apply((DIRECTORY / "agents.yaml").read_text())
        wait_for_deployments(NAMESPACE)
        kubectl("wait", "toolservers.pinfold.dev/parcels", "--for=condition=Ready", "--timeout=60s")
