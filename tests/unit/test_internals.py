"""ansible-core's internals are touched in one file."""

import ast
import subprocess
import sys

import pytest
from ansible.parsing.dataloader import DataLoader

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
