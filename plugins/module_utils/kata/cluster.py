"""The role's steps that talk to the API server: the work of an operator, where there is none."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

from ..api import selectors
from ..api.client import Client
from ..api.module import Task
from ..api.objects import merge_patch, remove_finalizers
from ..api.resources import NODES, RUNTIME_CLASSES, annotations_of, finalizers_of, is_deleted, name_of
from ..cluster.nodes import read_nodes
from ..errors import Failure
from ..schema import Json
from ..stored import digest
from . import classes, kataconfig, records, states
from .kataconfig import FINALIZER, KATA_CONFIGS, spec_of
from .plan import refuse_downgrade
from .probe import probe
from .records import Target
from .releases import Shim
from .settings import Settings

CRIO_LEVELS = ("fatal", "panic", "error", "warn", "info", "debug", "trace")


def load(task: Task, settings: Settings, plain: bool) -> Json:
    """Read the wanted state. In a `plain` play the hosts are chosen by the play, not by the KataConfig."""
    client = task.client
    config = kataconfig.read_config(client)
    if not config and not plain and settings.state == "present":
        return {"skip": "there is no KataConfig"}
    nodes = read_nodes(client)
    if config and (kataconfig.has_operator(config, nodes) if settings.operator is None else settings.operator):
        owner = f"OpenShift's operator owns KataConfig {name_of(config)} and the hosts"
        if plain:
            raise Failure(f"{owner}. Change it with nodesmith.kube.kata_config instead of this role.")
        return {"skip": f"{owner}; change it, and wait for it, with nodesmith.kube.kata_config"}
    existing = classes.read_classes(client)
    wanted: Json = {"plain": plain, "config": None, "target": None}
    if config and not plain:
        wanted["config"] = _checked(config, nodes, settings)
    elif config:
        deciding = {"metadata": _identity(config), "spec": spec_of(config)}
        wanted["rival"] = {"config": deciding, "installs": records.recorded_target(config).installed}
    leaving = set(classes.ours(existing))
    if (plain and (settings.state == "present" or settings.version)) or (
        wanted["config"] and not is_deleted(wanted["config"])
    ):
        target = records.choose_target(settings, records.recorded_target(config))
        if config and not plain:
            chosen = kataconfig.selected(config, nodes)
            versions = {
                name_of(n): records.installed_if_readable(n).get("version", "") for n in nodes if name_of(n) in chosen
            }
            refuse_downgrade(settings, target, versions)
        classes.refuse_foreign(existing, target.shims, settings)
        wanted["target"] = asdict(target)
        leaving -= {Shim(name).handler for name in target.shims}
    if not plain:
        blocked = classes.blocking_pods(client, leaving)
        if blocked:
            if config and not task.check_mode:
                write_status(client, config, nodes, classes.ours(existing), blocked)
            raise Failure(blocked)
    selector = spec_of(config or {}).get("kataConfigPoolSelector") or {}
    watched = {
        "sources": [asdict(KATA_CONFIGS)],
        "node_labels": [*selectors.keys_of(selector), kataconfig.ELIGIBLE_LABEL],
    }
    return {**wanted, **watched, "hash": digest([wanted, settings.overrides, settings.tolerations])}


def _checked(config: Json, nodes: Sequence[Json], settings: Settings) -> Json:
    """The part of the KataConfig that decides, once it is known to make sense."""
    name, spec = name_of(config), spec_of(config)
    if not is_deleted(config):
        if settings.state == "absent":
            raise Failure(
                f"kata_state is absent, but KataConfig {name} asks for Kata. Delete it, or narrow its selector."
            )
        if spec.get("enablePeerPods"):
            raise Failure(
                f"KataConfig {name} sets enablePeerPods, which only OpenShift's operator can do. Set it to false."
            )
        if spec.get("logLevel", "info") not in CRIO_LEVELS:
            raise Failure(
                f"KataConfig {name} has the logLevel {spec['logLevel']!r}. Use one of {', '.join(CRIO_LEVELS)}."
            )
        if not kataconfig.selected(config, nodes):
            raise Failure(kataconfig.matches_nothing(config))
    return {"metadata": _identity(config), "spec": spec}


def _identity(config: Json) -> Json:
    return {key: value for key, value in config["metadata"].items() if key in ("name", "deletionTimestamp")}


def inspect(task: Task, settings: Settings, wanted: Json, name: str) -> Json:
    """Find out whether this node wants Kata, and whether its Node object says so already."""
    node = read_nodes(task.client, [name])[0]
    if wanted["plain"]:
        selected = settings.state == "present"
    else:
        selected = bool(wanted["config"] and kataconfig.selected(wanted["config"], [node]))
    has = {}
    if selected:
        target = Target(**(wanted["target"] or {}))
        if (settings.version or target.version, settings.shims or target.shims) != (target.version, target.shims):
            raise Failure(f"kata_version or kata_shims of {name} differs from another host's. Give all hosts the same.")
        label = records.other_installer(node)
        if label and not settings.adopt:
            raise Failure(
                f"Node {name} has the label {label}, so another installer such as kata-deploy manages Kata there. "
                "Remove that installation, or stop it and set kata_adopt=true."
            )
        has = target.installed
    if wanted.get("rival"):
        _warn_of_kataconfig(task, wanted["rival"], node, has)
    plain = records.plain(node)
    return {
        "selected": selected,
        "recorded": not (records.node_patch(node, has) or plain.failed),
        "overrules_a_play": plain.installed and not wanted["plain"],
    }


def _warn_of_kataconfig(task: Task, rival: Json, node: Json, has: Json) -> None:
    wants = bool(kataconfig.selected(rival["config"], [node]))
    if wants != bool(has) or (wants and rival["installs"]["version"] and rival["installs"] != has):
        task.warn(
            f"KataConfig {name_of(rival['config'])} asks for something else on {name_of(node)}, so the next run of "
            "nodesmith.kube.kata undoes this play. Make its selector and that run's variables agree with the play."
        )


def verify(task: Task, settings: Settings, name: str, has: Json, plain: bool) -> Json:
    """Label the node only after a pod of each shim has started."""
    if settings.probe_image and not task.check_mode:
        for shim in has.get("shims", []):
            probe(task, name, Shim(shim), settings)
    node = task.client.get(NODES, name)
    noted = records.plain_patch(node, records.Plain(installed=plain and bool(has)))
    return {"changed": _patch(task, name, noted) | _patch(task, name, records.node_patch(node, has))}


def record(task: Task, name: str, has: Json) -> Json:
    """Label the node with what its host has."""
    return {"changed": _patch(task, name, records.node_patch(task.client.get(NODES, name), has))}


def note_failure(task: Task, settings: Settings, name: str, failed_task: str) -> Json:
    client, node = task.client, task.client.get(NODES, name)
    failed = "install" if settings.state == "present" else "uninstall"
    reason = f'A play failed at "{failed_task}"; its output has the cause.'
    noted = records.Plain(records.plain(node).installed, failed, reason)
    _patch(task, name, records.plain_patch(node, noted))
    if config := kataconfig.read_config(client):
        write_status(client, config, read_nodes(client), classes.ours(classes.read_classes(client)))
    return {"changed": True}


def _patch(task: Task, name: str, patch: Json) -> bool:
    if patch and not task.check_mode:
        task.client.patch(NODES, name, patch)
    return bool(patch)


def publish(task: Task, settings: Settings, wanted: Json) -> Json:
    client = task.client
    config, nodes = kataconfig.read_config(client), read_nodes(client)
    target = Target(**(wanted["target"] or {}))
    changed = False
    if config and wanted["config"] and wanted["target"] and not is_deleted(config):
        changed = _claim(config, target) is not None
        config = client.update(KATA_CONFIGS, name_of(config), lambda current: _claim(current, target))

    present = {shim for node in nodes for shim in records.installed_if_readable(node).get("shims", [])}
    existing = classes.read_classes(client)
    names = set(classes.ours(existing))
    for shim in map(Shim, target.shims):
        if shim.name in present or shim.handler in names:
            changed |= classes.ensure_class(task, shim, settings, existing)
            names.add(shim.handler)
    needed = present if wanted["plain"] else present | set(target.shims)
    for name in names - {Shim(shim).handler for shim in needed}:
        changed |= client.delete(RUNTIME_CLASSES, name)
        names.remove(name)

    if config:
        changed |= write_status(client, config, nodes, sorted(names))
        groups = states.grouped(states.cluster_states(config, nodes))
        gone = not present and not any(groups[state] for state in kataconfig.LISTS)
        if is_deleted(config) and gone and FINALIZER in finalizers_of(config):
            remove_finalizers(client, KATA_CONFIGS, name_of(config), "", [FINALIZER])
            changed = True
    return {"changed": changed}


def _claim(config: Json, target: Target) -> Json | None:
    """The finalizer keeps a deleted KataConfig until a run has uninstalled Kata."""
    finalizers = finalizers_of(config)
    if FINALIZER in finalizers and annotations_of(config).get(records.TARGET) == target.encode():
        return None
    finalizers = list(dict.fromkeys([*finalizers, FINALIZER]))
    return {"metadata": {"finalizers": finalizers, "annotations": {records.TARGET: target.encode()}}}


def write_status(client: Client, config: Json, nodes: Sequence[Json], names: list[str], blocked: str = "") -> bool:
    status = states.status(config, nodes, names, client.timestamp(), blocked)
    if merge_patch(config.get("status"), status) == config.get("status"):
        return False
    client.patch(KATA_CONFIGS, name_of(config), {"status": status}, subresource="status")
    return True
