"""What keeps the nodes of a batch from flowing."""

import pytest
import yaml

from plugins.plugin_utils.rollout.runner import lockstep
from plugins.plugin_utils.rollout.runner.task_lists import walk
from tests.support.commands import ROOT
from tests.support.inputs import inputs_of_run

MAIN, PING = "own/tasks/main.yml", {"ping": {}}
ONCE = [{**PING, "run_once": True}]
SHOW_LEADER = {"debug": {"msg": "{{ leader }}"}}


@pytest.fixture
def obstacle(tmp_path):
    def find(files, hooks=None, variables=None):
        for name, content in {MAIN: [PING], **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(yaml.safe_dump(content))
        paths = {moment: [str(tmp_path / name)] for moment, name in (hooks or {}).items()}
        return lockstep.obstacle(inputs_of_run(tmp_path / "own", {"a": {}, "b": variables or {}}, paths))

    return find


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({MAIN: [{"block": [PING], "rescue": ONCE}]}, "uses run_once"),
        ({"own/handlers/main.yml": [{"name": "Wait", "ansible.builtin.pause": {"seconds": 1}}]}, "uses pause"),
        ({MAIN: [{"local_action": "add_host name=x"}]}, "uses add_host"),
        ({MAIN: [{"meta": "end_play"}]}, "uses meta: end_play"),
        ({MAIN: [{"include_tasks": {"file": "a.yml", "apply": {"throttle": 1}}}], "own/tasks/a.yml": []}, "throttle"),
        ({MAIN: [{"debug": {"msg": "{{ ansible_play_batch }}"}}]}, "reads ansible_play_batch"),
        ({MAIN: [{"import_role": {"name": "other"}}], "other/tasks/main.yml": ONCE}, "uses run_once"),
        ({"own/meta/main.yml": {"dependencies": [{"role": "other"}]}, "other/tasks/main.yml": ONCE}, "uses run_once"),
        ({MAIN: [{"include_tasks": "../../shared.yml"}], "shared.yml": ONCE}, "uses run_once"),
        ({MAIN: [{"include_tasks": "{{ playbook_dir }}/more.yml"}]}, "cannot be read beforehand"),
        ({MAIN: [{"include_tasks": "{{ extra_tasks }}"}]}, "cannot be read beforehand"),
        ({MAIN: [{"import_role": {"name": "b"}}], "b/tasks/main.yml": [], "b/tasks/stage.yml": ONCE}, "uses run_once"),
        ({MAIN: [{"include_role": {"name": "{{ chosen }}"}}]}, "cannot be read beforehand"),
    ],
)
def test_a_role_that_needs_lockstep(obstacle, files, cause):
    assert obstacle(files).startswith("own ")
    assert obstacle(files).endswith(cause)


@pytest.mark.parametrize(
    "files",
    [
        {MAIN: [{**PING, "run_once": False}, {"meta": "flush_handlers"}, {"debug": {"msg": "run_once and pause"}}]},
        {MAIN: [{"include_tasks": "{{ ansible_os_family }}.yml"}], "own/tasks/Debian.yml": [PING]},
        {MAIN: [{"include_role": {"name": "own", "tasks_from": "more"}}], "own/tasks/more.yml": [PING]},
        {MAIN: [{"include_tasks": "{{ role_path }}/tasks/setup-{{ kind }}.yml"}]},
        {"own/tasks/stage.yml": ONCE},
    ],
)
def test_a_role_that_does_not(obstacle, files):
    assert obstacle(files) == ""


@pytest.mark.parametrize(
    "files",
    [
        {MAIN: [SHOW_LEADER]},
        {"own/templates/peers.j2": "{{ leader }}"},
        {MAIN: [{"import_role": {"name": "other"}}], "other/tasks/main.yml": [SHOW_LEADER]},
        {"own/meta/main.yml": {"dependencies": [{"role": "other", "x": "{{ leader }}"}]}, "other/tasks/main.yml": []},
        {"hook.yml": [SHOW_LEADER]},
    ],
)
def test_a_variable_of_one_host_may_read_the_batch(obstacle, files):
    variables = {"leader": "{{ peers[0] }}", "peers": {"all": "{{ ansible_play_batch }}"}}
    hooks = {"before_drain": "hook.yml"} if "hook.yml" in files else None
    assert obstacle(files, hooks, variables).endswith(" reads ansible_play_batch through a variable")


def test_a_variable_that_nothing_reads_is_no_obstacle(obstacle):
    assert obstacle({MAIN: [SHOW_LEADER]}, None, {"leader": "a", "peers": "{{ ansible_play_batch }}"}) == ""


def test_hooks_count_but_for_the_one_after_the_run(obstacle):
    assert obstacle({"hook.yml": ONCE}, {"before_drain": "hook.yml"}) == "the hook before_drain uses run_once"
    assert obstacle({"hook.yml": ONCE}, {"finished": "hook.yml"}) == ""


@pytest.mark.parametrize("role", sorted(file.parts[-3] for file in ROOT.glob("roles/*/tasks/inspect.yml")))
def test_the_collections_own_components_can_flow(role):
    """The engine does not search them. plain.yml is for a user's own play."""
    for file in (ROOT / "roles" / role).glob("[th]*/*.yml"):
        if file.stem not in ("plain", "begin", "claim", "finish"):
            for task, _certain in walk(yaml.safe_load(file.read_text())):
                assert not task.keys() & {*lockstep.KEYWORDS, "ansible.builtin.pause", "ansible.builtin.add_host"}, file
