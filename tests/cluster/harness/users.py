"""Users with client certificates, signed by the cluster itself."""

import base64

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from tests.cluster.harness.kube import Kube, eventually
from tests.cluster.harness.scratch import unique

PEM = serialization.Encoding.PEM


def make_user(kube, directory, name, roles=(), rules=(), groups=()):
    """A client for a user who holds these ClusterRoles, and these RBAC rules, in `kube`'s namespace alone."""
    config = yaml.safe_load(kube.kubeconfig.read_text())
    config["users"][0]["user"] = _credentials(kube, name, groups)
    config["contexts"][0]["context"]["namespace"] = kube.namespace
    file = directory / unique("kubeconfig")
    file.write_text(yaml.safe_dump(config))
    for role in roles:
        bind(kube, name, kube.get("ClusterRole", role))
    if rules:
        bind(kube, name, kube.create("Role", unique("rules"), rules=list(rules)))
    return Kube(file, kube.namespace, kube.resources)


def is_allowed(kube, user, verb, resource, group="", namespace=None, name=None, groups=()):
    """What RBAC says. The resource may be `pods/exec`; no namespace means the whole cluster."""
    resource, _, subresource = resource.partition("/")
    attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    spec = {
        "user": user,
        "groups": list(groups),
        "resourceAttributes": attributes | {"namespace": namespace, "name": name},
    }
    return kube.create("SubjectAccessReview", None, spec=spec)["status"]["allowed"]


def _credentials(kube, name, groups):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    subject.append(x509.NameAttribute(NameOID.COMMON_NAME, name))
    request = x509.CertificateSigningRequestBuilder().subject_name(x509.Name(subject)).sign(key, hashes.SHA256())
    kind, request_name = "CertificateSigningRequest", unique("user")
    spec = {"signerName": "kubernetes.io/kube-apiserver-client", "usages": ["client auth"]}
    kube.create(kind, request_name, spec=spec | {"request": base64.b64encode(request.public_bytes(PEM)).decode()})
    approval = {"status": {"conditions": [{"type": "Approved", "status": "True"}]}}
    kube.patch(kind, request_name, approval, subresource="approval")
    signed = kube.wait(kind, request_name, lambda csr: csr["status"]["certificate"])
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {
        "client-certificate-data": signed["status"]["certificate"],
        "client-key-data": base64.b64encode(private).decode(),
    }


def bind(kube, user, role):
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": role["kind"], "name": role["metadata"]["name"]}
    kube.create("RoleBinding", unique("user"), roleRef=reference, subjects=[{"kind": "User", "name": user}])
    # The authorizer works from a cache.
    rule = role["rules"][-1]
    verb, resource, group = rule["verbs"][-1], rule["resources"][0], rule["apiGroups"][0]
    name = rule.get("resourceNames", [None])[0]
    eventually(lambda: is_allowed(kube, user, verb, resource, group, kube.namespace, name))
