"""A supply is something that pods get only on certain nodes, such as a device. Every rollout keeps it in service."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from ..api.client import Client


@dataclass(frozen=True)
class Supply:
    name: str  # for people, and for the journal; unique among all suppliers
    nodes: frozenset[str]  # those that are said to have it
    working: frozenset[str]  # those of them on which a pod can get it now


@dataclass(frozen=True)
class Supplier:
    # By lists only. Given node names, it may leave the others out. None: the cluster lacks the feature.
    read: Callable[[Client, Collection[str] | None], Sequence[Supply] | None]
    # For a healthy node whose supplies are slow to return. Says what it did, if anything.
    revive: Callable[[Client, str], str]
