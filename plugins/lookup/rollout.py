# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: rollout
short_description: Private; what the rollout engine has decided
description:
  - Used by the collection's playbooks. It is not a public interface, and may change in any release.
author: The nodesmith.kube maintainers (!UNKNOWN)
options:
  _terms:
    description:
      - V(targets) for the hosts of the rollout, V(hosts), V(serial) or V(strategy) and a play for those keywords,
        V(work) for what the current host is to do next, V(may_run) for whether its next task runs, V(open) for whether
        a run is going on, V(inspected) and a component for what it found on the hosts, V(one_per_cluster) for any one
        host of each cluster, V(limited) for the hosts of C(--limit),
        or V(one_cluster) and a pattern for its hosts, which must be of one cluster.
    required: true
"""

EXAMPLES = r"""
- name: Apply
  hosts: "{{ query('nodesmith.kube.rollout', 'hosts', 'apply') }}"
  serial: "{{ query('nodesmith.kube.rollout', 'serial', 'apply') }}"
"""

from typing import Any

from ansible.errors import AnsibleUndefinedVariable

from ..module_utils.api.connection import INVENTORY_CONNECTIONS, INVENTORY_FAILURES
from ..module_utils.errors import Failure
from ..module_utils.schema import Json
from ..plugin_utils.internals import Lookup, plain, playbook_folder
from ..plugin_utils.rollout.plan.settings import read_settings
from ..plugin_utils.rollout.runner import home, observer, presence, remote
from ..plugin_utils.rollout.runner.folder import RunFolder
from ..plugin_utils.rollout.steps.engine import Hosts

CHOOSE_HOSTS = ("rollout_hosts", "rollout_control_plane", "rollout_recover")


class LookupModule(Lookup):
    def answer(self, variables: Json, question: str, *terms: str) -> list[Any]:
        folder = RunFolder.of_playbook(playbook_folder())
        if question == "open":
            return [folder.is_open]
        if question == "work":
            return [remote.mailbox(folder).work_of(_host(variables))]
        if question == "may_run":
            roles = [variables["role_path"], *variables.get("ansible_parent_role_paths", ())]
            delegated = bool(variables.get("ansible_delegated_vars"))
            return [observer.may_run(folder, _host(variables), roles, delegated=delegated)]
        if question == "inspected":
            return [remote.mailbox(folder).inspected_by(str(terms[0]))]
        home.enter(self.playbook, variables.get("ansible_inventory_sources", ()))
        if question in ("hosts", "serial", "strategy"):
            play = remote.engine(folder).hosts_of(str(terms[0])) if folder.is_open else Hosts()
            return [play.strategy] if question == "strategy" else getattr(play, question)
        if question == "one_cluster":
            return self._one_cluster(variables, *terms)
        if question == "limited":
            return self._matching(variables, "all", "-i") if variables.get("ansible_limit") else []
        if question == "targets":
            return self._targets(variables)
        return self._one_per_cluster(variables)

    def _targets(self, variables: Json) -> list[str]:
        # A play's `hosts` is the one thing of ours that Ansible evaluates in its main process before any task.
        presence.announce(playbook_folder())
        if not {"all", "untagged"} & {*variables.get("ansible_run_tags", ["all"])} and home.is_named(self.playbook):
            raise Failure("--tags would leave out the rollout's own tasks, which have none. Add the tag `untagged`.")
        # It does so without inventory variables; the implicit localhost has those of the group `all`.
        for_all = variables["hostvars"]["localhost"] if "hostvars" in variables else {}
        given = {name: for_all[name] for name in CHOOSE_HOSTS if name in for_all}
        given.update({name: self.resolve(name) for name in CHOOSE_HOSTS if name in variables})
        return self._matching(variables, read_settings(plain(given)).pattern)

    def _one_per_cluster(self, variables: Json) -> list[str]:
        """A play on localhost would be skipped under --limit, and would not know which cluster is meant."""
        hosts = self._matching(variables, "all", "-i")
        first: dict[str, str] = {}
        for host in hosts:
            if cluster := variables["hostvars"][host].get("k8s_cluster"):
                first.setdefault(cluster, host)
            # A host's variables are slow to put together, and a large cluster has thousands of hosts.
            if first and first.keys() == INVENTORY_CONNECTIONS.keys():
                break
        return list(first.values()) or hosts[:1]

    def _one_cluster(self, variables: Json, pattern: str) -> list[str]:
        """For a play whose run_once tasks speak for all of its hosts."""
        hosts = self._matching(variables, pattern, "devices_hosts")
        if len(clusters := {variables["hostvars"][host].get("k8s_cluster") for host in hosts} - {None}) > 1:
            raise Failure(f"The hosts of {pattern!r} are in {len(clusters)} clusters. Choose one with --limit.")
        return hosts

    def _matching(self, variables: Json, pattern: str, chooser: str = "rollout_hosts") -> list[str]:
        limit = variables.get("ansible_limit")
        hosts = self.playbook.matching_hosts(variables["groups"], pattern, limit)
        # Ansible would skip every play and exit with 0, which is right only if a playbook has worked out the hosts.
        if not (hosts or variables.get("_rollout_may_be_empty")):
            groups = variables["groups"]
            if limit and pattern == "k8s_workers" and self.playbook.matching_hosts(groups, "k8s_control_plane", limit):
                raise Failure(
                    f"--limit {limit} has only control-plane nodes, which a rollout leaves out unless you ask for "
                    "them. Add -e rollout_control_plane=true."
                )
            within = f" within --limit {limit}" if limit else ""
            raise Failure(
                _why_no_hosts(variables)
                or f"No node was found: no host matches {pattern!r}{within}. See the hosts and groups with "
                f"ansible-inventory --graph, and correct {'--limit or ' if limit else ''}{chooser}."
            )
        return hosts


def _host(variables: Json) -> str:
    """Before 2.19, Ansible evaluates an include's name again, for no host, to find what the included file imports."""
    if "inventory_hostname" not in variables:
        raise AnsibleUndefinedVariable("inventory_hostname is undefined")
    return str(variables["inventory_hostname"])


def _why_no_hosts(variables: Json) -> str:
    """Empty if the inventory is not to blame."""
    for file, cause in INVENTORY_FAILURES.items():
        return f"No node was found in {file}, which could not be read: {cause}"
    if variables["groups"]["all"]:
        return ""
    return (
        "No node was found: the inventory has no hosts. Pass one with -i: a file whose name ends in nodesmith.yml, "
        "with the line `plugin: nodesmith.kube.nodes`. If you did, see the warnings above, and kubectl get nodes."
    )
