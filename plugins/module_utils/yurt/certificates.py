"""The hub's certificate requests, which stock Kubernetes leaves pending. Only exactly this node's are approved."""

from __future__ import annotations

import base64
import ipaddress
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ..api.client import Client
from ..api.resources import Resource, name_of
from ..schema import Json
from ..text import grouped

REQUESTS = Resource("certificates.k8s.io", "v1", "certificatesigningrequests", "CertificateSigningRequest")
SERVICES = Resource("", "v1", "services", "Service")
SERVING, CLIENT = "kubernetes.io/kubelet-serving", "kubernetes.io/kube-apiserver-client"
NODE_USER = "system:node:"
ORGANIZATIONS = {SERVING: ["system:nodes"], CLIENT: ["openyurt:yurthub", "system:nodes"]}
PURPOSE = {SERVING: "server auth", CLIENT: "client auth"}
API_NAMES = {"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}


@dataclass(frozen=True)
class Request:
    item: Json
    node: str
    subject: list[str]
    alternative_names: list[Any]
    other_extensions: bool

    @property
    def name(self) -> str:
        return name_of(self.item)


def pending(client: Client) -> dict[str, list[Json]]:
    """By node, the undecided requests that look like its hub's. kubelet's own have other names or other groups."""
    return grouped(
        (request.node, request.item)
        for signer in (SERVING, CLIENT)
        for request in client.list(REQUESTS, field_selector=f"spec.signerName={signer}", keep=of_a_hub)
    )


def objection(request: Request, node: str, addresses: Collection[str], token: str = "") -> str:
    """Return how a certificate request differs from what the hub of `node` would ask for, or an empty string."""
    spec = request.item["spec"]
    signer = spec["signerName"]
    askers = [NODE_USER + node]
    if token and signer == CLIENT:
        askers.append(f"system:bootstrap:{token.partition('.')[0]}")
    if spec.get("username") not in askers:
        return f"{spec.get('username')} asked for it, not {' or '.join(askers)}"
    if sorted(request.subject) != [f"CN={NODE_USER}{node}", *(f"O={name}" for name in ORGANIZATIONS[signer])]:
        return f"its subject is {','.join(request.subject)}"
    if set(spec["usages"]) - {"key encipherment"} != {"digital signature", PURPOSE[signer]}:
        return f"its usages are {', '.join(spec['usages'])}"
    if request.other_extensions:
        return "it asks for more extensions than alternative names"
    allowed = {*(("DNSName", name) for name in API_NAMES), *(("IPAddress", ipaddress.ip_address(a)) for a in addresses)}
    for name in request.alternative_names:
        if signer == CLIENT or (type(name).__name__, name.value) not in allowed:
            return f"it names {name.value}, which is neither the hub's nor an address of the Node"
    return ""


def service_addresses(client: Client) -> list[str]:
    """The hub answers pods in the place of this Service."""
    return client.get(SERVICES, "kubernetes", "default")["spec"]["clusterIPs"]


def approve(client: Client, request: Request) -> None:
    condition = {"type": "Approved", "status": "True", "reason": "NodesmithYurthub", "message": "It is this node's."}

    def decide(current: Json) -> Json | None:
        same = current["metadata"]["uid"] == request.item["metadata"]["uid"]
        return {"status": {"conditions": [condition]}} if same and _undecided(current) else None

    client.update(REQUESTS, request.name, decide, subresource="approval")


def _undecided(item: Json) -> bool:
    return not item.get("status", {}).get("conditions")


def of_a_hub(item: Json) -> Request | None:
    from cryptography import x509  # ansible-core brings it, and hosts never get here

    if not _undecided(item):
        return None
    try:
        parsed = x509.load_pem_x509_csr(base64.b64decode(item["spec"]["request"]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a long node name passes X.509's limit of 64, which Kubernetes ignores
            subject = [part.rfc4514_string() for part in parsed.subject]
        extensions = [extension.value for extension in parsed.extensions]
    except (ValueError, x509.DuplicateExtension, x509.UnsupportedGeneralNameType, x509.InvalidVersion):
        return None
    names = [name for value in extensions if isinstance(value, x509.SubjectAlternativeName) for name in value]
    nodes = [part.removeprefix(f"CN={NODE_USER}") for part in subject if part.startswith(f"CN={NODE_USER}")]
    if not nodes or not ("O=openyurt:yurthub" in subject or any(name.value == "kubernetes" for name in names)):
        return None
    return Request(item, nodes[0], subject, names, len(extensions) > bool(names))
