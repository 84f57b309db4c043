"""A project's group_vars/ and host_vars/ reach the collection's plays as they reach the project's own."""

import re

import pytest

SAY = {"debug": {"msg": "seen {{ inventory_hostname }} {{ [one, two, three, four, five, six] | join(',') }}."}}
WRAPPER = [{"import_playbook": "nodesmith.kube.rollout"}]
OWN_ROLE = {"rollout_role": "says", "rollout_id": "first", "rollout_inspect": "role"}


def test_the_precedence_is_that_of_the_projects_own_play(rollouts, cluster, project):
    cluster.add_nodes("ab")
    layers = [
        "inventory/group_vars/k8s_nodes.yml",
        "ops/group_vars/all/main.yml",
        "ops/group_vars/k8s_workers.yml",
        "inventory/host_vars/a.yml",
        "ops/host_vars/a.yml",
    ]
    for number, layer in enumerate(layers):
        project.write(layer, dict.fromkeys(["one", "two", "three", "four", "five"][number:], layer))
    project.write("ops/files/six", "beside the playbook")
    project.write("ops/group_vars/all/vault.yml", {"six": "{{ lookup('file', playbook_dir ~ '/files/six') }}"})
    project.write("ops/group_vars/all/hosts.yml", {"rollout_hosts": "a"})
    project.environment["ANSIBLE_VAULT_PASSWORD_FILE"] = str(project.write("password", "secret"))
    project.run("ansible-vault", "encrypt", "ops/group_vars/all/vault.yml").ok()
    project.write("ops/roles/says/tasks/main.yml", [SAY])
    project.write("ops/plays/nodes.yml", WRAPPER)
    own_play = {"hosts": "a", "gather_facts": False, "tasks": [SAY]}
    project.write("ops/site.yml", [own_play, {"import_playbook": "plays/nodes.yml"}])

    seen = re.findall(r"seen (\w) (.*)\.", rollouts.run(playbook="ops/site.yml", **OWN_ROLE).ok().output)

    inventory_group, _all, workers, inventory_host, host = layers
    expected = [inventory_group, inventory_group, workers, inventory_host, host, "beside the playbook"]
    assert seen == [("a", ",".join(expected))] * 2


@pytest.mark.parametrize("cause", ["two projects", "vars root", "open folder"])
def test_variables_that_cannot_be_honoured_are_refused(rollouts, cluster, project, cause):
    cluster.add_node("a")
    project.write("group_vars/all.yml", {"rollout_max_failures": 3})
    project.write("site.yml", WRAPPER)
    if cause == "two projects":
        rollouts.run(project.write("other/site.yml", WRAPPER), playbook="site.yml").failed("a command each")
    elif cause == "vars root":
        project.environment["ANSIBLE_PLAYBOOK_VARS_ROOT"] = "bottom"
        rollouts.run(playbook="site.yml").failed("playbook_vars_root = bottom")
    else:
        project.folder.chmod(0o777)
        rollouts.run().failed("Every user can write to the current folder")
    assert rollouts.log() == []
