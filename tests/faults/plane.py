"""The installed operator and engine, put under the launcher, and put back afterwards."""

import http.client
from contextlib import contextmanager, suppress
from pathlib import Path
from xmlrpc.client import ServerProxy

import httpx
from prometheus_client.parser import text_string_to_metric_families

from hack.install import upgrade
from tests.cluster.harness.kube import eventually
from tests.cluster.harness.runs import SYSTEM

LAUNCHER = Path(__file__).with_name("launcher")
NAME = "fault-launcher"
COMPONENTS = ("operator", "engine")
CUT_SHORT = (OSError, http.client.HTTPException)
_HTTP = httpx.Client(trust_env=False, timeout=20, headers={"Connection": "close"})


class Replica:
    """One pod. `control` has the methods of the launcher's Control."""

    def __init__(self, pod):
        self.name, self.ip = pod["metadata"]["name"], pod["status"]["podIP"]

    @property
    def control(self):
        return ServerProxy(f"http://{self.ip}:7070", allow_none=True)

    def pid(self):
        """None if it died while it was asked."""
        with suppress(*CUT_SHORT):
            return self.control.pid()

    def release(self):
        """Undo all that was armed. None if it died while it was asked."""
        with suppress(*CUT_SHORT):
            self.control.release_all()
            self.control.revive()
            return True

    def probe(self, path):
        return _HTTP.get(f"http://{self.ip}:9090{path}")

    def wait_ready(self):
        def is_ready():
            with suppress(httpx.TransportError):
                return self.probe("/readyz").is_success

        eventually(is_ready, timeout=60)

    def kill(self, stay_down=False):
        """SIGKILL. Unless it is to stay down, it is starting again when this returns."""
        before = self.pid()
        with suppress(*CUT_SHORT):
            self.control.kill(stay_down)
        eventually(lambda: self.pid() not in (None, before))

    def metric(self, name, **labels):
        samples = (s for family in text_string_to_metric_families(self.probe("/metrics").text) for s in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


class Plane:
    def __init__(self, admin):
        self.kube = admin.within(SYSTEM)
        self.url = None
        """Of the PostgreSQL database, if that is the store."""
        self.replicas = {}

    @property
    def engines(self):
        return self.replicas["engine"]

    @property
    def operators(self):
        return self.replicas["operator"]

    @property
    def everyone(self):
        return self.operators + self.engines

    def settle(self):
        """Wait for the Deployments, and find their pods."""
        for component in COMPONENTS:
            wanted = self.kube.wait_rolled_out(f"pinfold-{component}")["spec"]["replicas"]
            labels = f"app.kubernetes.io/component={component}"
            eventually(lambda: len(self.kube.list("Pod", labels=labels)) == wanted)  # noqa: B023
            self.replicas[component] = [Replica(pod) for pod in self.kube.list("Pod", labels=labels)]

    def stop_engines(self):
        """Before a change of store. Besides, a Deployment that turns to Recreate in mid-rollout is stuck for good."""
        self.kube.patch("Deployment", "pinfold-engine", {"spec": {"replicas": 0}})
        eventually(lambda: not self.kube.list("Pod", labels="app.kubernetes.io/component=engine"), timeout=60)

    def on_sqlite(self):
        """An upgrade of the chart leaves the launcher in place."""
        if self.url:
            self.stop_engines()
            upgrade()
            self.url = None
        self.settle()

    def on_postgres(self, url):
        self.url = url
        self.stop_engines()
        self.kube.apply(self.kube.manifest("Secret", NAME, stringData={"url": url}))
        upgrade({"database": {"secretRef": {"name": NAME, "key": "url"}}, "engine": {"replicas": 2}})
        self.settle()

    def query(self, sql, **parameters):
        return self.engines[0].control.query(sql, parameters)

    def metric(self, name, **labels):
        return sum(engine.metric(name, **labels) for engine in self.engines)

    def arm(self, point, namespace):
        for replica in self.everyone:
            replica.control.arm(point, namespace)

    def wait_reached(self, point, namespace):
        eventually(lambda: any(replica.control.has_reached(point, namespace) for replica in self.everyone), timeout=60)

    def reset(self):
        for replica in self.everyone:
            eventually(replica.release)
        for replica in self.everyone:
            replica.wait_ready()

    def mount(self, present):
        removal = {} if present else {"$patch": "delete"}
        for component in COMPONENTS:
            container = {
                "name": component,
                "env": [{"name": "PYTHONPATH", "value": "/faults"} | removal],
                "volumeMounts": [{"name": NAME, "mountPath": "/faults"} | removal],
            }
            pod = {"containers": [container], "volumes": [{"name": NAME, "configMap": {"name": NAME}} | removal]}
            self.kube.patch("Deployment", f"pinfold-{component}", {"spec": {"template": {"spec": pod}}}, strategic=True)


@contextmanager
def launched(admin):
    plane = Plane(admin)
    files = {file.name: file.read_text() for file in LAUNCHER.glob("*.py")}
    plane.kube.apply(plane.kube.manifest("ConfigMap", NAME, data=files))
    try:
        plane.mount(True)
        plane.settle()
        yield plane
    finally:
        if plane.url:
            plane.stop_engines()
        plane.mount(False)
        plane.on_sqlite()
        for kind in ("ConfigMap", "Secret"):
            plane.kube.delete(kind, NAME)
