import pytest

from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.cluster import lock
from tests.support.commands import Project
from tests.support.packages import Repository
from tests.support.rollouts import Rollouts
from tests.support.watching import NodeWatcher


@pytest.fixture
def client(lab):
    return Client(Connection(kubeconfig=str(lab.kubeconfig)))


@pytest.fixture
def repository(lab, tmp_path):
    with Repository(lab, tmp_path / "repository") as served:
        yield served


@pytest.fixture
def rollouts(lab, tmp_path):
    with NodeWatcher(lab.kubeconfig) as watcher:
        running = Rollouts(Project(tmp_path), watcher, None)
        del running.usual["rollout_role"]
        yield running
    lab.kubectl("delete", "lease", "--namespace", lock.NAMESPACE, lock.NAME, "--ignore-not-found")
