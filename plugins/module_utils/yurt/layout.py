"""Where yurthub lives on a host. The paths are OpenYurt's, so that either tool can revert the other's work."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Sequence

from ..host.kubelet import kubeconfig

SERVICE = "yurthub"
PROGRAM = "/usr/local/bin/yurthub"
UNIT = "/etc/systemd/system/yurthub.service"
DROP_IN = f"{UNIT}.d/10-yurthub.conf"
DATA = "/var/lib/yurthub"
CACHE = "/etc/kubernetes/cache"
BOOTSTRAP_FILE = f"{DATA}/bootstrap-hub.conf"
CLIENT_CERTIFICATE = f"{DATA}/pki/yurthub-current.pem"
HUB_KUBECONFIG = "/var/lib/openyurt/kubelet.conf"

OWN = "/var/lib/nodesmith/yurthub"
STATE = f"{OWN}/state.json"
DOWNLOADS = f"{OWN}/downloads"
ADOPTED = "/var/lib/nodesmith/yurthub-adopted"
STAGED = "/usr/local/bin/.yurthub-staged"  # beside the program, since hardened hosts mount /var noexec

PROXY_PORT, HEALTH_PORT, POD_PORT = 10261, 10267, 10268
PORTS = (PROXY_PORT, HEALTH_PORT, POD_PORT, 10269)  # on the last, it serves the other hubs of its pool
FIREWALL_PRIORITY = POD_PORT
DUMMY_LINK, DUMMY_ADDRESS = "hub-dummy0", "169.254.2.1"
SIGNATURE = "# Written by nodesmith.kube.yurthub."

# Not network-online.target: an edge node must start its pods without a network.
UNIT_TEXT = f"""{SIGNATURE}
[Unit]
Description=OpenYurt's node-local proxy and cache of the Kubernetes API
After=network.target
Before=kubelet.service
StartLimitIntervalSec=0

[Service]
ExecStart={PROGRAM}
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
"""


def drop_in(arguments: Sequence[str]) -> str:
    return f"{SIGNATURE}\n[Service]\nExecStart=\nExecStart={' '.join([PROGRAM, *map(_word, arguments)])}\n"


def _word(argument: str) -> str:
    """systemd expands % and $ even inside quotes."""
    if re.fullmatch(r"[-\w=:/.,\[\]]+", argument):
        return argument
    return json.dumps(argument, ensure_ascii=False).replace("%", "%%").replace("$", "$$")


def name_of_hub(pool: str, version: str) -> str:
    """A change's `before` and `after`."""
    return f"{pool} {version}".strip()


def kubelet_kubeconfig() -> str:
    return kubeconfig({"server": f"http://127.0.0.1:{PROXY_PORT}"}, {})


def bootstrap_kubeconfig(server: str, authority: bytes, token: str) -> str:
    """The hub copies the authority from here, and only when it is embedded."""
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(authority).decode()}
    return kubeconfig(cluster, {"token": token})
