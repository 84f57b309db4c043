from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from plugins.module_utils.api.module import ApiModule, Task

DOCUMENTATION = """
options:
  size:
    description: How many.
    type: int
    default: 3
    aliases: [count]
"""


def test_the_arguments_are_the_documented_ones_with_the_shared_and_the_connections():
    validator = ArgumentSpecValidator(ApiModule(dict, DOCUMENTATION, {"wait": {"type": "bool"}}).argument_spec)
    assert validator.validate({}).validated_parameters["size"] == 3
    checked = validator.validate({"count": "5", "wait": "yes", "context": "lab"})
    assert not checked.error_messages
    assert {"size": 5, "wait": True, "context": "lab"}.items() <= checked.validated_parameters.items()
    assert validator.validate({"sise": 5}).unsupported_parameters == {"sise"}


def test_a_wait_shows_its_progress_only_when_it_changes():
    shown = []
    task = Task({}, None, progress=shown.append)
    for news in ("two left", "two left", "one left", "one left", "two left"):
        task.tell(news)
    assert shown == ["two left", "one left", "two left"]
