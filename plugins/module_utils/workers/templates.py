"""A pool's labels, taints and kubelet settings. A template is named by its content, and never edited."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from .. import stored
from ..api.annotations import decode_as
from ..api.client import Client
from ..api.errors import Conflict
from ..api.resources import CONFIG_MAPS, annotations_of, labels_of, name_of
from ..errors import Failure
from ..schema import Json
from . import storage

FORMAT = 1
ANNOTATION = "nodesmith.kube/worker-template"
PREFIX, KEY = "template-", "template.json"


@dataclass(frozen=True, order=True)
class Taint:
    key: str
    effect: str
    value: str = ""

    @property
    def slot(self) -> str:
        """A Node has one taint for each of these."""
        return f"{self.key}:{self.effect}"

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else self.slot


# A kubelet may not give itself every label, so it registers with this taint, which goes when the template arrives.
JOINING_TAINT = Taint("nodesmith.kube/joining", "NoSchedule")


@dataclass(frozen=True)
class Template:
    pool: str
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    kubelet: Json = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.pool}-{hashlib.sha256(self.encode().encode()).hexdigest()[:10]}"

    def encode(self) -> str:
        """Not stored.encode: the name must not depend on the order in which the keys were typed."""
        return json.dumps({"format": FORMAT, **asdict(self)}, sort_keys=True, separators=(",", ":"))


@dataclass(frozen=True)
class Applied:
    """What a template has put on a Node. It is written together with those labels and taints."""

    template: str = ""
    labels: Collection[str] = ()
    taints: Collection[str] = ()


def applied_to(node: Json) -> Applied:
    return decode_as(Applied, node, ANNOTATION, FORMAT)


def taints_of(node: Json) -> list[Taint]:
    return [Taint(one["key"], one["effect"], one.get("value", "")) for one in node["spec"].get("taints") or ()]


def node_patch(template: Template, node: Json) -> Json | None:
    """What gives the Node this template. Labels and taints from elsewhere stay."""
    before, wanted = applied_to(node), {**template.labels, storage.POOL_LABEL: template.pool}
    labels = {key: wanted.get(key) for key in {*before.labels, *wanted} if labels_of(node).get(key) != wanted.get(key)}
    present = taints_of(node)
    managed = {JOINING_TAINT.slot, *before.taints, *(taint.slot for taint in template.taints)}
    taints = [
        original
        for original, taint in zip(node["spec"].get("taints") or (), present)
        if taint in template.taints or taint.slot not in managed
    ]
    taints += [asdict(taint) for taint in template.taints if taint not in present]
    record = Applied(template.name, sorted(template.labels), [taint.slot for taint in template.taints])
    annotation = stored.encode(asdict(record), FORMAT)
    if not labels and taints == node["spec"].get("taints", []) and annotations_of(node).get(ANNOTATION) == annotation:
        return None
    return {"metadata": {"labels": labels, "annotations": {ANNOTATION: annotation}}, "spec": {"taints": taints}}


def differences(template: Template, node: Json, kubelet: Json | None) -> list[str]:
    """For people. `kubelet` is what the host runs with, if that is known."""
    patch = node_patch(template, node) or {"metadata": {"labels": {}}, "spec": node["spec"]}
    lines = [
        f"- label {key}" if value is None else f"+ label {key}={value}"
        for key, value in sorted(patch["metadata"]["labels"].items())
    ]
    before, after = taints_of(node), taints_of(patch)
    lines += [f"- taint {taint}" for taint in before if taint not in after]
    lines += [f"+ taint {taint}" for taint in after if taint not in before]
    old = kubelet or {}
    lines += [f"- kubelet {key}" for key in sorted(old) if key not in template.kubelet]
    return lines + [
        f"+ kubelet {key}: {json.dumps(value)}" for key, value in template.kubelet.items() if old.get(key) != value
    ]


def evicts(template: Template, node: Json) -> bool:
    """A NoExecute taint removes pods with no regard for their budgets."""
    return any(taint.effect == "NoExecute" for taint in set(template.taints) - set(taints_of(node)))


def store(client: Client, template: Template) -> None:
    body = {"metadata": {"name": PREFIX + template.name}, "immutable": True, "data": {KEY: template.encode()}}
    with suppress(Conflict):
        storage.create(client, "template", template.pool, body)


def read(client: Client, name: str) -> Template:
    found = client.find(CONFIG_MAPS, PREFIX + name, storage.NAMESPACE) if name else None
    if not found:
        raise Failure(
            f"The node's earlier template {name or '(none)'} is not stored, so it cannot go back. "
            "Put the settings that you want into worker_pools, and run nodesmith.kube.workers."
        )
    return decode(name, found.get("data", {}).get(KEY, ""))


def decode(name: str, content: str) -> Template:
    subject = f"The ConfigMap {storage.NAMESPACE}/{PREFIX}{name}"
    record = stored.parse(content, FORMAT, subject, "Delete it.")
    with suppress(KeyError, TypeError):
        template = Template(**{**record, "taints": tuple(Taint(**taint) for taint in record["taints"])})
        if template.name == name:
            return template
    raise Failure(f"{subject} does not have the content of its name. Delete it.")


def stored_names(client: Client) -> dict[str, str]:
    """Each template's pool."""
    found = storage.read_all(client, "template")
    return {name_of(one).removeprefix(PREFIX): labels_of(one).get(storage.POOL_LABEL, "") for one in found}


def delete(client: Client, names: Iterable[str]) -> None:
    for name in names:
        client.delete(CONFIG_MAPS, PREFIX + name, storage.NAMESPACE)
