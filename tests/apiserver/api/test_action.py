"""API modules inside ansible-playbook."""

from plugins.module_utils.api.resources import labels_of


def label(value, **arguments):
    return {"nodesmith.kube.node_label": {"name": "a", "labels": {"x": value}, **arguments}}


def test_a_task_connects_as_the_inventory_did_and_never_to_the_host(server, cluster, project):
    cluster.add_node("a")
    del project.environment["KUBECONFIG"]
    project.write("inventory/nodesmith.yml", {"plugin": "nodesmith.kube.nodes", "kubeconfig": str(server.kubeconfig)})
    no_ssh = {"ansible_ssh_executable": "/bin/false"}
    run = project.play([label("{{ 6 * 7 }}")], "--diff", hosts="k8s_workers", become=True, vars=no_ssh).ok()
    assert labels_of(cluster.node("a")) == {"x": "42"}
    assert "+++ after" in run.output


def test_awx_variables_and_group_defaults_keep_the_token_out_of_the_log(server, cluster, project, token):
    cluster.add_node("a")
    reader, writer = token("get,list", "nodes"), token("get,patch", "nodes")
    del project.environment["KUBECONFIG"], project.environment["ANSIBLE_INVENTORY"]
    project.environment.update(K8S_AUTH_HOST=server.url + "/", K8S_AUTH_API_KEY=reader, K8S_AUTH_VERIFY_SSL="False")
    defaults = {"group/nodesmith.kube.api": {"api_key": writer}, "nodesmith.kube.node_info": {"name": "a"}}
    tasks = [
        {**label("1"), "register": "denied", "ignore_errors": True},
        {"block": [label("2"), {"nodesmith.kube.node_info": {}}], "module_defaults": defaults},
    ]
    run = project.play(tasks, "-vvv").ok()
    assert labels_of(cluster.node("a")) == {"x": "2"}
    assert "verb 'patch' on 'nodes'" in run.text
    assert "is not verified" in run.text
    assert reader not in run.output
    assert writer not in run.output


def test_a_wrong_argument_is_named(project):
    project.play([label("1", lable_selector="a")]).failed("lable_selector")


def test_what_ansible_does_not_read_as_a_file_is_no_broken_inventory(cluster, project):
    cluster.add_node("a")
    project.write("static/hosts", "a\n")
    project.write("static/.old/nodesmith.yml", {"plugin": "nodesmith.kube.nodes"})
    long_list = ",".join(f"host-{number}" for number in range(50))
    project.playbook("nodesmith.kube.status", "-i", "static", "-i", long_list).ok()
