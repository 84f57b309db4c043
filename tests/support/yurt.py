"""Drive host mode on a lab node without Ansible; and a stand-in for the conversion controller."""

import json
import shutil
import threading
import uuid

from plugins.module_utils.api.module import Task
from plugins.module_utils.api.resources import NODES, name_of
from plugins.module_utils.errors import Failure
from plugins.module_utils.yurt.cluster import set_condition, survey
from plugins.module_utils.yurt.conversion import JOB_LABEL, JOBS
from plugins.module_utils.yurt.host_mode import HostMode
from plugins.module_utils.yurt.plan import goal_of
from plugins.module_utils.yurt.settings import parse
from plugins.module_utils.yurt.states import EDGE_LABEL, pool_of, state_of
from tests.support.commands import ROOT

RUN_STEP = """
import json
from pathlib import Path
from module_utils.errors import Failure
from module_utils.host.machine import Machine
from module_utils.yurt.host import Hub

step, work = json.loads(Path("/opt/steps/call").read_text())
try:
    print(json.dumps(Hub(Machine()).take(step, **work)))
except Failure as failure:
    print(json.dumps({"failure": str(failure)}))
"""


class DirectChange:
    """One planned change of a node. `after` has functions to call once a step has run on the host."""

    def __init__(self, lab, client, node, variables, after=None):
        self.lab, self.node, self.after, self.warnings = lab, node, after or {}, []
        self.folder = lab.root(node) / "opt/steps"
        if not self.folder.exists():
            shutil.copytree(ROOT / "plugins/module_utils", self.folder / "module_utils")
            (self.folder / "run.py").write_text(RUN_STEP)
        settings = parse({name.removeprefix("yurthub_"): value for name, value in variables.items()})
        found = survey(client, settings, [node])
        self.mode = HostMode(Task({}, client, warn=self.warnings.append), settings, node, self._call, self._send)
        self.goal = goal_of(found.views[node], settings, found.pool_types)
        self.plan = self.mode.inspect(self.goal, found.views[node], found.pool_types)
        self.plan["change"] = uuid.uuid4().hex  # as in a rollout

    def apply(self):
        self.mode.stage(self.goal)
        self.mode.apply(self.goal, self.plan)
        self.mode.verify(self.goal)
        self.mode.commit(self.plan)
        return self

    def roll_back(self):
        self.mode.rollback(self.plan)

    def _send(self, source, sha256):
        shutil.copy(source, self.folder / "release")
        return {"source": "/opt/steps/release", "sha256": sha256}

    def _call(self, step, **work):
        (self.folder / "call").write_text(json.dumps([step, work]))
        result = json.loads(self.lab.exec(self.node, "cd /home/lab && python3 /opt/steps/run.py"))
        if "failure" in result:
            raise Failure(result["failure"])
        self.after.pop(step, lambda: None)()
        return result


def add_job(client, node, failure=""):
    name = f"node-servant-conversion-{node}"
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}}
    job = {"metadata": {"name": name, "labels": {JOB_LABEL: node}}, "spec": {"template": template}}
    client.create(JOBS, job, "kube-system")
    if failure:
        failed = [{"type": kind, "status": "True", "message": failure} for kind in ("FailureTarget", "Failed")]
        status = {"startTime": "2026-01-01T00:00:00Z", "conditions": failed}
        client.patch(JOBS, name, {"status": status}, "kube-system", subresource="status")


def delete_jobs(client):
    client.request("delete", JOBS, "", "kube-system", query={"propagationPolicy": "Background"})


class ControllerStandIn(threading.Thread):
    """A context manager that makes the conversion controller's writes, in its order, and touches no host.

    `rounds` has each round's node and pool, and the Node's spec as the round found it.
    """

    def __init__(self, client, failing=()):
        super().__init__()
        self.client, self.failing, self.rounds, self._ended = client, failing, [], threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_details):
        self._ended.set()
        self.join()
        delete_jobs(self.client)

    def run(self):
        while not self._ended.wait(0.1):
            for node in self.client.list(NODES):
                if state_of(node, {}).endswith("_pending"):
                    self._round(name_of(node), pool_of(node), node["spec"])

    def _round(self, name, pool, spec):
        self.rounds.append((name, pool, spec))
        verb = "Convert" if pool else "Revert"
        self.client.patch(NODES, name, {"spec": {"unschedulable": True}})
        set_condition(self.client, name, f"{verb}ing", "the Job runs")
        if name in self.failing:
            add_job(self.client, name, "Job has reached the specified backoff limit")
            set_condition(self.client, name, f"{verb}Failed", "the Job failed")
            return
        self.client.patch(NODES, name, {"metadata": {"labels": {EDGE_LABEL: "true" if pool else None}}})
        set_condition(self.client, name, f"{verb}ed", "done")
        self.client.patch(NODES, name, {"spec": {"unschedulable": None}})
