"""Short-lived bootstrap tokens, with which a host asks a kubeadm cluster for its first certificate."""

from __future__ import annotations

import secrets
import string
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..api.client import Client
from ..api.resources import CONFIG_MAPS, SECRETS
from ..errors import Failure
from ..schema import Json

with suppress(ImportError):  # it comes with the kubernetes package, whose absence the session reports
    import yaml

NAMESPACE = "kube-system"
NODE_GROUP = "system:bootstrappers:kubeadm:default-node-token"  # kubeadm has its certificate requests approved


def _random(length: int) -> str:
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _index in range(length))


@dataclass(frozen=True)
class Token:
    """The id is public. Record it before `create`, so that a later run can delete what a killed one left."""

    id: str = field(default_factory=lambda: _random(6))
    secret: str = field(default_factory=lambda: _random(16), repr=False)

    @property
    def text(self) -> str:
        return f"{self.id}.{self.secret}"


def create(client: Client, token: Token, seconds: int, purpose: str, groups: Sequence[str] = (NODE_GROUP,)) -> None:
    """It only authenticates. A host gets the cluster's authority from `cluster_info`, not by a signature."""
    fields = {
        "token-id": token.id,
        "token-secret": token.secret,
        "description": purpose,
        "expiration": client.timestamp(seconds),
        "usage-bootstrap-authentication": "true",
        "auth-extra-groups": ",".join(groups),
    }
    secret = {"metadata": {"name": _name(token.id)}, "type": "bootstrap.kubernetes.io/token", "stringData": fields}
    client.create_once(SECRETS, secret, NAMESPACE)


def delete(client: Client, token_id: str) -> bool:
    return client.delete(SECRETS, _name(token_id), NAMESPACE)


def cluster_info(client: Client) -> Json:
    """`server` and `certificate-authority-data`, as nodes are to use them."""
    return kubeadm_document(client, "kube-public", "cluster-info", "kubeconfig")["clusters"][0]["cluster"]


def kubeadm_document(client: Client, namespace: str, name: str, key: str) -> Json:
    text = ((client.find(CONFIG_MAPS, name, namespace) or {}).get("data") or {}).get(key)
    try:
        document = yaml.safe_load(text or "")
    except yaml.YAMLError:
        document = None
    if not isinstance(document, dict):
        raise Failure(
            f"The cluster at {client.session.server} has no readable {key} in the ConfigMap {namespace}/{name}, "
            "which kubeadm init writes. This works only on a kubeadm cluster."
        )
    return document


def _name(token_id: str) -> str:
    return f"bootstrap-token-{token_id}"
