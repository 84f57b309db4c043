"""Find out whether Ansible could run a module on a host."""

from __future__ import annotations

from typing import Any

from ansible import constants

from ....module_utils.schema import Json

# What every module needs before its own code runs. gettempdir writes a file, so it also notices a full disk.
PROBE = b"import tempfile; tempfile.gettempdir()"


def probe(action: Any, variables: Json) -> Json:
    """A result like a module's. Where modules are piped into a known Python, a line of it costs a tenth of a ping."""
    python = _known_python(action, variables)
    if not (python and action._is_pipelining_enabled("new")):
        return action._execute_module("ansible.legacy.ping", {}, task_vars=variables)
    ran = action._low_level_execute_command(f"{python} -S", in_data=PROBE)
    return {"failed": ran["rc"] != 0, "stderr": ran["stderr"] or ran["stdout"]}


def _known_python(action: Any, variables: Json) -> str | None:
    named = action._templar.template(constants.config.get_config_value("INTERPRETER_PYTHON", variables=variables))
    if named and not named.startswith("auto"):
        return named
    return variables["ansible_facts"].get("discovered_interpreter_python")
