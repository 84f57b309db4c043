"""The real hub with its dummy link, which needs a kernel with that driver."""

import pytest

from lab import yurthub_standin
from tests.support.commands import Project

pytestmark = [
    pytest.mark.slow,
    pytest.mark.grants("yurt", "crds", "hub-rbac", "csr-approval"),
    pytest.mark.skipif(not yurthub_standin.REAL, reason="the stand-in makes no link; set NODESMITH_YURTHUB"),
]
NODE = "edge-vm"
API = "$KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT"


@pytest.fixture
def node(lab):
    lab.add_vm(NODE, join=True)
    yield NODE
    lab.remove(NODE)
    lab.kubectl("delete", "--ignore-not-found", "crd/nodepools.apps.openyurt.io")


def test_a_pod_that_remained_reaches_the_hub_at_the_dummy_address_until_the_revert(lab, node, tmp_path):
    lab.kubectl("run", "stays", f"--image={lab.pod_image}", f'--overrides={{"spec": {{"nodeName": "{node}"}}}}')
    variables = yurthub_standin.variables(tmp_path / "archives", ["v1.7.0"])
    del variables["yurthub_dummy_interface"]
    variables |= {"rollout_hosts": node, "rollout_drain": "never", "rollout_soak_seconds": 0}

    def in_pod(command):
        lab.kubectl("wait", "--for=condition=Ready", "--timeout=120s", "pod/stays")
        return lab.kubectl("exec", "stays", "--", "sh", "-c", command).strip()

    direct = in_pod(f"echo {API}")

    Project(tmp_path).playbook("nodesmith.kube.yurt", yurthub_version="v1.7.0", yurthub_pool="vm", **variables).ok()
    assert in_pod(f"nc -w 10 {API} -e true && echo {API}") == "169.254.2.1 10268"

    Project(tmp_path).playbook("nodesmith.kube.yurt", yurthub_state="absent", **variables).ok()
    assert in_pod(f"echo {API}") == direct
    assert lab.exec(node, "ip -oneline address show to 169.254.2.1") == ""
