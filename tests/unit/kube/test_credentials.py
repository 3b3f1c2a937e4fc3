import json
import subprocess
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from pinfold.kube.client import Kube
from pinfold.kube.credentials import Credentials
from pinfold.kube.errors import Invalid, NoCredentials
from pinfold.kube.resources import PODS, Key


def kubeconfig(directory, server, user):
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", "namespace": "team"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": user}],
    }
    (directory / "config").write_text(json.dumps(config))
    return str(directory / "config")


async def test_an_exec_plugins_token_signs_requests(tmp_path):
    async def echo(request):
        return web.json_response({"token": request.headers["Authorization"]})

    version = "client.authentication.k8s.io/v1"
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "from-plugin"}})
    user = {"exec": {"apiVersion": version, "command": "echo", "args": [answer]}}
    async with RawTestServer(echo) as server:
        credentials = Credentials(kubeconfig(tmp_path, str(server.make_url("/")), user))
        async with Kube(credentials) as kube:
            assert await kube.request("GET", "/") == {"token": "Bearer from-plugin"}
    assert credentials.namespace == "team"


@pytest.mark.parametrize("text", [None, "", "{not yaml", "just words"])
def test_an_unusable_kubeconfig_is_named(tmp_path, text):
    if text is not None:
        (tmp_path / "config").write_text(text)
    with pytest.raises(NoCredentials, match=str(tmp_path)):
        Credentials(str(tmp_path / "config"))


@pytest.mark.parametrize("name", ["", ".", "..", "a/status"])
def test_a_name_cannot_address_another_object(name):
    with pytest.raises(Invalid):
        PODS.path(Key("team", name))


def test_the_client_imports_nothing_heavy():
    heavy = "{'kopf', 'kubernetes', 'pydantic', 'prometheus_client', 'uvloop'}"
    script = f"import sys, pinfold.kube.client; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
