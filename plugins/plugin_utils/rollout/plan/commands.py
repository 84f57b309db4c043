"""The command with which a run was started, from which its next steps are made. No secret goes into it."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

SECRETS_FILE = "secrets.yml"
_SECRET_NAME = re.compile(r"pass|pw|secret|token|key|cred|auth|vault|private|licen[cs]e", re.IGNORECASE)
_SECRET_URL = re.compile(r"://[^/\s]*@|://\S*\?")


@dataclass(frozen=True)
class Command:
    playbooks: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()  # the variables that were left out

    def told(self, playbook: str = "", **variables: Any) -> str:
        """A sentence that ends with the command. `variables` override those that the run had."""
        more = ["-e", json.dumps(variables)] if variables else []
        secrets = ["-e", f"@{SECRETS_FILE}"] if self.hidden else []
        words = ["ansible-playbook", *([playbook] if playbook else self.playbooks), *self.options, *secrets, *more]
        return (
            f"Put {', '.join(self.hidden)} into {SECRETS_FILE}. " if self.hidden else ""
        ) + f"Run: {shlex.join(words)}"


def read_command(
    words: Sequence[str], playbooks: Sequence[str], inline: dict[str, dict[str, Any]], secret: Collection[str]
) -> Command:
    """`inline` has the variables of each -e that is no file, by its text. `secret` are those with no_log."""
    options, hidden = [], []
    for word in (word for word in words if word not in playbooks):
        text = max((text for text in inline if word.endswith(text)), key=len, default="")
        given = inline.get(text, {})
        if left_out := [name for name, value in given.items() if name in secret or _may_be_secret(name, value)]:
            word = word.removesuffix(text) + json.dumps({key: given[key] for key in given if key not in left_out})  # noqa: PLW2901
            hidden += left_out
        options.append(word)
    return Command(tuple(playbooks), tuple(options), tuple(dict.fromkeys(hidden)))


def _may_be_secret(name: str, value: Any) -> bool:
    if _SECRET_NAME.search(name) and name not in ("rollout_topology_key", "key") and not isinstance(value, bool):
        return True
    if isinstance(value, dict):
        return any(_may_be_secret(str(key), item) for key, item in value.items())
    if isinstance(value, list):
        return any(_may_be_secret("", item) for item in value)
    return bool(_SECRET_URL.search(str(value)))
