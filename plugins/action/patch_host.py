"""The controller's half of patch_host. The hosts of one run share the versions that it fixes."""

from __future__ import annotations

from dataclasses import fields

from ..module_utils.cluster.fleet import read_fleet
from ..module_utils.errors import Failure, listing
from ..module_utils.host.packages.base import Versions
from ..module_utils.patching import cluster, plan
from ..module_utils.patching.cluster import Fixed
from ..module_utils.patching.settings import Settings
from ..module_utils.schema import Json, boolean, read_fields
from ..plugin_utils.api_action import guarded_client
from ..plugin_utils.host_action import HostAction
from ..plugin_utils.internals import playbook_folder
from ..plugin_utils.rollout.runner.folder import RunFolder

ROUND = "patch"  # the settings, the versions, and the systems for which no more are fixed


class ActionModule(HostAction):
    module = "patch_host"
    looking = ("load", "inspect", "load_reboot", "inspect_reboot")

    def prepare(self) -> None:
        self._folder = RunFolder.of_playbook(playbook_folder())
        if not self._folder.is_open:
            raise Failure("This role is a part of a rollout. Run the collection's playbook of the same name instead.")

    def load(self) -> Json:
        run = self._folder.load()
        given = {one.name: self.resolve(f"patch_{one.name}") for one in fields(Settings)}
        settings, client = read_fields(Settings, given, "patch_"), guarded_client({}, run.cluster)
        fixed = cluster.read(client)
        if run.settings.recover and fixed.request:
            settings = Settings(fixed.request[0], tuple(fixed.request[1:]), settings.trial_boot)
        elif settings.refresh or not fixed.holds(settings.request, read_fleet(client).values(), client.now()):
            fixed = Fixed(settings.request, client.now().isoformat())
        self._folder.put(ROUND, (settings, fixed, set(fixed.systems)))
        return {}

    def inspect(self) -> Json:
        settings = self._folder.get(ROUND)[0]
        offered = self.on_host("offer", security=settings.updates == "security")
        fixed, installed = self._fix(offered["system"], plan.proposed(offered, settings)), offered["installed"]
        unsure = {
            it: fixed[it]
            for it in fixed.keys() & installed
            if fixed[it] not in (installed[it], offered["updates"].get(it))
        }
        offered.update(self.on_host("ahead", versions=unsure) if unsure else {"ahead": []})
        wanted = plan.wanted_of(offered, fixed, settings)
        brought = self.on_host("bring", wanted=wanted, fixed=fixed) if wanted else plan.NOTHING
        return plan.change(offered, brought, self._fix(offered["system"], brought["versions"]), settings)

    def stage(self) -> Json:
        return self.on_host("download", versions=self.args["found"]["versions"])

    def apply(self) -> Json:
        return {"changed": True, **self.on_host("activate", change=self.args["change"], **self.args["found"])}

    def verify(self) -> Json:
        return self.on_host("verify")

    def commit(self) -> Json:
        return self.on_host("commit", change=self.args["change"])

    def step_back(self) -> Json:
        return self.on_host("step_back", of=self.args["change"])

    def rollback(self) -> Json:
        return {"reboot": False, **self.on_host("undo", change=self.args["change"])}

    def publish(self) -> Json:
        run, (settings, fixed, _closed) = self._folder.load(), self._folder.get(ROUND)
        client = guarded_client({}, run.cluster)
        if self.args["moment"] == "planned" and run.batches and not run.settings.recover:
            cluster.record(client, run.lock, fixed)
        everywhere = run.complete and not (run.is_limited or run.is_narrowed or run.settings.recover)
        if self.args["moment"] == "finished" and everywhere and cluster.read(client).request == settings.request:
            cluster.record(client, run.lock, None)
        return {}

    def load_reboot(self) -> Json:
        everyone, run = boolean(self.resolve("reboot_all"), "reboot_all"), self._folder.load()
        if everyone and not run.settings.id:
            raise Failure(
                "reboot_all needs a name, so that a second run knows which nodes are done. Add -e rollout_id=NAME."
            )
        return {"all": everyone, "hash": run.settings.id or "needed"}

    def inspect_reboot(self) -> Json:
        seen, wanted = self.on_host("boot_state"), self.args["wanted"]
        return {
            "needed": wanted["all"] or bool(seen["reasons"]),
            "hash": wanted["hash"],
            "before": seen["boot"],
            "summary": "reboot" + f" for {listing(seen['reasons'], 3)}" * bool(seen["reasons"]),
            "warnings": ["It boots a new kernel with no trial; nodesmith.kube.patch would give it one."]
            * any(reason.startswith("the kernel") for reason in seen["reasons"]),
        }

    def verify_reboot(self) -> Json:
        if self.on_host("boot_state")["boot"] == self.args["change"]["before"]:
            raise Failure("The host has not rebooted.")
        return {}

    def _fix(self, system: str, versions: Versions) -> Versions:
        """Whichever host comes first with a package fixes it for all, before the canary is touched."""
        with self._folder.turn(ROUND):
            settings, fixed, closed = self._folder.get(ROUND)
            known = fixed.systems.get(system, {})
            if system not in closed and (system not in fixed.systems or versions.keys() - known.keys()):
                known = fixed.systems[system] = {**versions, **known}
                self._folder.put(ROUND, (settings, fixed, closed))
        return known
