"""Ansible's versions differ in when they evaluate the name of an included file."""


def test_a_role_chooses_its_file_by_the_rollouts_variable_and_imports_from_there(rollouts, cluster, project):
    cluster.add_node("a")
    chosen = "{{ 'batch' if rollout_component is defined else 'plain' }}.yml"
    project.write("roles/chooses/tasks/main.yml", [{"include_tasks": chosen}])
    project.write("roles/chooses/tasks/batch.yml", [{"import_tasks": "shared.yml"}])
    project.write("roles/chooses/tasks/shared.yml", [{"debug": {"msg": "the imported task has run"}}])

    assert "the imported task has run" in rollouts.run(rollout_role="chooses").ok().text
