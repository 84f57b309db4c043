"""No conversion controller runs here: where one is needed, the test makes its writes, in its order."""

import threading

import pytest

from plugins.module_utils.api import crds
from plugins.module_utils.api.resources import CRDS, NODES, labels_of
from plugins.module_utils.errors import Failure
from plugins.module_utils.yurt.conversion import JOB_LABEL, JOBS
from plugins.module_utils.yurt.pools import NODE_POOLS
from plugins.module_utils.yurt.states import CONDITION, DESIRED_POOL_LABEL, EDGE_LABEL, POOL_LABEL
from tests.support.cluster import needs_kubernetes
from tests.support.commands import ROOT

UPSTREAM_CRD = ROOT.parent / "shared/crds/yurt/apps.openyurt.io_nodepools.yaml"
CONVERTED = {POOL_LABEL: "edge", EDGE_LABEL: "true"}


def condition(reason, message=""):
    return {
        "conditions": [
            {"type": CONDITION, "status": str(reason.endswith("Failed")), "reason": reason, "message": message}
        ]
    }


@pytest.fixture(params=["minimal", *["upstream"] * UPSTREAM_CRD.exists()])
def pools(request, server, client):
    if request.param == "upstream":
        needs_kubernetes(19, "for a CRD with a deprecated version")
        server.kubectl("create", "--filename", UPSTREAM_CRD)
    else:
        client.create(CRDS, crds.definition(NODE_POOLS, {"type": "object", "properties": {"type": {"type": "string"}}}))
    client.wait_for(lambda: crds.is_served(client, NODE_POOLS), 30)
    for name, spec in (("edge", {}), ("cloud", {"type": "Cloud"})):
        client.create(NODE_POOLS, {"metadata": {"name": name}, "spec": spec})
    yield
    server.kubectl("delete", "crd", NODE_POOLS.full_name)


def test_the_pool_decides_between_pending_and_cloud(cluster, call, pools):
    cluster.add_nodes("ab")
    for pool, message in (("typo", "no NodePool typo.*cloud, edge"), ("cloud", "type Cloud")):
        with pytest.raises(Failure, match=message):
            call("yurt_node", name="a", pool=pool)
    assert call("yurt_node", check_mode=True, name="a", pool="edge")["node"]["status"] == "convert_pending"
    assert labels_of(cluster.node("a")) == {}
    assert [call("yurt_node", name="a", pool="edge")["changed"] for _run in range(2)] == [True, False]
    assert call("node_label", name="b", labels={POOL_LABEL: "cloud"})["warnings"]
    first, second = call("node_info")["nodes"]
    assert {"yurt_convert_pending", "pool_edge"} <= set(first["groups"])
    assert second["yurt_status"] == call("yurt_node_info", name="b")["nodes"][0]["status"] == "cloud"


@pytest.mark.parametrize(
    ("labels", "reason", "module", "arguments", "message"),
    [
        (CONVERTED, "Converted", "yurt_node", {"pool": "other"}, "cannot move it to other in place"),
        (CONVERTED, "Converted", "node_label", {"labels": {POOL_LABEL: "other"}}, "cannot move it to other in place"),
        (CONVERTED, "Converted", "node_label", {"labels": {EDGE_LABEL: None}}, "start the opposite one"),
        ({POOL_LABEL: "edge"}, "Converting", "yurt_node", {"state": "reverted"}, "would not cancel"),
        ({POOL_LABEL: "edge"}, "ConvertFailed", "yurt_node", {"state": "reverted"}, "starts no revert"),
        (
            {"node-role.kubernetes.io/control-plane": ""},
            "Reverted",
            "yurt_node",
            {"pool": "edge"},
            "allow_control_plane",
        ),
        ({}, "Reverted", "yurt_node", {"pool": ""}, "pool is missing or empty"),
    ],
)
def test_a_harmful_request_is_refused(cluster, call, labels, reason, module, arguments, message):
    cluster.add_node("a", labels, status=condition(reason))
    with pytest.raises(Failure, match=message):
        call(module, name="a", **arguments)
    assert labels_of(cluster.node("a")) == labels


def test_a_revert_also_removes_the_desired_pool_and_waits_for_the_uncordon(cluster, client, call):
    cluster.add_node("a", {**CONVERTED, DESIRED_POOL_LABEL: "edge"}, status=condition("Converted"))
    ended = []
    waiting = threading.Thread(
        target=lambda: ended.append(call("yurt_node", name="a", state="reverted", wait=True, wait_timeout=60))
    )
    waiting.start()
    assert client.wait_for(lambda: labels_of(cluster.node("a")) == {EDGE_LABEL: "true"}, 30)
    client.patch(NODES, "a", {"metadata": {"labels": {EDGE_LABEL: None}}, "spec": {"unschedulable": True}})
    client.patch(NODES, "a", {"status": condition("Reverted")}, subresource="status")
    waiting.join(1)
    assert not ended
    client.patch(NODES, "a", {"spec": {"unschedulable": None}})
    waiting.join()
    assert ended[0]["node"]["status"] == "unconverted"


def test_a_time_out_leaves_the_label(cluster, call):
    cluster.add_node("a")
    with pytest.raises(Failure, match="still convert_pending after 0 s"):
        call("yurt_node", name="a", pool="edge", wait=True, wait_timeout=0)
    assert labels_of(cluster.node("a")) == {POOL_LABEL: "edge"}


def test_a_failure_brings_the_jobs_message(cluster, client, call):
    cluster.add_node("a", {POOL_LABEL: "edge"}, status=condition("ConvertFailed", "the job failed"))
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}}
    client.create(
        JOBS,
        {"metadata": {"name": "servant", "labels": {JOB_LABEL: "a"}}, "spec": {"template": template}},
        "kube-system",
    )
    failed = [{"type": kind, "status": "True", "message": "backoff limit"} for kind in ("FailureTarget", "Failed")]
    status = {"startTime": "2026-01-01T00:00:00Z", "conditions": failed}
    client.patch(JOBS, "servant", {"status": status}, "kube-system", subresource="status")
    with pytest.raises(Failure, match=r"the job failed\. Job kube-system/servant: backoff limit"):
        call("yurt_node", name="a", pool="edge", wait=True)
