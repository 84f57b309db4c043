"""The cluster's side of a probe: its Pod, where it sends traffic, and the calls that come back to it."""

from __future__ import annotations

import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from ....module_utils.api.client import Client, in_parallel
from ....module_utils.api.errors import Conflict, Forbidden, NotFound, Refused, Unavailable
from ....module_utils.api.labels import Selector
from ....module_utils.api.resources import EVENTS, MANAGED_BY, NETWORK_POLICIES, NODES, PODS, SERVICES, name_of
from ....module_utils.cluster.nodes import is_ready
from ....module_utils.cluster.pods import PodState
from ....module_utils.errors import Failure
from ....module_utils.host.sandbox import LABEL
from ....module_utils.schema import Json
from ..checks.probe_pod import owned_by
from ..plan.run import IN_PROGRESS, Run
from .live_fleet import LiveFleet

NAMESPACE = "nodesmith-probe"
OTHER_NAMESPACE = "default"  # for an administrator who has not applied rbac/rollout.yml
PATIENCE_SECONDS = 3  # A webhook that is down looks like an outage, and the runtime can be asked instead.
CALL_SECONDS = 2
DNS_PODS = "k8s-app=kube-dns"
POD_LABELS = {**MANAGED_BY, LABEL: "true", "sidecar.istio.io/inject": "false"}
PEER_NODES, PEERS = 2, 4
# With this a request takes more than one packet of full size, which shows a wrong MTU.
PADDING = {"padding": "0" * 2000}


@dataclass
class _Pod:
    name: str
    namespace: str
    uid: str


@dataclass(frozen=True)
class _Peer:
    state: PodState
    address: str
    port: int  # of its readiness probe, on which it expects connections; 0 if it has none


class Probes:
    """The hosts' tasks call these methods over the socket."""

    def __init__(self, run: Run, client: Client, live_fleet: LiveFleet) -> None:
        self._run = run
        self._engine_client = client
        self._live_fleet = live_fleet
        self._namespace = NAMESPACE
        self._pods: dict[str, _Pod] = {}  # by node
        self._images: dict[str, str] = {}  # by node: that of its latest Pod
        self._peer_nodes: list[str] = []

    @property
    def _client(self) -> Client:
        engine = self._engine_client
        client = Client(engine.connection, engine.guard, engine.session)
        client.patience = PATIENCE_SECONDS
        return client

    def start(self, node: str, image: str) -> Json:
        """Return the `uid` of the node's probe Pod, admission's `refusal` of one, or the `error` that rules one out."""
        if image != self._images.get(node):
            self.remove(node)
        if node not in self._pods:
            if not image:
                return {"refusal": "The runtime does not say which its sandbox image is."}
            try:
                current = self._client.get(NODES, node)
                if not is_ready(current):
                    return {"error": "The node is not Ready."}
                self._pods[node] = self._create(_pod(current["metadata"], image, self._run.settings.ready_timeout))
            except (Forbidden, NotFound, Refused, Unavailable) as refusal:
                return {"refusal": str(refusal)}
            self._images[node] = image
        return {"uid": self._pods[node].uid}

    def start_early(self, nodes: Collection[str]) -> set[str]:
        """Start the Pods of changed nodes that have had one. Return the nodes whose kubelets answer that at once."""
        in_parallel(lambda node: self.start(node, self._images[node]), self._images.keys() & set(nodes))
        started = self._pods.keys() & set(nodes)
        taken: set[str] = set()

        def are_taken() -> bool:
            waiting = list(started - taken)
            taken.update(node for node, it in zip(waiting, in_parallel(self._status, waiting)) if "startTime" in it)
            return taken == started

        self._engine_client.wait_for(are_taken, CALL_SECONDS)
        return taken

    def _status(self, node: str) -> Json:
        pod = self._pods[node]
        found = self._engine_client.find(PODS, pod.name, pod.namespace)
        return found["status"] if found else {"phase": "Failed", "message": "Someone has deleted the probe Pod."}

    def _create(self, body: Json) -> _Pod:
        namespace = self._namespace
        try:
            created = self._client.create(PODS, body, namespace)
        except Conflict:  # The answer to a first try was lost.
            created = self._client.get(PODS, name_of(body), namespace)
        except NotFound:
            if namespace == OTHER_NAMESPACE:
                raise
            self._namespace = OTHER_NAMESPACE
            return self._create(body)
        return _Pod(name_of(body), namespace, created["metadata"]["uid"])

    def hindrance(self, node: str) -> Json:
        """For a Pod that does not run. Return kubelet's `refusal` of it, or an `error` and whether it `is_slow`."""
        pod, client = self._pods[node], self._engine_client
        status = self._status(node)
        containers = status.get("containerStatuses", ())
        if status.get("phase") in ("Failed", "Succeeded"):
            self.remove(node)
            if not containers:
                return {"refusal": status.get("message", "")}
            ended = containers[0]["state"].get("terminated", {})
            return {"error": f"Its container has ended: {ended.get('message') or ended.get('reason')}"}
        about = f"involvedObject.uid={pod.uid},type=Warning"
        warnings = client.list(EVENTS, pod.namespace, field_selector=about)
        if warnings:
            self.remove(node)  # Kubelet tries a new Pod at once, and this one only after a pause.
            return {"error": warnings[-1]["message"]}
        if not containers:
            return {"error": "Kubelet has not taken the probe Pod up."}
        return {"error": "The probe Pod is still starting.", "is_slow": True}

    def may_have_policy(self, node: str) -> bool:
        """Whether a NetworkPolicy selects the node's Pod, or that cannot be known."""
        try:
            policies = self._engine_client.list(NETWORK_POLICIES, self._pods[node].namespace)
        except Forbidden:
            return True
        selectors = (Selector(one["spec"].get("podSelector"), f"NetworkPolicy {name_of(one)}") for one in policies)
        return any(selector.matches(POD_LABELS) for selector in selectors)

    def targets(self, node: str) -> Json:
        """Return the `service` and the `pods` to which the probe sends, and whether the cluster `has_dns` now."""
        client = self._engine_client
        if not self._peer_nodes:
            fleet = self._live_fleet.read().values()
            serving = (one for one in fleet if one.ready and (one.cordon_is_ours or not one.cordoned))
            self._peer_nodes = [one.name for one in serving if not (one.hostless or one.maintenance)]
        busy = {node, *(one.name for one in self._run.having(IN_PROGRESS))}
        others = list(islice((name for name in self._peer_nodes if name not in busy), PEER_NODES))

        def read(selectors: Json) -> list[_Peer]:
            return client.list(PODS, keep=_peer, cached=True, **selectors)

        wanted = [{"field_selector": f"spec.nodeName={name}"} for name in others]
        dns, *on_others = in_parallel(read, [{"namespace": "kube-system", "label_selector": DNS_PODS}, *wanted])
        peers = [one for some in (dns, *on_others) for one in some if one.address and one.state.ready]
        peers.sort(key=lambda one: (one not in dns, not one.port, one.state.workload))
        by_workload: dict[str, list[object]] = {}
        for peer in peers:
            if peer.state.node not in busy and len(by_workload) < PEERS:
                by_workload.setdefault(peer.state.workload, [peer.address, peer.port])
        service = None
        with suppress(Forbidden):  # A new change has made sure of the right.
            service = client.find(SERVICES, "kubernetes", "default")
        return {
            "service": [service["spec"]["clusterIP"], service["spec"]["ports"][0]["port"]] if service else [],
            "pods": by_workload,
            # The drain may have taken the last of its pods, which then waits for this very node.
            "has_dns": not dns or any(one.state.ready for one in dns),
        }

    def call(self, node: str, port: int, paths: list[str]) -> dict[str, str]:
        """Have the API server call the Pod's listener, and its kubelet. Return why each fails, or an empty string."""
        pod, client = self._pods[node], self._engine_client

        def call(path: str) -> str:
            if path == "inbound":
                return client.relay(PODS, f"{pod.name}:{port}", pod.namespace, "proxy/", PADDING, CALL_SECONDS)
            return client.relay(PODS, pod.name, pod.namespace, "log", {}, CALL_SECONDS)

        paths = [path for path in paths if path in ("inbound", "kubelet")]
        if paths:
            client.wait_for(lambda: self._status(node).get("phase") != "Pending", 5 * CALL_SECONDS)
        return dict(zip(paths, in_parallel(call, paths)))

    def remove(self, node: str) -> None:
        if pod := self._pods.pop(node, None):
            with suppress(Failure):  # The run's end sweeps up.
                self._client.delete(PODS, pod.name, pod.namespace, at_once=True)


def sweep(run: Run, client: Client) -> None:
    """Remove the probe Pods that a killed task or run has left. Call it while no probe is under way."""
    if not run.locked:
        return
    for namespace in (NAMESPACE, OTHER_NAMESPACE):
        with suppress(Forbidden, Refused):
            for name in client.list(PODS, namespace, label_selector=LABEL, keep=name_of):
                client.delete(PODS, name, namespace, at_once=True)


def _pod(node: Json, image: str, seconds: int) -> Json:
    """It passes Pod Security's level `restricted`, and asks for no resources, so that a busy node has room for it."""
    security = {
        "runAsNonRoot": True,
        "runAsUser": 65535,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    return {
        "metadata": {
            "name": f"nodesmith-probe-{secrets.token_hex(5)}",
            "labels": POD_LABELS,
            "annotations": {"linkerd.io/inject": "disabled"},
            "ownerReferences": owned_by(node),
        },
        "spec": {
            "nodeName": node["name"],
            "tolerations": [{"operator": "Exists"}],
            "restartPolicy": "Never",
            "activeDeadlineSeconds": seconds + 60,  # Kubelet ends it even if nobody is left to remove it.
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "containers": [{"name": "probe", "image": image, "imagePullPolicy": "Never", "securityContext": security}],
        },
    }


def _peer(pod: Json) -> _Peer:
    spec = pod["spec"]
    address = "" if spec.get("hostNetwork") else pod.get("status", {}).get("podIP", "")
    probes = (container.get("readinessProbe", {}) for container in spec["containers"])
    ports = (probe.get(kind, {}).get("port") for probe in probes for kind in ("httpGet", "tcpSocket"))
    return _Peer(PodState.of(pod), address, next((port for port in ports if isinstance(port, int)), 0))
