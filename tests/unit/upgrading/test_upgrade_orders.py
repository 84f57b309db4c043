"""What a run asks of each node, from the cluster's Nodes and API servers."""

import pytest

from plugins.module_utils.cluster import journal
from plugins.module_utils.errors import Failure
from plugins.module_utils.host.kubeadm import Release, Version
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.upgrading import orders, other_tools
from plugins.module_utils.upgrading.settings import Settings

FIRST = Release.parse("1.34.0 as 1.33")
SECOND_STEP = Settings(Version(34, 0), finalize=True)


def node(name, kubelet="v1.33.4", labels=None, annotations=None, ready="True"):
    status = {"nodeInfo": {"kubeletVersion": kubelet}, "conditions": [{"type": "Ready", "status": ready}]}
    return {"metadata": {"name": name, "labels": labels or {}, "annotations": annotations or {}}, "status": status}


@pytest.mark.parametrize(
    ("given", "tool", "way"),
    [
        ({"kubelet": "v1.33.4+k3s1"}, "k3s", "system-upgrade-controller"),
        ({"kubelet": "v1.33.4+rke2r1"}, "RKE2", "system-upgrade-controller"),
        ({"kubelet": "v1.33.4-eks-99d6cc0"}, "EKS", "aws eks update-cluster-version"),
        ({"kubelet": "v1.33.4-gke.1036000"}, "GKE", "gcloud container clusters upgrade"),
        ({"labels": {"kubernetes.azure.com/cluster": "one"}}, "AKS", "az aks upgrade"),
        ({"annotations": {"cluster.x-k8s.io/machine": "one"}}, "Cluster API", "KubeadmControlPlane"),
    ],
)
def test_another_tools_cluster_is_refused_by_name(given, tool, way):
    with pytest.raises(Failure, match=f"The Node one shows that {tool} manages this cluster.*{way}"):
        orders.refuse_other_tools([node("one", **given)])


def test_kubespray_is_told_by_its_hosts_files(tmp_path):
    machine = Machine(root=tmp_path)
    machine.write("/etc/kubernetes/kubelet.env", "")
    assert not other_tools.of_host(machine)
    machine.write("/etc/kubernetes/kubelet-config.yaml", "")
    assert other_tools.of_host(machine) == "kubespray"


@pytest.mark.parametrize(("in_run", "ready", "is_held"), [("ab", "True", False), ("a", "True", True), ("ab", "", True)])
def test_workers_wait_for_an_api_server_that_the_run_cannot_reach(in_run, ready, is_held):
    found = [node("a"), node("b", ready=ready)]
    given = orders.of_upgrade(SECOND_STEP, found, {"a": FIRST, "b": FIRST}, in_run, "")
    assert ("1.34.0 as 1.33 on b" in given.hold) == is_held


def test_rollback_all_is_refused_where_there_is_no_way_back():
    with pytest.raises(Failure, match="no way back"):
        orders.of_upgrade(SECOND_STEP, [node("a")], {"a": FIRST}, ["a"], "rollback_all")

    record = journal.Journal("id", "run", journal.DONE, (journal.Entry("upgrade", "1.34.0", str(FIRST), "1.34.0"),))
    role = {"node-role.kubernetes.io/control-plane": ""}
    found = [node("a", labels=role, annotations={journal.ANNOTATION: record.encode()})]
    with pytest.raises(Failure, match=r"a has finished its upgrade to 1\.34\.0"):
        orders.of_recovery(found, ["id"], takes_all_back=True)
    assert orders.of_recovery(found, ["id"], takes_all_back=False).of("a").hash == "1.34.0"


@pytest.mark.parametrize(("in_run", "note"), [(["worker"], "No node is upgraded"), (["a"], "This is the second step")])
def test_a_run_without_an_api_server_does_not_promise_the_step(in_run, note):
    found = [node("a"), node("b"), node("worker")]
    given = orders.of_upgrade(SECOND_STEP, found, {"a": FIRST, "b": FIRST}, in_run, "")
    assert given.notes[0].startswith(note)
