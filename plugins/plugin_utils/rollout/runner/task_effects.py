"""What the result of a task that has changed something says about where."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

PATH_KEYS = ("dest", "path", "keyfile")
# These change the kernel, disks, other machines or services with a store of their own.
UNRECORDED = re.compile(
    r"modprobe|hostname|lvg|lvol|parted|filesystem|zfs|zpool|selinux|seboolean|seport|sefcontext|nmcli|snap|flatpak"
    r"|uri|k8s(_\w+)?|helm(_\w+)?|(docker|podman|mysql|postgresql)_\w+"
)


def is_unrecorded(action: str, results: Iterable[Mapping[str, Any]], delegated: bool) -> bool:
    module = action.rpartition(".")[2]
    if module == "user":  # It does not say which home folder it has removed.
        return delegated or any(result.get("remove") for result in results)
    return delegated or bool(UNRECORDED.fullmatch(module))


def written_paths(action: str, result: Mapping[str, Any]) -> set[str]:
    """Modules name their file in the result, in its diff, or only among their arguments."""
    if action.rpartition(".")[2] == "fetch":  # it writes on the control host
        return set()
    arguments = (result.get("invocation") or {}).get("module_args") or {}
    named = [source.get(key) for source in (result, arguments) for key in PATH_KEYS]
    # The module `user` names a home folder whatever it has changed.
    if result.get("create_home") or result.get("move_home"):
        named.append(result.get("home"))
    diffs = result["diff"] if isinstance(result.get("diff"), list) else [result.get("diff")]
    headers = (str(diff.get("before_header")) for diff in diffs if isinstance(diff, Mapping))
    named += [re.sub(r" \((content|file attributes)\)$", "", header) for header in headers]
    return {str(path) for path in named if isinstance(path, str) and path.startswith("/") and path.strip("/")}
