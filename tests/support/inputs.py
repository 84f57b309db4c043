"""Read what a role is given, as a run does when it opens, without a playbook."""

from ansible.parsing.dataloader import DataLoader

from plugins.plugin_utils.internals import Playbook
from plugins.plugin_utils.rollout.plan.contract import Component
from plugins.plugin_utils.rollout.runner.inputs import inputs_of
from plugins.plugin_utils.rollout.runner.project import Project
from plugins.plugin_utils.rollout.runner.role_files import RoleFiles


def inputs_of_run(role, variables_by_host, hooks=None, secrets=()):
    loader = DataLoader()
    loader.set_vault_secrets(list(secrets))
    playbook = Playbook(loader)
    playbook.role_folders = [str(role.parent)]
    project = Project(playbook)
    project.roles[role.name] = RoleFiles(playbook, role)
    given = inputs_of(playbook, project, [Component(role.name, role.name, frozenset())], hooks)
    for host, variables in variables_by_host.items():
        for inputs in given.values():
            inputs.add(host, {"inventory_hostname": host, **variables})
    return given


def inputs_of_role(role, variables, secrets=()):
    return inputs_of_run(role, {"a": variables}, secrets=secrets)[role.name]
