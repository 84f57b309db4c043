"""Prove that a host is its Node's machine. An address is no proof: two Nodes may report the same one."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field

from ..api.client import Client
from ..api.resources import NODES, name_of
from ..errors import listing
from ..schema import Json
from ..text import one_line
from . import journal
from .nodes import is_ready

CHECK = "identity"
UNPROVED = "The host is not proved to be the Node's machine (the check identity)"
REPORT_SECONDS = 60  # after a reboot, kubelet reports by then, or its Node becomes NotReady

# Kubelet has these from cAdvisor, which takes the first file of each kind that it can read.
BOOT_FILES = ("/proc/sys/kernel/random/boot_id",)
MACHINE_FILES = ("/etc/machine-id", "/var/lib/dbus/machine-id")
SYSTEM_FILES = (
    "/sys/class/dmi/id/product_uuid",
    "/proc/device-tree/system-id",
    "/proc/device-tree/vm,uuid",
    "/etc/machine-id",
)
NAME_FILES = ("/proc/sys/kernel/hostname",)
_FILES = dict.fromkeys((*BOOT_FILES, *MACHINE_FILES, *SYSTEM_FILES, *NAME_FILES))
COMMAND = f"{{ grep -asH '' {shlex.join(_FILES)} || true; }}"  # prints PATH:LINE for each file that it can read


@dataclass(frozen=True)
class Identity:
    """An id that is not known is empty."""

    boot: str = ""
    machine: str = ""
    system: str = ""
    name: str = field(default="", compare=False)  # only for messages

    @classmethod
    def of_node(cls, node: Json) -> Identity:
        info = node.get("status", {}).get("nodeInfo") or {}
        boot, machine, system = ((info.get(key) or "").lower() for key in ("bootID", "machineID", "systemUUID"))
        return cls(boot, machine, system, name_of(node))

    @classmethod
    def of_host(cls, printed: str) -> Identity:
        """From the output of COMMAND, among whatever a login prints."""
        lines = (line.partition(":") for line in printed.splitlines())
        files = {path: one_line(content).lower() for path, _colon, content in lines}
        kinds = (BOOT_FILES, MACHINE_FILES, SYSTEM_FILES, NAME_FILES)
        return cls(*(next((files[path] for path in paths if path in files), "") for paths in kinds))

    def has_same_boot(self, other: Identity) -> bool:
        """Nodes in containers share their kernel's boot id, so the machine id must agree too."""
        return bool(self.boot) and (self.boot, self.machine) == (other.boot, other.machine)

    def has_same_lasting_ids(self, other: Identity) -> bool:
        return bool(self.machine and self.system) and (self.machine, self.system) == (other.machine, other.system)


@dataclass(frozen=True)
class Reported:
    ids: Identity
    current: bool  # whether its boot id can be taken for that of the running machine

    @classmethod
    def of(cls, node: Json) -> Reported:
        """A change may have rebooted the machine and broken its kubelet, while the Node still says Ready."""
        record = journal.readable(node)
        return cls(Identity.of_node(node), is_ready(node) and not (record and record.unfinished))


def objection(client: Client, name: str, host: Identity, *, recovering: bool = False) -> str:
    """Return why the host is not proved to be the machine of this Node, if there is such a Node.

    A node that is `recovering` may have rebooted with no working kubelet, although its journal is closed.
    """
    cause = ""

    def settled() -> bool:
        nonlocal cause
        node = client.find(NODES, name)
        if not node:
            cause = ""
            return True
        own = Reported.of(node)
        by_boot_alone = own.current and not recovering
        cause = _cause(client, own.ids, host, by_boot_alone)
        may_have_rebooted = bool(host.machine) and host.machine == own.ids.machine
        return not (cause and by_boot_alone and may_have_rebooted)

    client.wait_for(settled, REPORT_SECONDS)
    return cause


def refusal(node: str, host: str, cause: str) -> str:
    return (
        f"The host {host} is not proved to be the machine of the Node {node}: {cause}. Correct the host's "
        "ansible_host or k8s_node_name, or the address that the Node reports. If you know it to be that machine, "
        f"add {CHECK} to rollout_skip_checks."
    )


def _cause(client: Client, node: Identity, host: Identity, by_boot_alone: bool) -> str:
    if node.has_same_boot(host):
        return ""
    if not host.boot:
        return "its boot id cannot be read"
    if not node.boot:
        return "the Node reports no boot id"
    called = f"it calls itself {host.name}, and " if host.name else ""
    if node.boot == host.boot:  # its machine id is new, or it shares the kernel with that Node
        sharing = [one.ids.name for one in _others(client, node) if one.ids.boot == host.boot]
        return f"{called}its machine id differs, and {listing(sharing)} has the same boot id" if sharing else ""
    if by_boot_alone:
        return f"{called}its boot id is {host.boot}, while the Node reports {node.boot}"
    if not host.machine or host.machine != node.machine:
        return f"{called}it has neither the boot id nor the machine id that the Node reports"
    if not node.has_same_lasting_ids(host):
        return f"{called}its system UUID is not the Node's, as on a clone, or cannot be read without root"
    return _clone_cause(host, _others(client, node))


def _clone_cause(host: Identity, others: list[Reported]) -> str:
    """Without a UUID from their firmware, clones are alike in all but the boot id."""
    if owners := [one.ids.name for one in others if one.ids.has_same_boot(host)]:
        return f"it has the boot id of the Node {listing(owners)}"
    if twins := [one.ids.name for one in others if one.ids.has_same_lasting_ids(host) and not one.current]:
        return f"it has rebooted, and the Node {listing(twins)} has the same machine id and system UUID"
    return ""


def _others(client: Client, node: Identity) -> list[Reported]:
    return [one for one in client.list(NODES, keep=Reported.of) if one.ids.name != node.name]
