"""What kubeadm takes and asks for."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from ..errors import Failure
from ..schema import Json

API_VERSION = "kubeadm.k8s.io/v1beta4"
OLDEST = 31  # the first kubeadm that reads v1beta4
MOST_KUBELET_LAG = 3
MOST_PHASE_SECONDS = 120  # four of them must fit into a token's life
# Unlike a patch to config.yaml, a drop-in outlives kubeadm upgrade.
DROP_IN_FOLDER = "/etc/kubernetes/nodesmith.conf.d"
PROVIDER = "nodesmith://"
OWN_FLAGS = ("--config-dir", "--provider-id", "--hostname-override", "--register-with-taints")


def minor(version: str) -> int:
    found = re.search(r"\bv?1\.([0-9]+)\.[0-9]", version)
    if not found:
        raise Failure(f"{version.strip()[:100]!r} is not a version of Kubernetes.")
    return int(found[1])


def skew_problems(cluster: str, kubeadm: str, kubelet: str) -> list[str]:
    wanted = minor(cluster)
    oldest = max(OLDEST, wanted - MOST_KUBELET_LAG)
    problems = []
    if minor(kubeadm) != wanted:
        problems.append(f"kubeadm is 1.{minor(kubeadm)}, and the cluster needs 1.{wanted}")
    if not oldest <= minor(kubelet) <= wanted:
        problems.append(f"kubelet is 1.{minor(kubelet)}, and the cluster needs 1.{oldest} to 1.{wanted}")
    return problems


def registration(node: str, provider_id: str, taint: str, node_ip: str, ignored: Sequence[str]) -> Json:
    flags = {"provider-id": provider_id, "config-dir": DROP_IN_FOLDER, "node-ip": node_ip}
    return {
        "name": node,
        "taints": [{"key": taint, "effect": "NoSchedule"}],
        "kubeletExtraArgs": [{"name": name, "value": value} for name, value in flags.items() if value],
        "ignorePreflightErrors": list(ignored),
    }


def join_configuration(node: Json, socket: str, discovery_file: str, token: str, seconds: int) -> str:
    limit = f"{min(seconds, MOST_PHASE_SECONDS)}s"
    return json.dumps(
        {
            "apiVersion": API_VERSION,
            "kind": "JoinConfiguration",
            "discovery": {"file": {"kubeConfigPath": discovery_file}, "tlsBootstrapToken": token},
            "nodeRegistration": {**node, "criSocket": f"unix://{socket}"},
            "timeouts": dict.fromkeys(("discovery", "kubernetesAPICall", "kubeletHealthCheck", "tlsBootstrap"), limit),
        }
    )


def kubelet_configuration(settings: Json) -> str:
    header = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
    return json.dumps({**settings, **header}, indent=2, sort_keys=True) + "\n"


def to_validate(settings: Json, version: str) -> str:
    """kubeadm judges a kubelet's settings only as part of a cluster's. These leave it nothing to look up."""
    node = {"name": "node", "criSocket": "unix:///run/unused.sock"}
    documents = [
        {"apiVersion": API_VERSION, "kind": "InitConfiguration", "nodeRegistration": node},
        {"apiVersion": API_VERSION, "kind": "ClusterConfiguration", "kubernetesVersion": version.strip()},
    ]
    return "\n---\n".join([*map(json.dumps, documents), kubelet_configuration(settings)])


def complaint(output: str) -> str:
    """Its errors, without the progress lines."""
    found = re.findall(r"^\s*(\[ERROR .*|error\b.*)$", output, re.MULTILINE) or output.strip().splitlines()[-5:]
    return re.sub(r"error: error unmarshaling configuration [^}]*}: ", "", "; ".join(found))
