"""Other tools that take nodes away or work on them. Their marks and locks are read, and never written."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from ..api.client import Client
from ..api.resources import DAEMON_SETS, PODS, annotations_of, is_deleted, labels_of
from ..errors import Failure
from ..schema import Json

REMOVING_TAINTS = {
    "ToBeDeletedByClusterAutoscaler": "cluster-autoscaler",
    "karpenter.sh/disrupted": "Karpenter",
    "karpenter.sh/disruption": "Karpenter",  # before 1.0
    "node.cloudprovider.kubernetes.io/shutdown": "its cloud",
    "cloud.google.com/impending-node-termination": "its cloud",
    "aws-node-termination-handler/spot-itn": "its cloud",
    "aws-node-termination-handler/asg-lifecycle-termination": "its cloud",
}
MACHINE_CONFIG = "machineconfiguration.openshift.io"
KURED_PODS = ("name=kured", "app.kubernetes.io/name=kured")  # by its manifest, and by its chart
KURED_LOCK = "weave.works/kured-node-lock"
UPGRADE_JOB = "upgrade.cattle.io/node"

LockPlace = tuple[str, str, str]  # namespace, DaemonSet and annotation


class NoLock(Failure):
    pass


def leaving(node: Json) -> str:
    """Return how the node is being taken out of the cluster, or an empty string."""
    taints = (taint["key"] for taint in node.get("spec", {}).get("taints") or ())
    by = next(filter(None, map(REMOVING_TAINTS.get, taints)), "")
    if by:
        return f"being removed by {by}"
    if is_deleted(node):
        return "being deleted"
    return ""


def worked_on(node: Json) -> str:
    """Return what another upgrader is doing to the node, as far as its annotations show, or an empty string."""
    notes = annotations_of(node)
    if "weave.works/kured-reboot-in-progress" in notes:
        return "being rebooted by kured"
    current, desired, state = (
        notes.get(f"{MACHINE_CONFIG}/{key}") for key in ("currentConfig", "desiredConfig", "state")
    )
    if current != desired or state not in (None, "Done"):
        return "being updated by the Machine Config Operator"
    return ""


def upgrade_jobs(client: Client) -> dict[str, str]:
    """The pods of system-upgrade-controller say as much as its Plans, and need no further right."""
    pods = client.list(PODS, label_selector=UPGRADE_JOB, cached=True)
    active = (pod for pod in pods if pod.get("status", {}).get("phase") not in ("Succeeded", "Failed"))
    names = (pod["spec"].get("nodeName") or labels_of(pod)[UPGRADE_JOB] for pod in active)
    return dict.fromkeys(names, "being upgraded by system-upgrade-controller")


def find_kured(client: Client) -> set[LockPlace]:
    """By its pods, since its DaemonSet may have any name."""
    lists = (client.list(PODS, label_selector=selector, keep=_lock_place, cached=True) for selector in KURED_PODS)
    return {place for found in lists for place in found}


def kured_locks(client: Client, places: Collection[LockPlace]) -> dict[str, str]:
    held: list[str] = []
    for namespace, name, annotation in places:
        daemon_set = client.find(DAEMON_SETS, name, namespace)
        try:
            held += _holders(annotations_of(daemon_set).get(annotation, "{}"), client.now()) if daemon_set else ()
        except (ValueError, TypeError, KeyError, AttributeError):
            raise NoLock(f"The annotation {annotation} of the DaemonSet {namespace}/{name} is no lock.") from None
    return dict.fromkeys(held, "being rebooted by kured")


def _lock_place(pod: Json) -> LockPlace | None:
    owners = [one["name"] for one in pod["metadata"].get("ownerReferences") or () if one["kind"] == "DaemonSet"]
    words = [word for one in pod["spec"]["containers"] for word in (*one.get("command", ()), *one.get("args", ()))]
    flags = dict(re.findall(r"--(ds-namespace|ds-name|lock-annotation)[= ](\S+)", " ".join(words)))
    if not owners:
        return None
    namespace = flags.get("ds-namespace", pod["metadata"]["namespace"])
    return namespace, flags.get("ds-name", owners[0]), flags.get("lock-annotation", KURED_LOCK)


def _holders(text: str, now: datetime) -> Iterator[str]:
    record = json.loads(text)
    for lock in [record] if "nodeID" in record else record.get("locks") or ():
        lifetime = timedelta(microseconds=lock.get("TTL", 0) / 1000)
        if not lifetime or datetime.fromisoformat(lock["created"]) + lifetime > now:
            yield lock["nodeID"]
