import importlib

import pytest
import yaml

from tests.support.commands import ROOT


def load(path):
    return yaml.safe_load(path.read_text())


def test_every_api_module_is_in_the_action_group_and_runs_on_the_controller():
    names = [path.stem for path in (ROOT / "plugins/modules").glob("[a-z]*.py")]
    api_modules = sorted(
        name for name in names if hasattr(importlib.import_module(f"plugins.modules.{name}"), "MODULE")
    )
    runtime = load(ROOT / "meta/runtime.yml")
    assert sorted(runtime["action_groups"]["api"]) == api_modules
    actions = {(ROOT / f"plugins/action/{name}.py").resolve() for name in api_modules}
    assert actions == {ROOT / "plugins/plugin_utils/api_action.py"}


@pytest.mark.parametrize("defaults", sorted(ROOT.glob("roles/*/defaults/main.yml")), ids=lambda path: path.parts[-3])
def test_a_roles_defaults_and_argument_spec_name_the_same_variables(defaults):
    options = load(defaults.parents[1] / "meta/argument_specs.yml")["argument_specs"]["main"]["options"]
    assert sorted(load(defaults)) == sorted(name for name, option in options.items() if not option.get("required"))
