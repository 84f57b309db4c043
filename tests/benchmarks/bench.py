"""What the benchmarks share: the fleets, which start when first needed, and a user's project for each."""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks import fleet, peers
from tests.support.commands import ROOT, Project

CACHE = ROOT / ".work/bench"
PLAYBOOKS = Path(__file__).parent / "playbooks"
LOCAL = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": sys.executable}
LOCAL["rollout_undo"] = "role"  # the automatic undo would record and restore this machine
LOCAL["rollout_inspect"] = "role"  # the peers run no check mode either


def collections_path():
    return os.pathsep.join([os.environ["ANSIBLE_COLLECTIONS_PATH"], str(peers.install(CACHE / "peers"))])


class Bench(ExitStack):
    def __init__(self, folder, runs):
        super().__init__()
        self.folder, self.runs, self._servers = folder, runs, {}

    def server(self, size):
        if size not in self._servers:
            self._servers[size] = self.enter_context(fleet.fleet(size, CACHE, self.folder / f"server-{size}"))
        return self._servers[size]

    def client(self, size):
        return fleet.client_of(self.server(size))

    def project(self, size):
        """Its inventory is that fleet, and its hosts are local connections."""
        folder = self.folder / f"project-{size}"
        project = Project(
            folder,
            KUBECONFIG=self.server(size).kubeconfig,
            ANSIBLE_COLLECTIONS_PATH=collections_path(),
            ANSIBLE_INVENTORY=folder / "inventory/nodesmith.yml",
            ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1,
            ANSIBLE_PIPELINING=1,
        )
        shutil.copytree(PLAYBOOKS, folder, dirs_exist_ok=True)
        project.write("inventory/nodesmith.yml", {"plugin": "nodesmith.kube.nodes"})
        project.write("inventory/group_vars/all.yml", LOCAL)
        return project
