"""Direct HTTPS access to the local cluster's API server, as its administrator."""

import base64
import ssl
import tempfile
from typing import Any

import httpx
import yaml

from hack.paths import KUBECONFIG


def client_settings(kubeconfig: str | None = None) -> dict[str, Any]:
    """Arguments for an httpx client, from the text of a kubeconfig that embeds one client certificate."""
    config = yaml.safe_load(kubeconfig or KUBECONFIG.read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    context = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    with tempfile.NamedTemporaryFile() as pem:
        pem.write(base64.b64decode(user["client-certificate-data"]) + base64.b64decode(user["client-key-data"]))
        pem.flush()
        context.load_cert_chain(pem.name)
    return {"base_url": cluster["server"], "verify": context, "trust_env": False}


def api_is_ready() -> bool:
    try:
        with httpx.Client(**client_settings()) as client:
            return client.get("/readyz").is_success
    except httpx.TransportError:
        return False
