"""What the engine tells from a role's files, in the forms that users write them."""

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultLib, VaultSecret, VaultSecretsContext

from plugins.module_utils.errors import Failure
from plugins.plugin_utils.internals import Playbook
from plugins.plugin_utils.rollout.plan.settings import read_settings
from plugins.plugin_utils.rollout.runner.project import Project
from plugins.plugin_utils.rollout.runner.role_files import RoleFiles
from tests.support.inputs import inputs_of_role

MAIN = "tasks/main.yml"
TEMPLATE = "templates/a.j2"
PING = "- ping:\n"
SECRETS = [("default", VaultSecret(b"known"))]
OTHER_DELIMITERS = "#jinja2:variable_start_string:'[%', variable_end_string:'%]', trim_blocks: False\r\n"


def vaulted(text, password=b"known"):
    return VaultLib().encrypt(text, VaultSecret(password)).decode()


LOCKED_VALUE = '!vault "' + vaulted("secret", b"unknown").replace("\n", "\\n") + '"'


@pytest.fixture
def playbook(monkeypatch):
    monkeypatch.setattr(VaultSecretsContext, "_current", VaultSecretsContext(SECRETS))
    loader = DataLoader()
    loader.set_vault_secrets(SECRETS)
    return Playbook(loader)


@pytest.fixture
def role(playbook, tmp_path):
    def write(files):
        for name, content in {MAIN: PING, **files}.items():
            file = tmp_path / "own" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return RoleFiles(playbook, tmp_path / "own")

    return write


@pytest.fixture
def component(playbook, role):
    def find(files, tags=("all",), skipped=()):
        playbook.role_folders = [str(role(files).path.parent)]
        settings = read_settings({"rollout_role": "own", "rollout_id": "v1"})
        return Project(playbook).components(settings, tags, skipped)[-1]

    return find


def needs_facts(role, variables=None):
    return inputs_of_role(role.path, variables or {}, SECRETS).needs_facts


def digest_for(role, variables):
    return inputs_of_role(role.path, variables, SECRETS).by_host["a"]


@pytest.mark.parametrize(
    "files",
    [
        {MAIN: "- ping:\n  when: ansible_os_family == 'Debian'\n"},
        {MAIN: "\ufeff- ping:\r\n  when:\r\n    - ansible_facts.x is acme.tools.odd\r\n"},
        {MAIN: "[{assert: {that: [ansible_memtotal_mb > 1]}}]"},
        {MAIN: "- debug: var=ansible_facts.{{ item }}\n"},
        {MAIN: "- debug: var=ansible_{{ interface }}\n"},
        {MAIN: "- action: assert that='ansible_memtotal_mb > 1'\n"},
        {MAIN: "- set_fact: {'{{ ansible_hostname }}': 1}\n"},
        {MAIN: "- debug: {msg: '{{ vars[item] }}'}\n  loop: [ansible_kernel]\n"},
        {MAIN: "- action: ansible.builtin.include_role name=other\n"},
        {MAIN: vaulted("- block:\n    - import_role: {name: other}\n")},
        {"meta/main.yml": "dependencies: [other]"},
        {"vars/main.yml": vaulted("kernel: '{{ ansible_kernel }}'")},
        {"vars/main.yml": "a: &a ['{{ ansible_kernel }}', *a]"},
        {"vars/main.yml": 'a: "{{\\nansible_kernel }}"'},
        {"vars/broken.yml": "a: {{ ansible_kernel }} ]"},
        {TEMPLATE: "{{ ansible_kernel | acme.tools.unknown }}"},
        {TEMPLATE: "{{ hostvars[host].ansible_kernel }}"},
        {TEMPLATE: "{{ hostvars[host]['ansible_' + interface] }}"},
        {TEMPLATE: "{{ lookup('vars', 'ansible_kernel') }}"},
        {TEMPLATE: "{% if ansible_kernel %} without an end"},
        {TEMPLATE: vaulted("{{ ansible_kernel }}")},
        {TEMPLATE: OTHER_DELIMITERS + "{{ .Go }} [% ansible_kernel %]"},
        {TEMPLATE: "#jinja2: nonsense\n{{ ansible_kernel }}"},
        {TEMPLATE: "[% ansible_kernel %]", MAIN: "- template: {variable_start_string: '[%'}\n"},
        {TEMPLATE: "[% ansible_kernel %]", "templates/b.j2": OTHER_DELIMITERS + "{% include 'a.j2' %}"},
    ],
)
def test_facts_are_gathered_for_a_role_that_may_read_one(role, files):
    assert needs_facts(role(files))


@pytest.mark.parametrize(
    "files",
    [
        {MAIN: "# No ansible_facts, and no include_role.\n" + PING},
        {MAIN: "- name: Do without ansible_facts and import_role\n  ping:\n"},
        {MAIN: "- file: {path: /opt/ansible_cache}\n  when: not ansible_check_mode\n"},
        {"vars/main.yml": "ansible_pipelining: true\nraw: !unsafe '{{ ansible_kernel }}'"},
        {"vars/main.yml": f"password: {LOCKED_VALUE}"},
        {"vars/production.yml": vaulted("a: '{{ ansible_kernel }}'", b"unknown")},
        {"tasks/unused.yml": "- ]", "tasks/locked.yml": vaulted(PING, b"unknown")},
        {TEMPLATE: "{# ansible_kernel #}{% raw %}{{ ansible_kernel }}{% endraw %} {{ ansible_managed }}"},
        {TEMPLATE: OTHER_DELIMITERS + "{{ ansible_kernel }}"},
        {"files/blob": b"\xff\x00{{ ansible_kernel }}", "templates/logo.png": b"\x89PNG\xff\x00{{\xfe"},
    ],
)
def test_no_facts_are_gathered_for_a_mere_mention(role, files):
    assert not needs_facts(role(files))


@pytest.mark.parametrize(
    ("value", "expected"), [("{{\nansible_kernel }}", True), ("/opt/ansible_cache", False), ("{{ 1 }}", False)]
)
def test_a_hosts_variable_may_read_a_fact(role, value, expected):
    assert needs_facts(role({TEMPLATE: "{{ size }}"}), {"size": [value]}) == expected


@pytest.mark.parametrize(
    ("template", "others"),
    [(vaulted("{{ size }}"), {}), ("{{ first }}", {"first": "{{\nsize }}"})],
    ids=["vault", "line"],
)
def test_the_digest_covers_a_variable_that_the_bare_text_hides(role, template, others):
    files = role({TEMPLATE: template})
    assert digest_for(files, {"size": 1, **others}) != digest_for(files, {"size": 2, **others})
    assert digest_for(files, {"unused": 1, **others}) == digest_for(files, {"unused": 2, **others})


def test_digests_and_ids_are_those_that_an_earlier_release_has_stored(role, component):
    files = {
        MAIN: "# Mind the retries, which are slow.\r\n- template: {src: a.j2}\r\n  tags: [config]\r\n",
        TEMPLATE: "{{ limits }} {{ k8s_node_name }}",
        "files/blob": b"\xff\x00",
        "tasks/main.yml~": "litter",
    }
    assert role(files).digest()[:16] == "92b75513f9fbced8"
    found = component(files, tags=["untagged", "config", "other"], skipped=["slow"])
    assert found.rollout_id == "v1 +config -slow +untagged"


@pytest.mark.parametrize(
    ("main", "is_included"),
    [
        ("- include_tasks: commit.yml", True),
        ("- import_tasks: ./commit.yml", True),
        ("- include_tasks: >\n    commit.yml\n", True),
        ('[{"name": "Step #2", "include_tasks": {"file": "commit.yml"}}]', True),
        ("- include_tasks:\n  args: {file: commit.yml}", True),
        ("- action: {module: include_tasks, file: commit.yml}", True),
        ("- include_tasks: '{{ role_path }}/tasks/commit.yml'", True),
        ("- include_tasks: '{{ item.file }}'\n  loop: [{file: commit.yml}]", True),
        ("- include_tasks: '{{ item }}.yml'\n  loop: [commit]", True),
        ("- include_role: name=own tasks_from=commit", True),
        ("- {vars: {last: &last commit.yml}, include_tasks: *last}", True),
        pytest.param(vaulted("- include_tasks: commit.yml"), True, id="vault"),
        ("# - include_tasks: commit.yml\n" + PING, False),
        ("- include_vars: {file: commit.yml}", False),
        ("- include_role: {name: other, tasks_from: commit}", False),
        ("- shell: echo file=commit", False),
        ("- include_tasks: git/main.yml", False),
    ],
)
def test_commit_is_left_to_a_role_that_includes_it(component, main, is_included):
    other_commit = {"tasks/git/main.yml": "- include_tasks: commit.yml", "tasks/git/commit.yml": PING}
    assert component({MAIN: main, "tasks/commit.yml": PING, **other_commit}).own_commit == is_included


@pytest.mark.parametrize(
    "main",
    [
        "- include_tasks: file='more.yml'",
        "- include_tasks:\n  args: {file: more.yml}",
        "- action: include_tasks more.yml",
        "- include_tasks: '{% if a %}more{% else %}less{% endif %}.yml'",
        pytest.param(f"- include_tasks: more.yml\n  vars:\n    password: {LOCKED_VALUE}", id="locked value"),
    ],
)
def test_handlers_are_found_behind_an_include(role, main):
    more = "- ping:\n  notify: ['own : restart', foreign]\n"
    files = role({MAIN: main, "tasks/more.yml": more, "handlers/main.yml": "- {name: restart, ping: }"})
    assert files.notified("main") == ("restart",)


def test_a_missing_include_is_refused_only_if_it_is_sure_to_run(role):
    with pytest.raises(Failure, match=r"includes no such\.yml, which does not exist"):
        role({MAIN: "- block: [{include_tasks: no such.yml}]"}).notified("main")
    assert role({MAIN: "- block: [{include_tasks: missing.yml}]\n  when: wanted"}).notified("main") == ()


def test_tags_may_not_leave_out_a_part_of_a_vaulted_rollback(component):
    with pytest.raises(Failure, match=r"would leave out tasks of own's rollback\.yml"):
        component({"tasks/rollback.yml": vaulted("- ping:\n  tags: slow\n")}, skipped=["slow"])


def test_a_part_of_a_vaulted_role_is_another_change_than_the_whole(component):
    assert component({MAIN: vaulted("- ping:\n  tags: slow\n")}, skipped=["slow"]).rollout_id == "v1 -slow"
