"""The controller's half of upgrade_host. It reads the cluster, and brings the hosts the programs that are files."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...module_utils.api.client import Client
from ...module_utils.cluster import journal, lock, nodes, servers
from ...module_utils.cluster.ledger import UPGRADE
from ...module_utils.errors import Failure, listing
from ...module_utils.host.downloads import fetch
from ...module_utils.host.kubeadm import Release
from ...module_utils.schema import Json, read_fields
from ...module_utils.upgrading import orders
from ...module_utils.upgrading.orders import UPGRADED, Orders
from ...module_utils.upgrading.settings import Settings
from ...module_utils.upgrading.survey import Survey
from ...plugin_utils.api_action import guarded_client
from ...plugin_utils.controller import show
from ...plugin_utils.recorded_action import RecordedAction
from ...plugin_utils.rollout.output.advice import LIMITS_OF_ONE_RUN
from ...plugin_utils.rollout.runner import recording, remote
from ...plugin_utils.rollout.steps.engine import Summary

ORDERS = "upgrade orders"
REVERT = "nodesmith.kube.revert"


class ActionModule(RecordedAction):
    module = "__private.upgrade_host"
    subject = "upgrading.host:Upgrading"
    playbook_name = "upgrade"

    def load(self) -> Json:
        run = self._run
        upgraded = self.folder.get(UPGRADED)
        if REVERT in run.settings.components and not (run.settings.recover or upgraded):
            return {"skip": "the change has not upgraded Kubernetes"}
        try:
            given = orders.of_revert(upgraded) if upgraded else self._read_orders()
        except Failure as failure:
            return {"refusal": str(failure)}
        self.folder.put(ORDERS, given)
        if not given.for_all:
            per_node = {name: order.hash for name, order in given.by_node.items()}
            return {"per_node": per_node, "only_these": bool(upgraded), "any_readiness": True}
        uniform = {"upgrade_version": "", "upgrade_finalize": False}
        return {"hash": given.for_all.hash, "warnings": list(given.notes), "uniform": uniform}

    def inspect(self) -> Json:
        order = self._orders.of(self._node)
        if not order:
            return {"needed": False, "hash": "none"}
        survey = self._survey()
        change: Json = {"hash": order.hash, "before": str(survey.before), "after": str(survey.goal)}
        if order.reverts:
            change["takes_back"] = [f"{UPGRADE}#{survey.before}"]
        if self._run.goes_back:
            return {**change, "needed": survey.is_needed}
        found = survey.examine(self._send, self._once)
        change.update(
            needed=survey.is_needed,
            drain=survey.changes_kubelet,
            detail="\n".join(found.detail),
            warnings=found.warnings,
            refusal=" ".join(found.refusals),
        )
        if survey.is_needed and not survey.before.server and not self._run.settings.recover:
            change["hold"] = self._orders.hold
        if not survey.is_needed and self._is_first_of_finished_servers(survey) and survey.is_cluster_behind:
            change.update(needed=True, summary="the add-ons and kubeadm's config")
        return change

    def stage(self) -> Json:
        survey = self._survey()
        # The first step of a minor version leaves the add-ons alone.
        images = self.folder.get("upgrade images") if survey.changes_kubelet else None
        work = survey.staging(self._send, images or (), has_begun=self._orders.has_begun)
        if work:
            recording.tell(self.folder, self.host, self.on_host("stage", **work))
        return {}

    def apply(self) -> Json:
        work = self._survey().activation(self._run.settings.ready_timeout)
        return self.on_host("activate", change=self.args["change"], **work)

    def commit(self) -> Json:
        change = self.args["change"]
        self.on_host("commit", change=change)
        has_moved = Release.parse(change["before"]) != Release.parse(change["after"])
        return self._upgrade_cluster(change["after"], even_if_noted=has_moved)

    def rollback(self) -> Json:
        change = self.args["change"]
        undone = self.on_host("undo", change=change)
        recording.tell(self.folder, self.host, undone)
        if remote.mailbox(self.folder).work_of(self.host).get("had_finished"):
            self._upgrade_cluster(change["before"], even_if_noted=False)
        return {"changed": undone["changed"]}

    def publish(self) -> Json:
        """Say how to go on from the first step of a minor version."""
        order, run = self._orders.for_all, self._run
        if not (order and order.release and order.release.emulates):
            return {}
        now = servers.read_all(self._client)
        if set(now.values()) != {order.release}:
            return {}
        records = (journal.readable(node) for node in nodes.read_nodes(self._client, list(now)))
        changes = sorted({record.change for record in records if record and record.entry(UPGRADE)})
        settings = run.settings.effective()
        cleared: Json = {name: "" for name in LIMITS_OF_ONE_RUN if settings[name]}
        lines = [
            f"The control plane has {order.release}. See how the cluster does with that.",
            f"  To go on, with no way back: {run.command.told(upgrade_finalize=True, **cleared)}",
        ]
        if len(run.settings.components) > 1:
            cleared["rollout_components"] = [REVERT, f"nodesmith.kube.{UPGRADE}"]
        # A revert needs none of the upgrade's variables.
        hidden = tuple(name for name in run.command.hidden if not name.startswith("upgrade_"))
        back = replace(run.command, hidden=hidden).told(
            REVERT, revert_change=changes[-1] if changes else "ID", **cleared
        )
        show("\n".join([*lines, f"  To go back: {back}"]))
        return {}

    @cached_property
    def _run(self) -> Summary:
        return remote.engine(self.folder).summary()

    @cached_property
    def _client(self) -> Client:
        return guarded_client({}, self._run.cluster)

    @cached_property
    def _settings(self) -> Settings:
        given = {one.name: self.resolve(f"upgrade_{one.name}") for one in fields(Settings)}
        return read_fields(Settings, given, "upgrade_")

    @cached_property
    def _orders(self) -> Orders:
        return self.folder.get(ORDERS) or Orders()

    @property
    def _node(self) -> str:
        return self.resolve("rollout_node")

    def _read_orders(self) -> Orders:
        run, client = self._run, self._client
        found = nodes.read_nodes(client)
        if run.settings.recover:
            open_changes = lock.open_changes(lock.read(client))
            return orders.of_recovery(found, open_changes, takes_all_back=run.settings.recover == "rollback_all")
        orders.refuse_other_tools(found)
        in_run = run.nodes if run.settings.control_plane else ()
        return orders.of_upgrade(self._settings, found, servers.read_all(client), in_run, run.settings.on_failure)

    def _survey(self) -> Survey:
        order = self._orders.of(self._node)
        if not order:
            raise Failure(f"This run has no upgrade for {self._node}.")
        return Survey(self.on_host, self._node, order, self._settings)

    def _once(self, key: str, find: Callable[[], Any]) -> Any:
        kind = f"upgrade {key}"
        with self.folder.turn(kind):
            if not self.folder.has(kind):
                self.folder.put(kind, find())
        return self.folder.get(kind)

    def _send(self, name: str, version: str, architecture: str) -> None:
        settings = self._settings
        checksum = settings.checksum_of(name, architecture)
        if not checksum:
            raise Failure(
                f"{name} is no package on this host, so its new version comes as a file, and upgrade_checksums has no "
                f"entry {name} or {name}-{architecture}. Give the SHA-256 of kubeadm and of kubelet. "
                f"Each lies beside its file, such as {name}.sha256."
            )
        local = fetch(
            settings.location_of(name, version, architecture), checksum, Path(settings.cache_dir).expanduser()
        )
        self.on_host("receive", name=name, version=version, path=self.copy_out(local, name))

    def _is_first_of_finished_servers(self, survey: Survey) -> bool:
        if not survey.before.server:
            return False
        now = servers.read_all(self._client)
        return len(set(now.values())) == 1 and self._node == min(now)

    def _upgrade_cluster(self, state: str, *, even_if_noted: bool) -> Json:
        """The last node of the control plane does this, before any worker begins.

        If someone has begun the upgrade by hand, kubeadm has noted the version in its config, but left the add-ons.
        """
        now = servers.read(self._client)
        if self._node not in now and self._node not in servers.unseen(self._client, now):
            return {}
        release, seconds = Release.parse(state), self._run.settings.ready_timeout
        if release.emulates:
            return {}
        now = servers.read_all(self._client)
        if any(other != release for name, other in now.items() if name != self._node):
            return {}
        # kubeadm itself goes by the pods, and would leave the add-ons out.
        if not self._client.wait_for(lambda: set(servers.read_all(self._client).values()) == {release}, seconds):
            raise Failure(f"The pods of the API servers do not all show {release}: {listing(now)}. Run again.")
        survey = Survey(self.on_host, self._node, orders.Order(release), self._settings)
        if not (even_if_noted or survey.is_cluster_behind):
            return {}
        return self.on_host("upgrade_cluster", version=str(release.version), names=survey.add_ons, seconds=seconds)
