"""A worker gets a new minor version only after every API server, whatever has become of those in this run."""

from __future__ import annotations

from ..cluster import servers
from ..cluster.checks import FAIL, WAIT, Check, Verdict, View
from ..cluster.ledger import UPGRADE
from ..errors import listing
from ..host.kubeadm import Release, Version
from .plan import skew


class Skew(Check):
    name = "skew"
    unmet = "Its kubelet would be newer than an API server"

    def admit(self, view: View, node: str) -> Verdict:
        after = view.terms[node].after.get(UPGRADE) if node in view.terms else None
        if not after or view.fleet[node].control_plane:
            return Verdict()
        why = skew(Version.of(after), view.once(_servers))
        if why:
            return Verdict(FAIL, why)
        unseen = view.once(_unseen)
        if unseen:
            return Verdict(WAIT, f"the API server on {listing(unseen)} has no Pod that shows its version")
        return Verdict()


def _servers(view: View) -> dict[str, Release]:
    return servers.read(view.client)


def _unseen(view: View) -> list[str]:
    return servers.unseen(view.client, view.once(_servers))
