"""Service accounts, and tokens for them."""

from tests.cluster.harness.users import bind


def service_account(kube, name, role):
    """Returns its user name."""
    kube.create("ServiceAccount", name)
    user = f"system:serviceaccount:{kube.namespace}:{name}"
    bind(kube, user, kube.get("ClusterRole", role))
    return user


def token_for(kube, name, audiences=("pinfold",)):
    """With no audiences, it is for the API server."""
    path = kube.path("ServiceAccount", name, subresource="token")
    return kube.request("POST", path, {"spec": {"audiences": list(audiences)}})["status"]["token"]
