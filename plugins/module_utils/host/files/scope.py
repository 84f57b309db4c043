"""Which parts of a host's files are recorded. That is decided before the change, which cannot widen it."""

from __future__ import annotations

import os
import posixpath
import pwd
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from ...text import grouped
from .. import kubelet
from ..machine import Machine
from ..systemd import flag
from . import exclusions, mounts
from .paths import is_within, parents, resolve, resolve_parent

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64")
PROGRAMS = (*_SYSTEM, "/opt")
CONFIGURATION = (
    "/etc",
    kubelet.CONFIG,
    kubelet.FLAGS,
    "/var/lib/kubelet/instance-config.yaml",
    "/var/spool/cron/crontabs",
    "/var/spool/cron/root",
    "/root/.ssh/authorized_keys",
    # The package managers' notes about files in /etc and /usr, which must go back with those.
    "/var/lib/dpkg/statoverride",
    "/var/lib/dpkg/diversions",
    "/var/lib/dpkg/alternatives",
    "/var/lib/alternatives",
    "/var/lib/ucf",
    "/var/lib/systemd/deb-systemd-helper-enabled",
)
WATCHED = ("/boot",)  # its files are named if they change
# A link to one of these would bring in all of the host's data.
_TOO_WIDE = ("/", "/var", "/var/lib", "/home", "/mnt", "/media")
# Agents mount these for writing, in order to install something or for no reason. They are the host's all the same.
_HOSTS_OWN_TREES = (
    *("/etc/cni", "/opt/cni", "/etc/kubernetes", "/etc/containerd", "/etc/crio", "/etc/containers", "/etc/docker"),
    *(
        "/etc/systemd",
        "/etc/ssl",
        "/etc/pki",
        "/etc/ssh",
        "/etc/sysctl.d",
        "/etc/modprobe.d",
        "/etc/udev",
        "/etc/iscsi",
    ),
    *("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/local/bin", "/usr/local/sbin"),
    *("/bin", "/sbin", "/lib", "/lib64", "/opt/bin", "/boot"),
)


@dataclass
class Scope:
    roots: list[str]  # each with all that is below it
    excluded: dict[str, str]  # with the reason
    cluster_folders: list[str] = field(default_factory=list)
    settled: list[str] = field(default_factory=list)  # the places of configs and the system, which hold no data

    @cached_property
    def on_the_way(self) -> dict[str, set[str]]:
        """The folders that lead to the roots, each with the only names that are recorded in it."""
        steps = (posixpath.split(path) for root in self.roots for path in (root, *parents(root)) if path != "/")
        return {folder: set(names) for folder, names in grouped(steps).items()}

    @cached_property
    def _roots(self) -> set[str]:
        return set(self.roots)

    def covers(self, path: str) -> bool:
        return is_within(path, self._roots) and not is_within(path, self.excluded)

    def excluding(self, more: Mapping[str, str]) -> Scope:
        return Scope(self.roots, {**self.excluded, **more}, self.cluster_folders, self.settled)


def choose(machine: Machine, more: Collection[str] = (), pod_paths: Collection[str] = ()) -> Scope:
    """`more` is recorded too. `pod_paths` are the host paths that pods of the cluster may write to."""
    table = mounts.read(machine)
    arguments = kubelet.Kubelet(machine).arguments()
    shares = {point for point, mount in table.items() if mount.kind not in mounts.LOCAL and point != "/"}
    never = dict(exclusions.NEVER)
    kubelet_folder = flag(arguments, "--root-dir")
    if kubelet_folder.startswith("/"):
        never.update({f"{kubelet_folder}/{name}": exclusions.PODS for name in exclusions.KUBELET_VOLUMES})
    own = (flag(arguments, name) for name in ("--config", "--config-dir"))
    settled = [*CONFIGURATION, *_SYSTEM, *(path for path in own if path.startswith("/")), *_login_keys()]
    wanted = [*settled, "/opt", *WATCHED]

    # A link in the place of one of these stays out, and so does what it leads to, unless a config lies there.
    always = {resolve_parent(machine, path, shares): why for path, why in never.items()}
    excluded = {**always, **{resolve(machine, path, shares)[0]: why for path, why in never.items()}}
    needed = {resolve(machine, path, shares)[0] for path in wanted}
    needed |= {parent for path in needed for parent in parents(path)}
    excluded.update(dict.fromkeys(_written_by_pods(machine, pod_paths, needed, shares), exclusions.PODS))
    excluded.update({name: excluded[path] for path, name in list(mounts.other_names(table, excluded))})
    excluded = {path: why for path, why in excluded.items() if path in always or path not in needed}
    excluded.update({point: exclusions.SHARE for point in shares if not is_within(point, excluded)})

    configs = _with_linked(machine, settled, excluded)
    usual = (it for path in ("/opt", *WATCHED) for it in _way(machine, path, excluded) if it not in _TOO_WIDE)
    asked = {it for path in more for it in _way(machine, path, excluded)}
    if "/" in asked:  # which a reading takes only as the way to its roots
        asked = {f"/{name}" for name in os.listdir(machine.root)} - excluded.keys()
    roots = _outermost({*configs, *usual, *asked})
    cluster_folders = {resolve(machine, path, excluded)[0] for path in exclusions.CLUSTER_FOLDERS}
    cluster_folders.add(resolve(machine, "/etc/kubernetes/pki", excluded)[0])
    return Scope(roots, excluded, sorted(cluster_folders), configs)


def _login_keys() -> list[str]:
    """Return the authorized_keys of the user as whom Ansible logs in. A role that replaces them cuts its host off."""
    with suppress(KeyError):
        return [f"{pwd.getpwnam(os.environ['SUDO_USER']).pw_dir}/.ssh/authorized_keys"]
    return []


def _written_by_pods(
    machine: Machine, paths: Collection[str], needed: Collection[str], shares: Collection[str]
) -> Iterator[str]:
    hosts_own = {*needed, *(parent for tree in _HOSTS_OWN_TREES for parent in parents(tree)), "/usr/share"}
    for path in paths:
        physical = resolve(machine, path, shares)[0]
        if is_within(path, _HOSTS_OWN_TREES) or is_within(physical, shares):
            continue
        # A provisioner puts the volumes to come beside those that it has made.
        folder, name = posixpath.split(physical)
        if exclusions.is_volume(name) and folder not in hosts_own:
            yield folder
        # Pods mount single files such as /etc/localtime in order to read them.
        elif physical not in hosts_own and not (is_within(path, ["/etc"]) and machine.path(physical).is_file()):
            yield physical


def _with_linked(machine: Machine, wanted: Collection[str], excluded: Collection[str]) -> list[str]:
    """These paths, and all that the links in /etc lead to, also by way of links in the folders so found."""
    roots = {it for path in wanted for it in _way(machine, path, excluded) if it not in _TOO_WIDE}
    unsearched = [resolve(machine, "/etc", excluded)[0]]
    while unsearched:
        for link in list(_links_in(machine, unsearched.pop(), excluded)):
            found = [it for it in _way(machine, link, excluded) if it not in _TOO_WIDE and not is_within(it, roots)]
            roots.update(found)
            unsearched += (it for it in found if not machine.path(it).is_symlink())
    return _outermost(roots)


def _way(machine: Machine, path: str, excluded: Collection[str]) -> list[str]:
    """The links on the way to this path, and its physical path."""
    physical, links = resolve(machine, path, excluded)
    return [it for it in (*links, physical) if not is_within(it, excluded)]


def _outermost(paths: Collection[str]) -> list[str]:
    return sorted(path for path in paths if not any(parent in paths for parent in parents(path)))


def _links_in(machine: Machine, folder: str, excluded: Collection[str]) -> Iterator[str]:
    entries: list[os.DirEntry[str]] = []
    with suppress(OSError):  # it is a file, or the reading will say what is wrong with it
        entries = list(os.scandir(machine.path(folder)))
    if exclusions.of_folder(posixpath.basename(folder), [entry.name for entry in entries]):
        return
    for entry in entries:
        path = f"{folder}/{entry.name}"
        if path not in excluded:
            if entry.is_symlink():
                yield path
            elif entry.is_dir():
                yield from _links_in(machine, path, excluded)
