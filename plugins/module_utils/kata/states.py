"""Each node's Kata state, and the KataConfig status that follows from them. No I/O."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..api.annotations import damage_of
from ..api.resources import condition_of, labels_of, name_of, with_condition
from ..cluster import journal
from ..cluster.nodes import is_control_plane, is_worker
from ..errors import Failure, listing
from ..schema import Json
from . import kataconfig, records
from .kataconfig import LISTS
from .records import ABSENT, Target
from .releases import Shim

NOT_INSTALLED, UNKNOWN = "not_installed", "unknown"
STATES = (*LISTS, NOT_INSTALLED, UNKNOWN)
POOL_LABEL = "node-role.kubernetes.io/kata-oc"
DAEMON_SET_LABEL = "kataconfiguration.openshift.io/kata-ds-rpm-install"


def node_state(node: Json, wanted: bool | None, target: Target) -> str:
    """Return a node's Kata state in a cluster without an operator. `wanted` is None if there is no KataConfig."""
    has, record = records.installed(node), journal.read(node)
    entry = _entry(record)
    if record and entry and record.unfinished:
        direction = "uninstall" if entry.after == ABSENT else "install"
        return f"failed_to_{direction}" if record.failed else f"{direction}ing"
    if failed := records.plain(node).failed:
        return f"failed_to_{'uninstall' if failed == 'uninstall' else 'install'}"
    if wanted is not False and has and _has_lost_a_handler(node, has["shims"], record):
        return "waiting_to_install"
    tried = entry.after if record and entry and record.failed else ""
    if not wanted:
        if has and wanted is not None:
            return "failed_to_uninstall" if tried == ABSENT else "waiting_to_uninstall"
        if has:
            return "installed"
        return UNKNOWN if records.other_installer(node) else NOT_INSTALLED
    if has and (has == target.installed or not target.version):
        return "installed"
    return "failed_to_install" if tried and tried == target.version else "waiting_to_install"


def _has_lost_a_handler(node: Json, shims: Sequence[str], record: journal.Journal | None) -> bool:
    """containerd 1.x lists none. A report from before the last change does not count."""
    listed = {one["name"] for one in node.get("status", {}).get("runtimeHandlers") or () if one.get("name")}
    fresh = not record or (condition_of(node, "Ready").get("lastHeartbeatTime") or "")[:19] > record.updated[:19]
    return bool(listed and fresh and {Shim(name).handler for name in shims} - listed)


def _entry(record: journal.Journal | None) -> journal.Entry | None:
    return record.entry("kata") if record else None


def operator_states(config: Json, nodes: Sequence[Json]) -> dict[str, str]:
    lists = (config.get("status") or {}).get("kataNodes") or {}
    listed: dict[str, str] = {}
    for state, field in LISTS.items():
        for name in lists.get(field) or []:
            listed[name] = UNKNOWN if name in listed else state
    return {name_of(node): _operator_state(labels_of(node), listed.get(name_of(node))) for node in nodes}


def _operator_state(labels: Mapping[str, str], listed: str | None) -> str:
    # In DaemonSet mode the label leads and the lists follow, but it has no word for a failure.
    label = labels.get(DAEMON_SET_LABEL)
    if label in STATES and not (listed or "").startswith("failed"):
        return str(label)
    if listed:
        return NOT_INSTALLED if label == "uninstalled" else listed
    return NOT_INSTALLED if label == "uninstalled" or (label is None and POOL_LABEL not in labels) else UNKNOWN


def by_operator(config: Json | None, nodes: Sequence[Json]) -> bool:
    return bool(
        config and kataconfig.has_operator(config, nodes) and not records.recorded_target(config).despite_operator
    )


def cluster_states(config: Json | None, nodes: Sequence[Json]) -> dict[str, str]:
    if config and by_operator(config, nodes):
        return operator_states(config, nodes)
    target = records.recorded_target(config)
    wanted = kataconfig.selected(config, nodes) if config else None
    states = {}
    for node in nodes:
        try:
            states[name_of(node)] = node_state(node, None if wanted is None else name_of(node) in wanted, target)
        except Failure:  # a record that is damaged, or from a newer release
            states[name_of(node)] = UNKNOWN
    return states


def grouped(states: Mapping[str, str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {state: [] for state in STATES}
    for name in sorted(states):
        groups[states[name]].append(name)
    return groups


def expected(config: Json, nodes: Sequence[Json]) -> set[str]:
    """The nodes that have Kata in the end. Where all workers are masters, the operator ignores the selector."""
    workers = [node for node in nodes if is_worker(node)]
    if by_operator(config, nodes) and all(map(is_control_plane, workers)):
        return set(map(name_of, workers))
    return kataconfig.selected(config, nodes)


def settled(config: Json, nodes: Sequence[Json]) -> bool:
    """The status has no observedGeneration, so only the nodes in it show whether it is about the present spec."""
    groups = grouped(cluster_states(config, nodes))
    return (
        set(groups["installed"]) == expected(config, nodes)
        and not any(groups[state] for state in LISTS if state != "installed")
        and condition_of(config, "InProgress").get("status", "False") == "False"
        and not (config.get("status") or {}).get("waitingForMcoToStart")
    )


def status(config: Json, nodes: Sequence[Json], classes: list[str], now: str, blocked: str = "") -> Json:
    """The whole status as a merge patch. Of the old one, only the time of an unchanged condition is kept."""
    groups = grouped(cluster_states(config, nodes))
    counts = {"nodeCount": len(kataconfig.selected(config, nodes)), "readyNodeCount": len(groups["installed"])}
    progress, reason, message = ("False", "BlockedByExistingKataPods", blocked) if blocked else _progress(groups, nodes)
    condition = {"type": "InProgress", "status": progress, "reason": reason, "message": message}
    return {
        "kataNodes": {**{field: groups[state] or None for state, field in LISTS.items()}, **counts},
        "runtimeClasses": classes or None,
        "conditions": with_condition(config, condition, now),
    }


def _progress(groups: dict[str, list[str]], nodes: Sequence[Json]) -> tuple[str, str, str]:
    by_name = {name_of(node): node for node in nodes}
    if failed := groups["failed_to_install"] + groups["failed_to_uninstall"]:
        first = by_name[failed[0]]
        record = journal.readable(first)
        noted = "" if damage_of(records.plain, first) else records.plain(first).reason
        cause = noted or (record.message if record else "")
        return "True", "Failed", f"Failed on {listing(failed)}. {failed[0]}: {cause}"
    coming = groups["installing"] + groups["waiting_to_install"]
    going = groups["uninstalling"] + groups["waiting_to_uninstall"]
    if not (coming or going):
        return "False", "", ""
    awaits_upgrade = any(records.installed_if_readable(by_name[name]) for name in groups["waiting_to_install"])
    entries = (_entry(journal.readable(by_name[name])) for name in groups["installing"])
    if awaits_upgrade or any(entry and entry.before != ABSENT for entry in entries) or (coming and going):
        reason = "Updating"
    elif coming:
        reason = "Installing"
    else:
        reason = "Uninstalling"
    return "True", reason, f"Nodes still to do: {len(coming) + len(going)}"
