"""The yurthub role's work on the API server. Where a conversion controller is needed, it is a stand-in."""

import base64
import ipaddress
from datetime import timedelta
from itertools import chain

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.module import Task
from plugins.module_utils.api.resources import LEASES, NODES, Resource, condition_of, labels_of
from plugins.module_utils.cluster.lock import MICRO_TIME
from plugins.module_utils.errors import Failure
from plugins.module_utils.yurt import certificates, manager, prerequisites
from plugins.module_utils.yurt.certificates import API_NAMES, CLIENT, REQUESTS, SERVING
from plugins.module_utils.yurt.cluster import remaining_pods, set_condition, survey
from plugins.module_utils.yurt.delegate_mode import TAINT, DelegateMode
from plugins.module_utils.yurt.host_mode import HostMode
from plugins.module_utils.yurt.plan import Goal, goal_of
from plugins.module_utils.yurt.pools import NODE_POOLS, pool_types
from plugins.module_utils.yurt.settings import parse
from plugins.module_utils.yurt.states import CONDITION, EDGE_LABEL, POOL_LABEL, state_of
from tests.support.cluster import needs_kubernetes
from tests.support.yurt import ControllerStandIn, add_job, delete_jobs

NODE_SUBJECT = "CN=system:node:a,O=system:nodes"
HUB_SUBJECT = f"{NODE_SUBJECT},O=openyurt:yurthub"
CONVERTED = {POOL_LABEL: "north", EDGE_LABEL: "true"}


@pytest.fixture(scope="module", autouse=True)
def prepared(server):
    task = Task({}, Client(Connection(kubeconfig=str(server.kubeconfig))))
    assert [prerequisites.prepare(task, pool, "kube-system") for pool in ("north", "south", "north")] == [
        True,
        True,
        False,
    ]
    yield
    server.kubectl("delete", "crd", NODE_POOLS.full_name)


def test_nodes_get_the_rights_that_the_hub_needs_and_no_other_namespaces_config(client):
    def may_list(resource, **where):
        asked = {"verb": "list", "resource": resource, **where}
        review = {"spec": {"user": "system:node:a", "groups": ["system:nodes"], "resourceAttributes": asked}}
        reviews = Resource("authorization.k8s.io", "v1", "subjectaccessreviews", "SubjectAccessReview")
        return client.create(reviews, review)["status"]["allowed"]

    assert pool_types(client) == {"north": "Edge", "south": "Edge"}
    assert may_list("nodepools", group="apps.openyurt.io") and may_list("configmaps", namespace="kube-system")
    assert not may_list("configmaps", namespace="default")


@pytest.fixture
def ask(server, client, tmp_path):
    needs_kubernetes(19, "for the signers of certificates")

    def create(
        user="system:node:a", signer=SERVING, subject=NODE_SUBJECT, names=(*API_NAMES,), ips=("10.0.0.1",), **more
    ):
        builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name.from_rfc4514_string(subject))
        alternatives = [*map(x509.DNSName, names), *(x509.IPAddress(ipaddress.ip_address(ip)) for ip in ips)]
        extensions = [x509.SubjectAlternativeName(alternatives)] if alternatives else []
        for extension in [*extensions, *more.get("extensions", ())]:
            builder = builder.add_extension(extension, False)
        signed = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
        spec = {
            "request": base64.b64encode(signed.public_bytes(serialization.Encoding.PEM)).decode(),
            "signerName": signer,
            "usages": ["key encipherment", "digital signature", certificates.PURPOSE[signer], *more.get("usages", ())],
        }
        (tmp_path / "asker").write_text(server.authority.kubeconfig(server.url, user, "system:masters"))
        asker = Client(Connection(kubeconfig=str(tmp_path / "asker")))
        return asker.create(REQUESTS, {"metadata": {"generateName": "csr-"}, "spec": spec})["metadata"]["name"]

    yield create
    client.request("delete", REQUESTS)


BY_TOKEN = {"user": "system:bootstrap:abcdef", "signer": CLIENT, "subject": HUB_SUBJECT, "names": (), "ips": ()}


@pytest.mark.parametrize(
    ("differences", "objection"),
    [
        ({}, ""),
        (BY_TOKEN, ""),
        ({**BY_TOKEN, "user": "system:node:a"}, ""),
        ({"user": "system:node:b"}, "system:node:b asked for it"),
        ({"user": "system:bootstrap:abcdef"}, "asked for it"),
        ({**BY_TOKEN, "user": "system:bootstrap:zzzzzz"}, "asked for it"),
        ({**BY_TOKEN, "subject": f"{HUB_SUBJECT},O=operators"}, "its subject is"),
        ({**BY_TOKEN, "ips": ["10.0.0.1"]}, "it names 10.0.0.1"),
        ({"subject": f"{NODE_SUBJECT},CN=system:node:b"}, "its subject is"),
        ({"ips": ["10.0.0.2"]}, "it names 10.0.0.2"),
        ({"names": ["kubernetes", "example.com"]}, "it names example.com"),
        ({"usages": ["client auth"]}, "its usages are"),
        ({"extensions": [x509.BasicConstraints(ca=True, path_length=None)]}, "more extensions"),
    ],
)
def test_only_exactly_this_nodes_request_passes(client, ask, differences, objection):
    ask(**differences)
    (request,) = chain.from_iterable(certificates.pending(client).values())
    found = certificates.objection(certificates.of_a_hub(request), "a", ["10.0.0.1"], "abcdef.0123456789abcdef")
    assert objection in found and bool(found) == bool(objection)


def test_the_wait_approves_the_hubs_request_and_leaves_the_others(cluster, client, ask):
    cluster.add_node("a", status={"addresses": [{"type": "InternalIP", "address": "10.0.0.1"}]})
    own, wrong = ask(), ask(ips=["10.0.0.2"])
    others = [ask(names=["a"]), ask("system:node:b", subject="CN=system:node:b,O=system:nodes")]  # kubelet's; b's
    settings = parse({"approve_certificates": True, "timeout": 1})

    def never_ready(step, **work):
        undo = {"hub": True, "labels": {}, "pods": False, "state": {}, "needs_token": False}
        return {**undo, "trouble": "it does not listen", "missing_rights": [], "restarted": False}

    warnings = []
    mode = HostMode(Task({}, client, warn=warnings.append), settings, "a", never_ready, None)
    mode.rollback({"hash": "h", "before": "north v1", "after": "north v2"})

    assert [name for name in (own, wrong, *others) if client.get(REQUESTS, name)["status"]] == [own]
    assert "does not work either, and is removed: yurthub was not ready within 1 s" in warnings[0]
    assert f"{wrong} was not approved: it names 10.0.0.2" in warnings[0]
    assert state_of(cluster.node("a"), {}) == "convert_failed"


def test_the_condition_keeps_the_others_and_its_transition_time(cluster, client):
    old = {"type": CONDITION, "status": "False", "reason": "Reverted", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    cluster.add_node("a", status={"conditions": [{"type": "Ready", "status": "True"}, old]})
    times = []
    for reason in ("Converting", "ConvertFailed"):
        set_condition(client, "a", reason, "why")
        times.append(condition_of(cluster.node("a"), CONDITION)["lastTransitionTime"])
    assert times[0] == old["lastTransitionTime"] != times[1]
    assert condition_of(cluster.node("a"), "Ready")["status"] == "True"


def test_pods_that_would_not_come_back_are_not_restarted(cluster, client):
    cluster.add_pod("daemon", "a", spec={"terminationGracePeriodSeconds": 7})
    cluster.add_pod("batch", "a", spec={"restartPolicy": "Never"})
    cluster.add_pod("done", "a", phase="Succeeded", spec={"restartPolicy": "Never"})
    cluster.add_pod("elsewhere", "b")
    static = {"labels": {"tier": "control-plane"}, "annotations": {"kubernetes.io/config.mirror": "1"}}
    cluster.add_pod("etcd", "a", metadata=static)
    assert remaining_pods(client, "a") == ({"default/daemon": 7}, ["default/batch"])


def test_the_controller_is_found_by_its_deployment_or_its_lease(server, client):
    def runs():
        return manager.controller_runs(client, "edge")

    def deploy(*arguments):
        containers = [{"name": "main", "image": "none", "args": arguments}]
        patch = {"spec": {"template": {"spec": {"containers": containers}}}}
        client.patch(manager.DEPLOYMENTS, "yurt-manager", patch, "edge")

    server.kubectl("create", "namespace", "edge")
    lease = {"metadata": {"name": "cloud-yurt-manager"}, "spec": {"renewTime": client.now().strftime(MICRO_TIME)}}
    client.create(LEASES, lease, "edge")
    assert not runs()  # a release before v1.7.0
    client.create(manager.ACCOUNTS, {"metadata": {"name": manager.ACCOUNT}}, "edge")
    assert runs()
    long_ago = (client.now() - timedelta(minutes=5)).strftime(MICRO_TIME)
    client.patch(LEASES, "cloud-yurt-manager", {"spec": {"renewTime": long_ago}}, "edge")
    assert not runs()
    server.kubectl("create", "deployment", "yurt-manager", "--image=none", "--namespace=edge")
    try:
        labels = {"metadata": {"labels": {"app.kubernetes.io/name": "yurt-manager"}}}
        client.patch(manager.DEPLOYMENTS, "yurt-manager", labels, "edge")
        with pytest.raises(Failure, match="edge/yurt-manager has the conversion controller, but no ready pod"):
            runs()
        status = {"status": {"replicas": 1, "readyReplicas": 1}}
        client.patch(manager.DEPLOYMENTS, "yurt-manager", status, "edge", subresource="status")
        assert survey(client, parse({})).mode == "delegate"
        assert survey(client, parse({"mode": "host"})).mode == "host"
        deploy("--controllers=-yurtnodeconversion,*")
        assert not runs()
    finally:
        client.delete(manager.DEPLOYMENTS, "yurt-manager", "edge")


def test_host_mode_leaves_a_node_alone_while_a_conversion_job_runs(cluster, client):
    cluster.add_node("a", {POOL_LABEL: "north"})
    add_job(client, "a")
    found = survey(client, parse({}))
    delete_jobs(client)
    mode = HostMode(Task({}, client), parse({}), "a", None, None)
    assert "node-servant-conversion-a has not ended" in mode.inspect(Goal("north", False), found.views["a"], {})["hold"]


def delegated(client, name="a", **given):
    settings = parse({"mode": "delegate", "delegate_timeout": 30, **given})
    found, mode = survey(client, settings), DelegateMode(Task({}, client), settings, name)
    goal = goal_of(found.views[name], settings, found.pool_types)
    return mode, goal, mode.inspect(goal, found.views[name], found.pool_types)


def test_a_delegated_move_is_two_rounds_during_which_nothing_is_scheduled_and_can_be_taken_back(cluster, client):
    cluster.add_node("a", CONVERTED)
    mode, goal, change = delegated(client, pool="south")
    with ControllerStandIn(client) as controller:
        mode.apply(goal, change)
        mode.verify(goal)
        assert not delegated(client, pool="south")[2]["needed"]
        mode.rollback(change)
    assert [pool for _name, pool, _spec in controller.rounds] == ["", "south", "", "north"]
    assert all(TAINT in spec["taints"] for *_rest, spec in controller.rounds)
    assert labels_of(cluster.node("a")) == CONVERTED
    assert TAINT not in cluster.node("a")["spec"].get("taints", [])


def test_a_time_out_and_its_rollback_never_remove_the_label(cluster, client):
    cluster.add_node("a")
    mode, goal, change = delegated(client, pool="north", delegate_timeout=1)
    with pytest.raises(Failure, match="still convert_pending after 1 s"):
        mode.apply(goal, change)
    with pytest.raises(Failure, match="only the conversion controller can end"):
        mode.rollback(change)
    assert labels_of(cluster.node("a")) == {POOL_LABEL: "north"}


@pytest.mark.parametrize(
    ("labels", "reason", "spec", "hold"),
    [
        ({POOL_LABEL: "north"}, "Converting", {}, "the conversion controller has it"),
        ({POOL_LABEL: "north"}, "ConvertFailed", {}, "delete its Job"),
        ({}, "Reverted", {"unschedulable": True}, "would lift that"),
    ],
)
def test_delegate_mode_holds_back_from_the_controllers_and_others_nodes(cluster, client, labels, reason, spec, hold):
    cluster.add_node("a", labels, spec=spec)
    set_condition(client, "a", reason, "why")
    assert hold in delegated(client, pool="south")[2]["hold"]


def test_delegate_mode_refuses_what_the_controller_could_never_finish(cluster, client):
    cluster.add_nodes(["a", "a" * 40])
    with pytest.raises(Failure, match="over 39 characters"):
        delegated(client, "a" * 40, pool="north")
    with pytest.raises(Failure, match="no NodePool west; the pools are: north, south"):
        delegated(client, pool="west")
    assert not any(map(labels_of, client.list(NODES)))
