"""What the cluster remembers: the target on the KataConfig, and on each Node what it has."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, dataclass, field

from .. import stored
from ..api.annotations import damaged, decode, decode_as
from ..api.resources import annotations_of, labels_of
from ..errors import Failure, listing
from ..schema import Json
from .releases import Shim, name_in
from .settings import Settings

FORMAT = 1
TARGET = "nodesmith.kube/kata-target"
INSTALLED = "nodesmith.kube/kata"
PLAIN = "nodesmith.kube/kata-plain"
RUNTIME_LABEL = "katacontainers.io/kata-runtime"
SHIM_LABEL = "nodesmith.kube/kata-"
KATA_DEPLOY_LABEL = "kata-deploy.katacontainers.io/"
ABSENT = "absent"  # in the place of a version


@dataclass(frozen=True)
class Target:
    version: str = ""
    shims: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)
    despite_operator: bool = False  # kata_operator was false, which the inventory must know too

    @property
    def installed(self) -> Json:
        return {"version": self.version, "shims": self.shims}

    def encode(self) -> str:
        return stored.encode(asdict(self), FORMAT)


@dataclass(frozen=True)
class Plain:
    """What a user's own play did on a node, which has no journal for it."""

    installed: bool = False
    failed: str = ""  # install or uninstall
    reason: str = ""


def plain(node: Json) -> Plain:
    return decode_as(Plain, node, PLAIN, FORMAT)


def plain_patch(node: Json, noted: Plain) -> Json:
    """Empty if the Node says so already."""
    text = stored.encode(asdict(noted), FORMAT) if noted != Plain() else None
    return {"metadata": {"annotations": {PLAIN: text}}} if annotations_of(node).get(PLAIN) != text else {}


def recorded_target(config: Json | None) -> Target:
    return decode_as(Target, config, TARGET, FORMAT) if config else Target()


def choose_target(settings: Settings, recorded: Target) -> Target:
    """Variables win; what they leave open stays as the last run had it."""
    version = settings.version or recorded.version
    if not version:
        raise Failure("kata_version is not set, and the cluster has no record of one. Set it, such as to 3.21.0.")
    shims = [name_in(version, name) for name in settings.shims or recorded.shims or ["qemu"]]
    shims = list(dict.fromkeys(shims))
    if unused := sorted(name for name in settings.overrides if name_in(version, name) not in shims):
        raise Failure(
            f"kata_overrides names {listing(unused)}, but the shims are {listing(shims)}. Correct one of them."
        )
    known = {**recorded.checksums, **settings.checksums}
    checksums = {name: digits for name, digits in sorted(known.items()) if f"-{version}-" in name}
    return Target(version, shims, checksums, settings.operator is False)


def installed(node: Json) -> Json:
    """The node's version and shims, or an empty mapping."""
    record = decode(node, INSTALLED, FORMAT) or {}
    if record and not (isinstance(record.get("version"), str) and isinstance(record.get("shims"), list)):
        raise damaged(node, INSTALLED)
    return record


def installed_if_readable(node: Json) -> Json:
    """For whoever reads all nodes. A node's own inspection names a record that cannot be read."""
    with suppress(Failure):
        return installed(node)
    return {}


def other_installer(node: Json) -> str:
    """The label that shows one, if any."""
    labels = labels_of(node)
    found = [key for key in labels if key.startswith(KATA_DEPLOY_LABEL)]
    if labels.get(RUNTIME_LABEL) == "true":
        found.append(RUNTIME_LABEL)
    return found[0] if found and INSTALLED not in annotations_of(node) else ""


def node_selector(shim: Shim) -> dict[str, str]:
    """A label per shim keeps a new class off the nodes that a rollout has not reached."""
    return {RUNTIME_LABEL: "true", SHIM_LABEL + shim.name: "true"}


def node_patch(node: Json, has: Json) -> Json:
    """What makes the Node say that its host `has` this; empty if it does."""
    if not has and INSTALLED not in annotations_of(node):
        return {}  # any label is someone else's
    # kata-deploy's labels leave with an adoption.
    labels: Json = {
        key: None for key in labels_of(node) if key.startswith((RUNTIME_LABEL, SHIM_LABEL, KATA_DEPLOY_LABEL))
    }
    for name in has.get("shims", []):
        labels.update(node_selector(Shim(name)))
    if installed(node) == has and all(labels_of(node).get(key) == value for key, value in labels.items()):
        return {}
    return {"metadata": {"labels": labels, "annotations": {INSTALLED: stored.encode(has, FORMAT) if has else None}}}
