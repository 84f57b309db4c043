import pytest
import yaml

from plugins.plugin_utils.rollout.runner import check_mode
from tests.support.inputs import inputs_of_role

REAL = {"check_mode": False}


@pytest.fixture
def inputs(tmp_path):
    def read(*tasks, **variables):
        (tmp_path / "mine/tasks").mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine/tasks/main.yml").write_text(yaml.safe_dump(list(tasks)))
        return inputs_of_role(tmp_path / "mine", variables)

    return read


@pytest.mark.parametrize(
    "task",
    [
        {"command": "systemctl restart kubelet", **REAL},
        {"apt": {"name": "x"}, "check_mode": "no"},
        {"apt": {"name": "x"}, "check_mode": "{{ dry }}"},
        {"block": [{"stat": {"path": "/"}}], "always": [{"reboot": None}], **REAL},
        {"include_role": {"name": "mine", "apply": REAL}},
        {"uri": {"url": "x", "method": "POST"}, **REAL},
        {"tempfile": None, "changed_when": False, **REAL},
        {"pause": {"prompt": "Go on?"}},
        {"meta": "end_host", "when": "done"},
    ],
)
def test_check_mode_does_not_run_what_would_act_on_all_nodes_at_once(inputs, task):
    assert check_mode.obstacle(inputs(task))


@pytest.mark.parametrize(
    "task",
    [
        {"command": "kubelet --version", "changed_when": False, **REAL},
        {"ansible.builtin.package_facts": None, **REAL},
        {"block": [{"stat": {"path": "/"}}, {"uri": "url=x"}], **REAL},
        {"get_url": {"url": "x", "dest": "y"}, "delegate_to": "localhost", **REAL},
        {"lineinfile": {"path": "x", "line": "y"}, "check_mode": True},
        {"pause": {"seconds": 1}},
    ],
)
def test_check_mode_runs_what_only_reads(inputs, task):
    assert check_mode.obstacle(inputs(task)) == ""


def test_what_reads_the_mode_is_a_blind_spot_also_through_a_variable(inputs):
    assert check_mode.blind_spots(inputs({"debug": None, "when": "real"}, real=True)) == ()
    assert check_mode.blind_spots(inputs({"debug": None, "when": "real"}, real="{{ not ansible_check_mode }}"))
    named = {"block": [{"name": "Start", "debug": None, "ignore_errors": "{{ ansible_check_mode }}"}]}
    assert check_mode.blind_spots(inputs(named)) == ("Start (it reads ansible_check_mode)",)


def test_a_module_that_is_told_to_report_no_change_is_a_blind_spot(inputs):
    assert check_mode.blind_spots(inputs({"copy": {"dest": "x"}, "changed_when": False}))
    assert not check_mode.blind_spots(inputs({"stat": {"path": "x"}, "changed_when": False}))


def test_a_variable_with_a_computed_name_is_part_of_the_content(inputs):
    task = {"shell": "echo {{ lookup('vars', app ~ '_version') }}"}
    first, second, third = (inputs(task, app="web", web_version=web, db_version=db) for web, db in ("11", "21", "12"))
    assert first.by_host == third.by_host != second.by_host


def test_installing_a_role_again_does_not_change_its_content(inputs, tmp_path):
    before = inputs({"debug": None}).by_host
    (tmp_path / "mine/meta").mkdir()
    (tmp_path / "mine/meta/.galaxy_install_info").write_text("install_date: today")
    assert inputs({"debug": None}).by_host == before


def test_a_file_that_cannot_be_read_stops_no_run_from_opening(inputs):
    assert inputs({"copy": {"src": "/proc/self/mem", "dest": "/x"}}).by_host
