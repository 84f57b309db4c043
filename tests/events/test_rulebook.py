"""The shipped rulebook under the real ansible-rulebook, on the lab. Kata's shim and yurthub are stand-ins."""

import json
import os
import shutil
import signal

import pytest

from lab import kata_standin, yurthub_standin
from plugins.module_utils.api.client import Client, in_parallel
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import NODES
from plugins.module_utils.yurt.states import POOL_LABEL, state_of
from tests.support import accounts
from tests.support.commands import Project
from tests.support.watching import eventually

RUN_SECONDS = 300


class Rulebook:
    def __init__(self, lab, folder):
        self.lab, self.folder = lab, folder
        self.client = Client(Connection(kubeconfig=str(lab.kubeconfig)))
        self.project = Project(folder, KUBECONFIG=accounts.kubeconfig_of(lab, "rollout"))
        shutil.copytree(lab.inventory, folder / "inventory")
        self.variables, self.seen = {}, 0
        self.set(
            kata_standin.variables(folder / "kata", ["4.1.0", "4.2.0"]),
            yurthub_standin.variables(folder / "yurthub", ["v1.7.0"]),
            {"kata_version": "4.1.0", "kata_probe_image": "", "yurthub_version": "v1.7.0"},
            {"rollout_soak_seconds": 0, "rollout_report_dir": str(folder / "reports")},
        )

    def set(self, *mappings, **variables):
        for given in (*mappings, variables):
            self.variables.update(given)
        self.project.write("inventory/group_vars/k8s_nodes.yml", json.dumps(self.variables))

    def reports(self):
        found = (json.loads(file.read_text()) for file in sorted(self.folder.glob("reports/*.json")))
        return [report for report in found if report["ended"]]

    def next_run(self):
        self.seen += 1
        try:
            eventually(lambda: len(self.reports()) >= self.seen, RUN_SECONDS)
        finally:
            print((self.folder / "log").read_text()[-3000:])
        return {node["name"]: (node["outcome"], node["batch"]) for node in self.reports()[self.seen - 1]["nodes"]}

    def edit_kataconfig(self, **spec):
        self.lab.kubectl("patch", "kataconfig", "cluster", "--type=merge", "--patch", json.dumps({"spec": spec}))


@pytest.fixture(scope="module")
def rulebook(lab, tmp_path_factory):
    with accounts.granted(lab, *accounts.GRANTS):
        running = Rulebook(lab, tmp_path_factory.mktemp("events"))
        running.project.play([{"nodesmith.kube.kata_config": {"name": "cluster", "spec": {}}}]).ok()
        command = [os.environ["RULEBOOK"], "--rulebook=nodesmith.kube.converge", "--inventory=inventory"]
        with (running.folder / "log").open("w") as log:
            process = running.project.start(*command, stdout=log, start_new_session=True)
            yield running
            os.killpg(process.pid, signal.SIGKILL)


def test_it_begins_with_what_happened_while_nobody_watched(rulebook):
    assert [outcome for outcome, _batch in rulebook.next_run().values()] == ["changed"] * 3


def test_fifty_label_changes_convert_the_node_in_one_run(rulebook, lab):
    def relabel(number):
        rulebook.client.patch(NODES, "worker-2", {"metadata": {"labels": {POOL_LABEL: f"pool-{number}"}}})

    in_parallel(relabel, range(49))
    lab.kubectl("label", "node", "worker-2", f"{POOL_LABEL}=north", "--overwrite")
    assert rulebook.next_run() == {"worker-2": ("changed", 1)}
    assert state_of(rulebook.client.get(NODES, "worker-2"), {}) == "converted"


def test_an_edit_of_the_kataconfig_is_rolled_out_in_batches(rulebook):
    rulebook.set(kata_version="4.2.0")
    rulebook.edit_kataconfig(logLevel="debug")
    assert sorted(rulebook.next_run().values()) == [("changed", 1), ("changed", 2), ("changed", 3)]


def test_a_bad_config_is_tried_once(rulebook, lab):
    broken = kata_standin.build(rulebook.folder / "kata", "4.3.0", {"BROKEN": b""})
    probe = {"kata_probe_image": lab.pod_image, "kata_probe_namespace": "nodesmith-probe", "kata_timeout": 8}
    rulebook.set(kata_version="4.3.0", kata_checksums=broken, **probe)
    rulebook.edit_kataconfig(logLevel="warn")
    assert sorted(outcome for outcome, _batch in rulebook.next_run().values()) == ["deferred"] * 2 + ["rolled_back"]

    rulebook.edit_kataconfig(kataConfigPoolSelector={"matchLabels": {"kubernetes.io/os": "linux"}})
    assert [outcome for outcome, _batch in rulebook.next_run().values()] == ["deferred"] * 3
    rulebook.client.wait_for(lambda: False, 20)
    assert len(rulebook.reports()) == rulebook.seen
