import pytest
import yaml

from lab.apiserver import ApiServer
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from tests.support.cluster import Cluster

CONTROL_PLANE, WORKER = "node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/worker"


def source(project, name="inventory/nodesmith.yml", **options):
    return project.write(name, {"plugin": "nodesmith.kube.nodes", **options})


def address(value):
    return {"addresses": [{"type": "Hostname", "address": "name"}, {"type": "InternalIP", "address": value}]}


def members(listed, group):
    return listed.get(group, {}).get("hosts", [])


def test_groups_and_variables(cluster, client, project):
    cluster.add_node("both", {CONTROL_PLANE: "", WORKER: ""}, ready=False)
    cluster.add_node("master", {CONTROL_PLANE: ""})
    cluster.add_node("plain", {"rack": "r1"}, zone="eu-1a", status=address("127.0.0.2"))
    source(
        project, keyed_groups=[{"key": "k8s_labels.rack", "prefix": "rack"}], compose={"loud": "k8s_node_name | upper"}
    )
    listed = project.inventory()
    assert members(listed, "k8s_workers") == ["both", "plain"]
    assert members(listed, "k8s_control_plane") == ["both", "master"]
    assert members(listed, "k8s_not_ready") == ["both"]
    assert members(listed, "zone_eu_1a") == members(listed, "rack_r1") == ["plain"]
    assert "k8s_cordoned" in listed["all"]["children"]
    plain = listed["_meta"]["hostvars"]["plain"]
    assert (plain["ansible_host"], plain["loud"], plain["k8s_cluster"]) == ("127.0.0.2", "PLAIN", client.cluster_id)


def test_other_distributions_nodes(cluster, project):
    cluster.add_node("rke-etcd", {"node-role.kubernetes.io/etcd": "true"})
    cluster.add_node("rke-api", {"node-role.kubernetes.io/controlplane": "true"})
    cluster.add_node("fargate", {"eks.amazonaws.com/compute-type": "fargate"})
    cluster.add_node("virtual", {"type": "virtual-kubelet"})
    cluster.add_node("windows", {"kubernetes.io/os": "windows", WORKER: ""})
    cluster.add_node("going", spec={"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]})
    listed = project.inventory()
    assert {
        name: members(listed, f"k8s_{name}") for name in ("control_plane", "etcd", "hostless", "workers", "leaving")
    } == {
        "control_plane": ["rke-api", "rke-etcd"],
        "etcd": ["rke-etcd"],
        "hostless": ["fargate", "virtual", "windows"],
        "workers": ["going"],
        "leaving": ["going"],
    }


def test_text_from_the_cluster_is_never_templated_not_even_from_the_cache(cluster, project):
    cluster.add_node("a", annotations={"note": "{{ 6*7 }}"})
    source(
        project, cache=True, cache_plugin="jsonfile", cache_connection="cache", compose={"copy": "k8s_annotations.note"}
    )
    for _run in ("fills the cache", "reads it"):
        run = project.play([{"debug": {"msg": "<{{ k8s_annotations.note }}|{{ copy }}>"}}], hosts="a").ok()
        assert "<{{ 6*7 }}|{{ 6*7 }}>" in run.output


def test_it_joins_a_static_inventory(cluster, project):
    for name in ("same", "claimed", "mapped", "grouped"):
        cluster.add_node(name, status=address("127.0.0.2"))
    static = project.write("static/hosts.ini", "same ansible_host=127.0.0.9\nbox1\nbox2\n[dns]\ngrouped\n")
    project.write("static/host_vars/box1.yml", {"k8s_node_name": "claimed"})
    project.write("static/group_vars/dns.yml", {"ansible_host": "localhost"})
    listed = project.inventory("-i", static, "-i", source(project, hostnames={"mapped": "box2"}))
    hosts = listed["_meta"]["hostvars"]
    assert {host: (hosts[host]["k8s_node_name"], hosts[host]["ansible_host"]) for host in hosts} == {
        "same": ("same", "127.0.0.9"),
        "box1": ("claimed", "127.0.0.2"),
        "box2": ("mapped", "127.0.0.2"),
        "grouped": ("grouped", "localhost"),
    }


@pytest.mark.parametrize("hosts", ["one k8s_node_name=a\ntwo k8s_node_name=a\n", "a\ntwo k8s_node_name=a\n"])
def test_two_hosts_for_one_node_are_refused(cluster, project, hosts):
    cluster.add_node("a")
    static = project.write("hosts.ini", hosts)
    project.list_inventory("-i", static, "-i", source(project)).failed("and two both stand for the Node a")


def test_two_zones_never_merge_silently(cluster, project):
    cluster.add_node("a", zone="a-b")
    cluster.add_node("b", zone="a.b")
    project.list_inventory().failed("'zone_a-b' and 'zone_a.b'", "group_names")
    source(project, group_names={"zone_a.b": "zone_dotted"})
    listed = project.inventory()
    assert (members(listed, "zone_a_b"), members(listed, "zone_dotted")) == (["a"], ["b"])


def test_a_forbidden_read_is_an_error(server, project, token):
    source(project, api_key=token("get", "namespaces"))
    project.list_inventory().failed("verb 'list' on 'nodes'")


def test_a_misspelt_option_is_named(project):
    source(project, label_selectors="a=b")
    project.list_inventory().failed("unknown option label_selectors. Did you mean label_selector?")


def test_two_clusters(server, cluster, project, tmp_path):
    cluster.add_node("worker-1", {"site": "west"})
    with ApiServer(tmp_path / "east") as east:
        Cluster(Client(Connection(kubeconfig=str(east.kubeconfig)))).add_node("worker-1", {"site": "east"})
        both = ["-i", source(project), "-i", source(project, "east.nodesmith.yml", kubeconfig=str(east.kubeconfig))]
        project.list_inventory(*both).failed("both have a host worker-1", "hostnames")

        inline = yaml.safe_load(east.kubeconfig.read_text())
        source(project, "east.nodesmith.yml", kubeconfig=inline, hostnames=["missing", "'east-' ~ k8s_node_name"])
        read = {"nodesmith.kube.node_info": {}, "register": "live"}
        project.play([read, {"assert": {"that": "live.nodes[0].labels == k8s_labels"}}], *both, hosts="all").ok()

        source(project, cache=True, cache_plugin="jsonfile", cache_connection="cache")
        assert project.inventory()["_meta"]["hostvars"]["worker-1"]["k8s_labels"] == {"site": "west"}
        cluster.add_node("unseen")
        assert members(project.inventory(), "k8s_nodes") == ["worker-1"]
        project.environment["KUBECONFIG"] = str(east.kubeconfig)
        assert project.inventory()["_meta"]["hostvars"]["worker-1"]["k8s_labels"] == {"site": "east"}


def test_a_node_with_the_name_of_a_static_group_brings_only_itself(cluster, project):
    cluster.add_node("storage")
    static = project.write("hosts.ini", "[storage]\nfiler\n")
    workers = project.inventory("-i", static, "-i", "inventory/nodesmith.yml")["k8s_workers"]
    assert workers == {"hosts": ["storage"]}
