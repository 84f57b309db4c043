"""A file is recorded under its physical path, which leads through no link, and it is only ever reached that way."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Container, Iterator
from contextlib import contextmanager

from ..machine import Machine

FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
MOST_LINKS = 40  # as for the kernel


def parents(path: str) -> Iterator[str]:
    """Yield the folders above a path, from the nearest one up to /."""
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path


def is_within(path: str, folders: Container[str]) -> bool:
    """Whether the path is one of these, or lies below one."""
    return path in folders or any(parent in folders for parent in parents(path))


def resolve(machine: Machine, path: str, closed: Container[str] = ()) -> tuple[str, list[str]]:
    """The physical path, which need not exist, and the links on the way to it.

    Nothing in the folders of `closed` is looked at, since a share that does not answer would never return.
    """
    root = str(machine.root).rstrip("/")
    reached = "/"
    links: list[str] = []
    names = list(reversed(path.split("/")))  # a stack of the names that are still to follow
    while names:
        name = names.pop()
        if name == "..":
            reached = posixpath.dirname(reached)
        elif name not in ("", "."):
            reached = f"{reached.rstrip('/')}/{name}"
        else:
            continue
        if reached in closed:
            return posixpath.normpath(posixpath.join(reached, *reversed(names))), links
        if len(links) < MOST_LINKS and os.path.islink(root + reached):
            target = os.readlink(root + reached)
            links.append(reached)
            reached = "/" if target.startswith("/") else posixpath.dirname(reached)
            names += reversed(target.split("/"))
    return reached, links


def resolve_parent(machine: Machine, path: str, closed: Container[str] = ()) -> str:
    """As `resolve`, but a link at the end of the path is the thing that is meant."""
    folder, name = posixpath.split(posixpath.normpath(path))
    return posixpath.join(resolve(machine, folder, closed)[0], name)


@contextmanager
def reaching(machine: Machine, path: str) -> Iterator[str]:
    """Gives a name for the path that holds on to its folder. A link on the way raises NotADirectoryError."""
    *folders, name = path[1:].split("/")
    descriptor = os.open(machine.root, FOLDER_FLAGS)
    try:
        for folder in folders:
            outer = descriptor
            descriptor = os.open(folder, FOLDER_FLAGS, dir_fd=outer)
            os.close(outer)
        yield f"/proc/self/fd/{descriptor}/{name}"
    finally:
        os.close(descriptor)
