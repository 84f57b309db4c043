"""What a node should be, and what host mode must do to its host for that. No I/O."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..errors import Failure
from ..host.systemd import flag
from ..schema import Json
from ..stored import digest
from . import layout
from .cluster import View
from .pools import refuse_cloud_pool
from .settings import Settings
from .states import DESIRED_POOL_LABEL, EDGE_LABEL, POOL_LABEL

NO_LABELS: Mapping[str, None] = dict.fromkeys((POOL_LABEL, DESIRED_POOL_LABEL, EDGE_LABEL))

STREAMED_LISTS = (
    "its kubelet uses WatchListClient, which the hub cannot answer offline, so the node would not start after a reboot "
    "(set featureGates: {WatchListClient: false} for kubelet and kube-proxy, and restart them)"
)


@dataclass(frozen=True)
class Goal:
    pool: str  # empty for a node that is no edge node
    asked: bool  # by a variable; otherwise the pool label says it, and is never written

    @property
    def labels(self) -> Json:
        if self.pool:
            return {EDGE_LABEL: "true", **({POOL_LABEL: self.pool} if self.asked else {})}
        return dict(NO_LABELS) if self.asked else {EDGE_LABEL: None}


@dataclass
class Plan:
    before: str
    after: str = ""
    hash: str = "none"
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    revert: bool = False  # first, also for a move
    install: bool = False
    fresh: bool = False  # without the certificates and the cache that the host has
    rewire: bool = False  # kubelet and the pods restart
    adopt: bool = False
    needs_token: bool = False
    release: tuple[str, str] | None = None
    state: Json = field(default_factory=dict)
    arguments: list[str] = field(default_factory=list)


def goal_of(view: View, settings: Settings, pool_types: Mapping[str, str]) -> Goal | None:
    """None for a node that is to be left alone."""
    if settings.state == "absent":
        return None if _in_cloud_pool(view, pool_types) else Goal("", True)
    if not settings.pool and (_in_cloud_pool(view, pool_types) or view.state == "unconverted"):
        return Goal("", False) if view.in_our_change else None
    goal = Goal(settings.pool or view.pool, bool(settings.pool))
    refuse_cloud_pool(goal.pool, pool_types)
    if goal.pool and view.control_plane and not (view.edge or settings.allow_control_plane):
        raise Failure(
            f"Node {view.name} is a control-plane node. To convert it anyway, set yurthub_allow_control_plane."
        )
    return goal


def make(goal: Goal, view: View, facts: Json, settings: Settings, cluster: str) -> Plan:
    if facts["static_pod"]:
        raise Failure(f"This host runs yurthub as a static pod ({facts['static_pod']}). Revert it as it was converted.")
    if facts["foreign"] and not settings.adopt:
        raise Failure(
            "This host has a yurthub that this role did not install. "
            f"Set yurthub_adopt=true to take it over, with a backup in {layout.ADOPTED}."
        )
    old = {} if facts["foreign"] else facts["state"]
    present = (
        layout.name_of_hub(old.get("pool") or view.pool or "unknown", old.get("version", "")) if facts["on_hub"] else ""
    )
    plan = Plan(present, adopt=facts["foreign"])
    if goal.pool:
        _convert(plan, goal, view, facts, settings, old, cluster)
    else:
        _revert(plan, facts)
    recorded = all(view.labels.get(key) == value for key, value in goal.labels.items())
    if not plan.reasons and not (recorded and view.state in ("converted", "unconverted")):
        plan.reasons.append("correct the node's labels and condition")
    if plan.reasons and facts.get("full"):
        raise Failure(f"This host cannot be changed: {'; '.join(facts['full'])}. Make room.")
    if plan.reasons and facts["cut_off"]:
        raise Failure(f"This host cannot work without the hub: {facts['cut_off']}. Fix that first.")
    return plan


def _revert(plan: Plan, facts: Json) -> None:
    plan.rewire = facts["on_hub"] or facts["pods_pending"]
    plan.revert = plan.rewire or facts["traces"]
    if plan.revert:
        plan.reasons.append("revert" if facts["on_hub"] else "remove what is left of yurthub")


def _convert(plan: Plan, goal: Goal, view: View, facts: Json, settings: Settings, old: Json, cluster: str) -> None:
    _preflight(facts, settings)
    if facts.get("streams_lists"):
        plan.warnings.append(f"Note that {STREAMED_LISTS}.")
    servers = list(settings.api_servers or [facts["server"]])
    plan.arguments = _arguments(goal.pool, view.name, servers, facts["node_ip"], settings)
    by_token = settings.bootstrap_mode == "token"
    # In token mode the hub drops its certificates by itself when the API address changes.
    identifying_servers = servers if by_token else []
    plan.state = {
        "pool": goal.pool,
        **_choose_program(plan, facts, settings, old),
        "identity": _identity(
            old, cluster, facts["authority"], view.name, settings.bootstrap_mode, identifying_servers
        ),
        **_pods_way_in(plan, view, facts, settings),
    }
    plan.after, plan.hash = layout.name_of_hub(goal.pool, plan.state["version"]), digest([plan.state, plan.arguments])
    moves_from = old.get("pool", view.pool) if facts["on_hub"] else ""
    plan.revert = moves_from not in ("", goal.pool)
    plan.fresh = plan.revert or old.get("identity") != plan.state["identity"]
    plan.needs_token = by_token and (plan.fresh or not facts["has_client_certificate"])
    readdressed = old.get("pod_address") != plan.state["pod_address"]
    plan.rewire = plan.revert or readdressed or not facts["wired"] or facts["pods_pending"]
    settled = (facts["unit"], facts["drop_in"]) == (layout.UNIT_TEXT, layout.drop_in(plan.arguments))
    causes = {
        f"move from {moves_from} to {goal.pool}": plan.revert,
        f"convert, in {goal.pool}": not old,
        "adopt": plan.adopt,
        f"install {plan.state['version']}": plan.release,
        "replace the certificates and cache of another cluster, node or installation": (
            plan.fresh and facts["has_data"] and not plan.revert
        ),
    }
    repairs = {
        "change the hub's settings": not settled or any(old.get(key) != value for key, value in plan.state.items()),
        "restart the hub, which is not ready or not enabled": not facts["serving"] or plan.needs_token,
        "finish an interrupted change": facts["interrupted"],
    }
    plan.reasons = [cause for cause, applies in causes.items() if applies]
    plan.reasons = plan.reasons or [cause for cause, applies in repairs.items() if applies][:1]
    plan.install = bool(plan.reasons)
    if facts["missing_rights"] and settings.prepare_cluster and not plan.reasons:
        plan.reasons.append("create the hub's RBAC")
    if plan.rewire and old and not plan.revert:
        plan.reasons.append("point kubelet and the pods at the hub")


def _identity(old: Json, cluster: str, *rest: object) -> str:
    """A play without API access does not know the cluster's id, and that alone is no reason for new certificates."""
    if old.get("identity") and (not cluster or old["identity"] == digest(["", *rest])):
        return old["identity"]
    return digest([cluster, *rest])


def _preflight(facts: Json, settings: Settings) -> None:
    problems = list(facts["problems"])
    if settings.dummy_interface and not facts["dummy_driver"]:
        problems.append(
            "its kernel has no dummy driver (with yurthub_dummy_interface=false it needs none, "
            "but then only pods on the host's network reach the API)"
        )
    if facts.get("streams_lists") and not facts["on_hub"]:
        problems.append(STREAMED_LISTS)
    if problems:
        raise Failure(
            f"This host cannot be an edge node: {'; '.join(problems)}. Fix that, or leave it out of the pool."
        )
    # In token mode the hub has a group of its own, which may hold the rights.
    if facts["missing_rights"] and not settings.prepare_cluster and settings.bootstrap_mode != "token":
        raise Failure(lacking_rights(facts["missing_rights"]))


def lacking_rights(lists: list[str]) -> str:
    return (
        f"yurthub's RBAC or the NodePool CRD is missing: nodes cannot list {' or '.join(lists)}. "
        "Install OpenYurt's charts, or set yurthub_prepare_cluster."
    )


def _choose_program(plan: Plan, facts: Json, settings: Settings, old: Json) -> Json:
    intact = facts["program"] and facts["program"] == old.get("program")
    if not settings.version:
        if not intact:
            raise Failure("This host has no intact yurthub of the role's. Set yurthub_version and yurthub_checksums.")
        return {"version": old["version"], "source": old["source"]}
    source, sha256 = settings.release(facts["architecture"])
    if not (intact and (old["version"], old["source"]) == (settings.version, sha256)):
        plan.release = source, sha256
    return {"version": settings.version, "source": sha256}


def _arguments(pool: str, node: str, servers: list[str], node_ip: str, settings: Settings) -> list[str]:
    arguments = [
        f"--node-name={node}",
        f"--nodepool-name={pool}",
        f"--server-addr={','.join(servers)}",
        f"--bootstrap-mode={settings.bootstrap_mode}",
    ]
    if settings.bootstrap_mode == "token":
        arguments.append(f"--bootstrap-file={layout.BOOTSTRAP_FILE}")
        # Releases after v1.7.0 want this or a hash in token mode. It is about --join-token, which is never used.
        arguments.append("--discovery-token-unsafe-skip-ca-verification=true")
    arguments += ["--bind-address=127.0.0.1", "--working-mode=edge", f"--namespace={settings.namespace}"]
    if node_ip not in ("", "0.0.0.0", "::"):
        # Without it the hub needs a default route to start. A fixed address is safe only where kubelet has one too.
        arguments.append(f"--node-ip={node_ip}")
    if not settings.dummy_interface:
        arguments.append("--enable-dummy-if=false")
    return [*arguments, "--v=2", *settings.extra_args]


def _pods_way_in(plan: Plan, view: View, facts: Json, settings: Settings) -> Json:
    dummy = flag(plan.arguments, "--dummy-if-ip") or layout.DUMMY_ADDRESS
    port = flag(plan.arguments, "--proxy-secure-port") or str(layout.POD_PORT)
    rules = []
    if facts["firewalld"] and settings.dummy_interface:
        rules = [[pods, port] for pods in settings.pod_ranges or view.pod_ranges if (":" in pods) == (":" in dummy)]
        if not rules:
            plan.warnings.append(f"firewalld may keep pods from {dummy}:{port}. Set yurthub_pod_ranges.")
    return {
        "pod_address": f"{dummy if settings.dummy_interface else '127.0.0.1'}:{port}",
        "addresses": list(filter(None, ["127.0.0.1", dummy, flag(plan.arguments, "--node-ip")])),
        "firewall": rules,
    }


def _in_cloud_pool(view: View, pool_types: Mapping[str, str]) -> bool:
    return view.state == "cloud" or pool_types.get(view.pool) == "Cloud"
