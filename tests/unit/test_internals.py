"""ansible-core's internals are touched in one file."""

import ast
import subprocess
import sys
from importlib import import_module

import pytest
import yaml
from ansible.errors import AnsibleError
from ansible.inventory.data import InventoryData
from ansible.parsing.dataloader import DataLoader

from plugins.module_utils.api import connection
from plugins.plugin_utils import internals
from tests.support.commands import ROOT

PUBLIC = ("ansible.errors", "ansible.module_utils.", "ansible.template", "ansible.utils.display")
PUBLIC += ("ansible.plugins.callback",)
BASES = [base for kind in (internals.Action, internals.Lookup, internals.Inventory) for base in kind.__mro__[1:]]
PRIVATE = {name for base in BASES for name in vars(base) if name.startswith("_") and not name.endswith("__")}
PRIVATE |= {"_task", "_connection", "_loader", "_templar", "_cache"}


def test_no_other_file_touches_them():
    found = []
    for file in set((ROOT / "plugins").rglob("*.py")) - {ROOT / "plugins/plugin_utils/internals.py"}:
        inherits = file.parent.name in ("action", "lookup", "inventory", "plugin_utils")
        for node in ast.walk(ast.parse(file.read_text())):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) and not node.level else []
            names += [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            found += [(file, name) for name in names if name.startswith("ansible") and not name.startswith(PUBLIC)]
            if inherits and isinstance(node, ast.Attribute) and node.attr in PRIVATE:
                found.append((file, node.attr))
    assert found == []


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("import ansible.utils.vars as m; del m.load_extra_vars", "ansible.utils.vars.load_extra_vars"),
        ("import ansible.plugins.action as m; m.ActionBase._execute_module = lambda self: 0", "_execute_module"),
        ("import ansible.constants as m; del m.PLAYBOOK_VARS_ROOT", "PLAYBOOK_VARS_ROOT"),
    ],
)
def test_a_version_that_has_changed_them_gets_a_message(change, named):
    script = f"""
import ansible.plugins.action, ansible.plugins.inventory, ansible.plugins.lookup, ansible.inventory.manager
{change}
from plugins.action.rollout_step import ActionModule
print(object.__new__(ActionModule).run(task_vars={{}})["msg"])
"""
    said = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert said.startswith(f"ansible-core {internals.__version__} has changed ")
    assert named in said
    assert "Upgrade the collection" in said


def test_a_pattern_is_matched_anew_when_the_groups_or_the_limit_differ():
    playbook, groups = internals.Playbook(DataLoader()), {"all": ["a", "b"], "workers": ["a"]}
    playbook.matching_hosts(groups, "workers").clear()
    assert playbook.matching_hosts(groups, "workers") == ["a"]
    groups["workers"].append("b")
    assert playbook.matching_hosts(groups, "workers") == ["a", "b"]
    assert playbook.matching_hosts(groups, "workers", "b") == ["b"]
    assert playbook.matching_hosts(groups, "workers:!b") == ["a"]


def test_the_oldest_core_is_that_of_the_metadata():
    required = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["requires_ansible"]
    assert required == ">={}.{}.0".format(*internals.OLDEST_CORE)


@pytest.mark.parametrize("version", ["2.9.27", "2.16.14", "2.18.0rc1"])
def test_an_older_core_is_refused_by_every_plugin_that_brings_text_in(monkeypatch, version):
    monkeypatch.setattr(internals, "__version__", version)
    refusal = f"needs ansible-core 2.19 or newer, and this is {version}"

    def plugins(kind, class_name):
        names = [file.stem for file in (ROOT / "plugins" / kind).glob("*.py")]
        assert names
        return [object.__new__(getattr(import_module(f"plugins.{kind}.{name}"), class_name)) for name in names]

    for action in plugins("action", "ActionModule"):
        assert refusal in action.run(task_vars={})["msg"]
    for lookup in plugins("lookup", "LookupModule"):
        with pytest.raises(AnsibleError, match=refusal):
            lookup.run(["open"], {})
    monkeypatch.setattr(connection, "INVENTORY_FAILURES", {})
    for inventory in plugins("inventory", "InventoryModule"):
        with pytest.raises(AnsibleError, match=refusal):
            inventory.parse(InventoryData(), DataLoader(), "nodesmith.yml")
