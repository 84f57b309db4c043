"""The user's project folder. For a playbook in a collection, Ansible would take the collection's playbooks/ for it."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from ....module_utils.errors import Failure
from ...internals import Playbook

PLAYBOOKS = Path(__file__).resolve().parents[4] / "playbooks"
Chain = tuple[Path, ...]  # folders, from that of the playbook that imports ours out to that of the command line's


def enter(playbook: Playbook, inventory_sources: Iterable[str]) -> None:
    """Give the coming play the project's group_vars/, host_vars/, roles/ and playbook_dir, as if it stood there.

    Ansible sets its base folder anew for each play, and then evaluates the play's `hosts`. Call this from there.
    """
    sources = [Path(source).resolve() for source in inventory_sources if os.path.exists(source)]  # or a list of hosts
    inventories = [source if source.is_dir() else source.parent for source in sources]
    roles = [str(folder / "roles") for folder in (*folders(playbook), Path.cwd(), *inventories)]
    playbook.role_folders[:] = dict.fromkeys([*roles, *playbook.role_folders])
    playbook.stand_in(_choose(_chains(playbook), inventories, playbook.variables_root))


def is_named(playbook: Playbook) -> bool:
    """Whether the command line has only the collection's own playbooks."""
    return not any(map(_is_users, playbook.named))


def folders(playbook: Playbook) -> list[Path]:
    return list(dict.fromkeys(folder for chain in _chains(playbook) for folder in chain)) or [Path.cwd()]


def _choose(chains: list[Chain], inventories: list[Path], variables_root: str) -> Path:
    homes = list(dict.fromkeys(next(filter(_has_variables, chain), chain[0]) for chain in chains)) or [Path.cwd()]
    only_ours = [home for home in homes if _has_variables(home) and home not in inventories]
    if not only_ours:
        return next(filter(_has_variables, homes), homes[0])
    home = only_ours[0]
    if others := [other for other in homes if other != home]:
        raise Failure(
            f"Playbooks in {home} and in {others[0]} import the collection's, and the variables of the first folder "
            "would apply to both. Run them with a command each, or move the variables beside the inventory."
        )
    if variables_root != "top":
        raise Failure(
            f"With playbook_vars_root = {variables_root}, Ansible does not read the variables in {home} "
            "for a role's tasks. Remove that setting, or move group_vars/ and host_vars/ beside the inventory."
        )
    if not chains and home.stat().st_mode & stat.S_IWOTH:  # Ansible ignores an ansible.cfg there for the same reason
        raise Failure(
            f"Every user can write to the current folder {home}, so its group_vars/ and host_vars/ are not trusted. "
            "Run from another folder, or remove that permission."
        )
    return home


def _has_variables(folder: Path) -> bool:
    return (folder / "group_vars").is_dir() or (folder / "host_vars").is_dir()


@cache
def _chains(playbook: Playbook) -> list[Chain]:
    """Empty if the collection's playbook was named on the command line itself."""
    return [chain for file in filter(_is_users, playbook.named) for chain in _imports(playbook, file)]


def _imports(playbook: Playbook, file: Path) -> Iterator[Chain]:
    folder = file.parent.resolve()
    for entry in playbook.load(file) or ():
        for imported in (folder / entry[key] for key in entry if key.endswith("import_playbook")):
            # A collection's playbook or a templated name cannot be followed, and may lead to ours.
            for inner in _imports(playbook, imported) if _is_users(imported) else [()]:
                yield (*inner, folder)


def _is_users(file: Path) -> bool:
    return file.is_file() and file.resolve().parent != PLAYBOOKS
