import json
import shlex

import pytest

from plugins.plugin_utils.rollout.plan.commands import read_command


@pytest.mark.parametrize("form", [["-e", "{}"], ["-e{}"], ["--extra-vars={}"], ["-Ke", "{}"]])
@pytest.mark.parametrize(
    "secret",
    [
        {"yurthub_token": "hunter2"},
        {"peers": [{"password": "hunter2"}]},
        {"source": "https://me:hunter2@a/"},
        {"plain": "hunter2"},
    ],
)
def test_a_next_step_keeps_all_but_the_secrets(form, secret):
    given = {"pods": "it's 200", "rollout_topology_key": "rack", **secret}
    words = [
        "-i",
        "my hosts",
        "site.yml",
        *(word.replace("{}", json.dumps(given)) for word in form),
        "-e",
        "@vault.yml",
    ]
    told = read_command(words, ["site.yml"], {json.dumps(given): given}, ["plain"]).told("other", more=1)
    kept = json.dumps({"pods": "it's 200", "rollout_topology_key": "rack"})
    assert told.startswith(f"Put {min(secret)} into secrets.yml. Run: ")
    assert shlex.split(told.partition("Run: ")[2]) == [
        *("ansible-playbook", "other", "-i", "my hosts", *(word.replace("{}", kept) for word in form)),
        *("-e", "@vault.yml", "-e", "@secrets.yml", "-e", '{"more": 1}'),
    ]
