"""What an approval binds of a role: each file that it loads, and each value that it reads."""

import shutil

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import trust_as_template

from tests.support.inputs import inputs_of_role, inputs_of_run

MAIN, OTHER = "roles/own/tasks/main.yml", "roles/other/tasks/main.yml"
SHOW = "- debug: {msg: '{{ value }}'}"


class Folder:
    def __init__(self, path):
        self.path = path

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def variables(self, text):
        return {"playbook_dir": str(self.path), **load(text)}

    def inputs(self, variables="{}"):
        return inputs_of_role(self.path / "roles/own", self.variables(variables))

    def digest(self, variables="{}"):
        return self.inputs(variables).by_host["a"]


def load(text):
    return DataLoader().load(trust_as_template(text))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return Folder(tmp_path / "project")


@pytest.mark.parametrize(
    ("files", "edited"),
    [
        ({MAIN: "- import_role: {name: other}"}, OTHER),
        ({MAIN: "- include_role: name=other"}, "roles/other/defaults/main.yml"),
        ({MAIN: "- include_role: {name: '{{ item }}'}\n  loop: [other]"}, OTHER),
        (
            {MAIN: "- include_role: name={{ it }}\n  with_items: '{{ all }}'\n  loop_control: {loop_var: it}"},
            OTHER,
        ),
        ({MAIN: "- include_role: {name: '{{ next }}'}", "roles/own/defaults/main.yml": "next: other"}, OTHER),
        ({MAIN: "[]", "roles/own/meta/main.yml": "dependencies: [{role: other}]"}, OTHER),
        ({MAIN: "- import_role: {name: mid}", "roles/mid/meta/main.yml": "dependencies: [other, own]"}, OTHER),
        ({MAIN: "[]"}, "roles/own/lookup_plugins/mine.py"),
        ({MAIN: "[]"}, "roles/own/module_utils/mine.py"),
        ({MAIN: "- include_vars: sizes.yml"}, "vars/sizes.yml"),
        ({MAIN: "- include_vars: {dir: '{{ playbook_dir }}/more'}"}, "more/deep/sizes.yml"),
        ({MAIN: "- include_vars: 'hosts/{{ inventory_hostname }}.yml'"}, "hosts/a.yml"),
        ({MAIN: "- include_vars: '{{ item }}'\n  with_first_found: ['{{ playbook_dir }}/a.yml', b.yml]"}, "a.yml"),
        ({MAIN: "- import_tasks: ../../../shared.yml"}, "shared.yml"),
        ({MAIN: "- import_tasks: ../../../shared.yml", "shared.yml": "- copy: src=motd dest=/etc/"}, "files/motd"),
        ({MAIN: "- template: {src: '{{ name }}.j2', dest: /etc/a}\n  vars: {name: a}"}, "templates/a.j2"),
        ({MAIN: "- template: {src: a.j2}", "roles/own/templates/a.j2": "{% include 'b.j2' %}"}, "templates/b.j2"),
        ({MAIN: "- script: '{{ playbook_dir }}/run.sh --now'"}, "run.sh"),
        ({MAIN: "- copy: {src: ../../../../outside, dest: /etc/a}"}, "../outside"),
        ({MAIN: "- copy: {src: '{{ item }}'}\n  with_fileglob: '{{ playbook_dir }}/keys/*'"}, "keys/one"),
        ({MAIN: "- debug: {var: item}\n  with_file: [key]"}, "files/key"),
        ({MAIN: "- copy: {content: \"{{ ansible_hostname ~ lookup('file', playbook_dir ~ '/key') }}\"}"}, "key"),
        ({MAIN: "- ping:\n  when: lookup('file', playbook_dir ~ '/key') == 'a'"}, "key"),
        (
            {MAIN: "[]", "roles/own/templates/a.j2": "{{ lookup('file', playbook_dir + '/key') }}"},
            "key",
        ),
        ({MAIN: SHOW, "roles/own/defaults/main.yml": "value: \"{{ lookup('file', '../../key') }}\""}, "key"),
        (
            {MAIN: SHOW, "roles/own/vars/main.yml": "value: \"{{ q('lines', 'cat ' ~ playbook_dir ~ '/key') }}\""},
            "key",
        ),
    ],
)
def test_a_loaded_file_is_bound_and_the_projects_place_is_not(folder, monkeypatch, files, edited):
    folder.write({**files, edited: "# one"})
    before = folder.digest("all: [other]")
    folder.write({"README.md": "unrelated", "roles/unused/tasks/main.yml": "[]"})
    moved = Folder(shutil.copytree(folder.path, folder.path.with_name("moved")))
    monkeypatch.chdir(moved.path)
    assert moved.digest("all: [other]") == before
    moved.write({edited: "# two"})
    assert moved.digest("all: [other]") != before


@pytest.mark.parametrize(
    "files",
    [
        {MAIN: "- debug: {var: k8s_version}"},
        {MAIN: "- import_role: {name: other}", OTHER: "- debug: {msg: '{{ k8s_version }}'}"},
        {MAIN: "- template: {src: a.j2}", "templates/a.j2": "{{ k8s_version }}"},
        {MAIN: f"- include_vars: a.yml\n{SHOW}", "vars/a.yml": "value: '{{ k8s_version }}'"},
        {MAIN: "[]", "roles/own/meta/main.yml": "dependencies: [{role: other, value: '{{ k8s_version }}'}]"},
    ],
)
def test_a_value_is_bound_wherever_it_is_read(folder, files):
    folder.write(files)
    assert folder.digest("k8s_version: 1") == folder.digest("{k8s_version: 1, unused: 1}")
    assert folder.digest("k8s_version: 1") != folder.digest("k8s_version: 2")


@pytest.mark.parametrize(
    "value",
    [
        "{{ ansible_date_time.epoch }}",
        "{{ k8s_annotations }}",
        "{{ now() }}",
        "{{ 2 | random }}",
        "{{ lookup('pipe', 'date +%Y') }}",
        "{{ lookup('password', '/dev/null') }}",
        "{{ lookup('file', 'made/later') }}",
    ],
)
def test_what_cannot_be_resolved_for_good_is_bound_as_written_and_named(folder, value):
    folder.write({MAIN: SHOW})
    written = f'value: "{value}"'
    assert folder.inputs(written).as_written == {"value"}
    assert folder.digest(written) == folder.digest(
        f"{written}\nk8s_annotations: moved\nansible_date_time: {{epoch: 2}}"
    )
    assert folder.digest(written) != folder.digest(f'value: "{value} more"')


def test_no_command_runs_that_ansible_would_not_run(folder):
    touch = "lookup('pipe', 'touch ' ~ playbook_dir ~ '/ran')"
    tasks = f"- debug: {{msg: \"{{{{ [value, raw, {touch}, q('env', {touch})] }}}}\"}}\n  when: false"
    folder.write({MAIN: tasks, "roles/own/defaults/main.yml": f'value: "{{{{ {touch} }}}}"'})
    variables = f'value: "{{{{ 1 if true else {touch} }}}}"\nraw: !unsafe "{{{{ {touch} }}}}"'
    assert folder.inputs(variables).as_written == {"the lookup pipe", "the lookup env"}
    assert not (folder.path / "ran").exists()
    folder.inputs()
    assert (folder.path / "ran").exists(), "the default counts once nothing overrides it"


def test_a_download_to_the_control_host_does_not_void_an_approval(folder, tmp_path):
    archive = tmp_path / "tool.tar"
    folder.write({MAIN: f"- get_url: {{dest: {archive}}}\n  delegate_to: localhost\n- unarchive: {{src: {archive}}}"})
    before = folder.digest()
    archive.write_text("downloaded for the canary")
    assert folder.digest() == before
    assert folder.inputs().as_written == {f"the file {archive}"}


def test_the_users_groups_are_bound_and_those_that_follow_the_rollout_are_not(folder):
    folder.write({MAIN: "- debug: {msg: \"{{ groups['dns'] + groups.k8s_cordoned }}\"}"})
    usual = folder.digest("groups: {dns: [x], k8s_cordoned: [], other: []}")
    assert usual == folder.digest("groups: {dns: [x], k8s_cordoned: [a], other: [a]}")
    assert usual != folder.digest("groups: {dns: [y], k8s_cordoned: [], other: []}")


def test_each_host_has_its_own_files(folder):
    folder.write({MAIN: "- copy: {src: '{{ inventory_hostname }}.pem'}", "files/a.pem": "1", "files/b.pem": "1"})
    before = inputs_of_run(folder.path / "roles/own", {"a": {}, "b": {}})["own"].by_host
    folder.write({"files/b.pem": "2"})
    after = inputs_of_run(folder.path / "roles/own", {"a": {}, "b": {}})["own"].by_host
    assert [host for host in "ab" if before[host] != after[host]] == ["b"]


def test_no_value_is_named(folder):
    folder.write({MAIN: SHOW})
    assert folder.inputs("value: ansible_s3cret").as_written == set()
