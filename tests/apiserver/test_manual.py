"""The examples of README.md and of every page in docs/.

Tasks of API modules, inventory sources and read-only commands run against a real API server. The other playbooks are
parsed by Ansible, and every variable, option, playbook, make target and link must exist.
The pages whose commands need hosts run on the lab, in tests/e2e/test_manual_pages.py.
"""

import re

import pytest
import yaml

from lab.apiserver import ApiServer
from lab.cache import kubernetes_programs
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from tests.support.cluster import Cluster
from tests.support.commands import ROOT, Project
from tests.support.manual import PAGES, README, TUTORIAL, blocks

PREFIX = "nodesmith.kube."
API_MODULES = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["action_groups"]["api"]
HARMLESS = {f"ansible.builtin.{name}" for name in ("assert", "debug", "set_fact")}
RUNNABLE = re.compile(
    r"echo '[^']*' > [\w.]+$|kubectl apply( -f rbac/\S+)+$|ansible-(inventory|doc) [\w .-]+$"
    r"|ansible-playbook (-i nodesmith.yml )?nodesmith.kube.(status|stop)$"
)


def _actions(task):
    return {key: value for key, value in task.items() if key.count(".") == 2}


def _needs_only_the_api(play):
    tasks = [_actions(task) for task in play.get("tasks", [])]
    return (
        tasks
        and not (play.get("roles") or play.get("gather_facts", True))
        and all(task and task.keys() <= HARMLESS | {PREFIX + name for name in API_MODULES} for task in tasks)
        and not any((arguments or {}).get("wait") for task in tasks for arguments in task.values())
    )


BLOCKS = [block for page in PAGES for block in blocks(page)]
VARIABLES = {
    role.parents[1].name: {
        name for spec in yaml.safe_load(role.read_text())["argument_specs"].values() for name in spec["options"]
    }
    for role in ROOT.glob("roles/*/meta/argument_specs.yml")
}


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """With a server of its own, since the examples install CRDs."""
    folder = tmp_path_factory.mktemp("manual")
    with ApiServer(folder / "server") as server:
        Cluster(Client(Connection(kubeconfig=str(server.kubeconfig)))).add_nodes([f"worker-{n}" for n in range(1, 5)])
        project = Project(folder, KUBECONFIG=server.kubeconfig, KUBECACHEDIR=folder / "kubectl", PAGER="cat")
        project.environment["ANSIBLE_INVENTORY"] = str(project.write("nodesmith.yml", {"plugin": f"{PREFIX}nodes"}))
        project.environment["PATH"] += f":{kubernetes_programs()}"
        (folder / "rbac").symlink_to(ROOT / "rbac")
        yield project


def test_every_playbook_parses(reader):
    plays = [play for block in BLOCKS for play in block.plays]
    reader.run("ansible-playbook", "--syntax-check", reader.write("all.yml", plays)).ok()


def test_the_plays_that_need_only_the_api_run(reader):
    plays = [play for block in BLOCKS if block.may_run for play in block.plays if _needs_only_the_api(play)]
    assert plays
    assert "no hosts matched" not in reader.playbook(reader.write("api.yml", plays)).ok().output


def test_the_inventory_sources_are_read(reader):
    sources = [block for block in BLOCKS if block.may_run and isinstance(block.content, dict)]
    sources = [block for block in sources if "plugin" in block.content]
    assert sources
    for block in sources:
        name = "nodesmith_agents.yml" if block.content["plugin"].endswith("agents") else "nodesmith.yml"
        reader.list_inventory("-i", reader.write(f"sources/{name}", block.text)).ok()


def test_the_commands_that_touch_no_host_run(reader):
    commands = [command for block in BLOCKS if block.may_run for command in block.commands if RUNNABLE.match(command)]
    assert commands
    for command in dict.fromkeys(commands):
        reader.run("sh", "-c", command).ok()


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.place)
def test_the_names_in_an_example_exist(block):
    commands, makefile = "\n".join(block.commands), (ROOT / "Makefile").read_text()
    for name in re.findall(r"ansible-playbook .*?nodesmith\.kube\.(\w+)", commands):
        assert (ROOT / f"playbooks/{name}.yml").exists()
    for target in re.findall(r"\bmake ([a-z][\w-]*)", commands):
        assert re.search(rf"^\.PHONY:.* {target}\b", makefile, re.MULTILINE), target
    variables = re.findall(r"-e ['\"]?(\w+)=", commands)
    variables += block.content if isinstance(block.content, dict) else []
    variables += [name for play in block.plays for name in play.get("vars", {})]
    for name in variables:
        role = next((role for role in VARIABLES if name.startswith(f"{role}_")), None)
        assert not role or name in VARIABLES[role], name
    for action, arguments in (
        item for play in block.plays for t in play.get("tasks", []) for item in _actions(t).items()
    ):
        if action.startswith(PREFIX):
            assert set(arguments or ()) <= _options(action.removeprefix(PREFIX)), action


def _options(module):
    source = (ROOT / f"plugins/modules/{module}.py").read_text()
    documented = yaml.safe_load(re.search(r'DOCUMENTATION = r"""(.*?)"""', source, re.DOTALL)[1])
    fragments = (file.read_text() for file in ROOT.glob("plugins/doc_fragments/*.py") if PREFIX + file.stem in source)
    return {*documented.get("options", ()), *re.findall(r"^  (\w+):$", "".join(fragments), re.MULTILINE)}


def test_the_readme_quotes_the_tutorials_samples():
    samples = [block.text for block in blocks(README) if block.language == "text"]
    assert samples
    for sample in samples:
        assert sample.strip() and sample in TUTORIAL.read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
