"""Roll out the role `marker` from a project's roles/ folder, and steer its steps."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from tests.support.commands import ROOT
from tests.support.watching import eventually

LISTENING = "00010000"  # a flag in /proc/net/unix


class Rollouts:
    def __init__(self, project, watcher, folder_of):
        """`folder_of` gives the path here of a node's marker_folder."""
        self.project, self.watcher, self._folder_of = project, watcher, folder_of
        self.usual = {"rollout_role": "marker", "rollout_soak_seconds": 0, "rollout_report_dir": "reports"}
        self._steering, self._given = [], {}
        shutil.copytree(ROOT / "tests/support/roles", project.folder / "roles")

    def command(self, *arguments, playbook="rollout", **variables):
        name = playbook if "." in playbook else f"nodesmith.kube.{playbook}"
        self._given = {**self.usual, **variables}
        return ["ansible-playbook", name, *arguments, "-e", json.dumps(self._given)]

    def run(self, *arguments, **variables):
        return self.project.run(*self.command(*arguments, **variables))

    def start(self, until, seconds=120, **variables):
        return self.wait_for(self.project.start(*self.command(**variables)), until, seconds)

    def wait_for(self, process, until, seconds=120):
        eventually(lambda: process.poll() is not None or until(), seconds)
        assert process.poll() is None, process.communicate()[0]
        return process

    def start_until(self, node, step, **variables):
        """Start a rollout, and return once it is held in this step of this node."""
        self.steer(node, f"hold-{step}")
        return self.start(lambda: step in self.steps(node), **variables)

    def follow_advice(self, node):
        """Do what the report's next step for this node says."""
        first, _run, command = self.node(node)["next_step"].partition("Run: ")
        if left_out := {name: value for name, value in self._given.items() if name in re.findall(r"\w+", first)}:
            self.project.write("secrets.yml", left_out)
        return self.project.run("sh", "-c", command)

    def kill(self, process):
        process.kill()
        self.stop_steering()
        return process.communicate()[0]  # the engine has the output open until it has unlocked

    def steer(self, node, how):
        self._steering.append(self._folder_of(node) / f"{node}.{how}")
        self._steering[-1].parent.mkdir(exist_ok=True)
        self._steering[-1].touch()

    def stop_steering(self):
        while self._steering:
            self._steering.pop().unlink(missing_ok=True)

    def log(self, node=None):
        log = self._folder_of(node) / "log"
        return [tuple(line.split()) for line in log.read_text().splitlines()] if log.exists() else []

    def steps(self, node):
        return [step for name, step in self.log(node) if name == node]

    def report(self):
        newest = max((self.project.folder / "reports").glob("*.json"), key=lambda file: file.stat().st_mtime)
        return json.loads(newest.read_text())

    def node(self, name):
        return next(node for node in self.report()["nodes"] if node["name"] == name)

    def outcomes(self):
        return {node["name"]: node["outcome"] for node in self.report()["nodes"]}


def engine_of(process):
    """Return the id of this playbook's engine, which is the fork of it that listens on a run's socket."""
    marker = Path(f"/proc/{process.pid}/cmdline").read_bytes()
    sockets = {
        f"socket:[{line.split()[6]}]"
        for line in Path(f"/proc/{process.pid}/net/unix").read_text().splitlines()
        if line.endswith("/run/engine") and line.split()[3] == LISTENING
    }
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_fork = (folder / "cmdline").read_bytes() == marker
            in_project = is_fork and (folder / "cwd").resolve() == Path(f"/proc/{process.pid}/cwd").resolve()
            if in_project and any(os.readlink(one) in sockets for one in (folder / "fd").iterdir()):
                return int(folder.name)
    return None
