# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: workers
short_description: Private; the hosts of each play of the playbook workers
description:
  - Used by the collection's playbooks. It is not a public interface, and may change in any release.
author: The nodesmith.kube maintainers (!UNKNOWN)
options:
  _terms:
    description:
      - V(all), V(survey), V(join), V(release) or V(rollout) for a play's hosts, or V(batch) for how many join at once.
    required: true
"""

EXAMPLES = r"""
- name: Join
  hosts: "{{ query('nodesmith.kube.workers', 'join') }}"
  serial: "{{ query('nodesmith.kube.workers', 'batch') }}"
"""

from typing import Any

from ..module_utils.errors import Failure
from ..module_utils.schema import Json
from ..plugin_utils.controller import pool_folder
from ..plugin_utils.internals import Lookup
from ..plugin_utils.rollout.runner import home

NOBODY = "!all"


class LookupModule(Lookup):
    def answer(self, variables: Json, question: str, *terms: str) -> list[Any]:
        if question == "batch":
            return pool_folder().get(question) or []
        home.enter(self.playbook, variables.get("ansible_inventory_sources", ()))
        if question != "all":
            return pool_folder().get(question) or [NOBODY]
        if not variables["groups"]["all"]:  # Ansible would skip every play and exit with 0
            raise Failure("The inventory has no hosts. Pass the one with your spare hosts with -i.")
        return ["all"]
