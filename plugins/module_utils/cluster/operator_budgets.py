"""The disruption budgets of Longhorn, Rook and CloudNativePG, which give way once a drain has begun. No I/O.

- Longhorn has a budget for the instance manager of each node. It deletes that after the node's cordon, unless the node
  has a volume's last healthy replica.
- Rook has one budget for all OSDs, which lets one go. It then frees the other OSDs of that failure domain, and holds
  those of all other domains.
- CloudNativePG has a budget that never lets the primary go. After the cordon it makes another instance the primary,
  and the former one is a replica like the others.
"""

from __future__ import annotations

from collections.abc import Mapping

PRIMARY, REPLICA = "primary", "replica"
ROOK_OSD = "rook-ceph-osd"  # the label `app` of an OSD's pod, and how the name of its budget begins


def is_instance_manager(labels: Mapping[str, str]) -> bool:
    return labels.get("longhorn.io/component") == "instance-manager"


def frees_whole_node(budget_name: str) -> bool:
    """Whether the other pods of a node may follow the first that this budget lets go."""
    return budget_name.startswith(ROOK_OSD)


def postgres_cluster(labels: Mapping[str, str]) -> str:
    return labels.get("cnpg.io/cluster", "")


def postgres_role(labels: Mapping[str, str]) -> str:
    """Older releases of the operator set only the label `role`."""
    if not postgres_cluster(labels):
        return ""
    return labels.get("cnpg.io/instanceRole") or labels.get("role", "")


def remedy(labels: Mapping[str, str]) -> str:
    """Return what to do about a pod with these labels that its budget still holds at the end of a drain."""
    if is_instance_manager(labels):
        return "Longhorn keeps it while a volume is attached here, or has its last healthy replica here"
    if labels.get("app") == ROOK_OSD:
        return "Rook keeps it until Ceph is healthy and the OSDs of other failure domains are back"
    if postgres_role(labels) == PRIMARY:
        return "CloudNativePG keeps it until an instance on another node can become the primary"
    return "add replicas or relax the budget"
