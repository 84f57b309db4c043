#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: network_crds
short_description: Install the network CRDs where they are absent
description:
  - For those who apply their networks with kubectl or a GitOps tool. The other network modules do this by themselves.
  - A CRD that exists is never changed.
extends_documentation_fragment: nodesmith.kube.connection
"""

EXAMPLES = r"""
- name: Let the cluster take network resources
  nodesmith.kube.network_crds:
"""

RETURN = r"""
installed:
  description: The names of the CRDs that were absent.
  returned: success
  type: list
  elements: str
"""

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.network import definitions, dialects
from ..module_utils.schema import Json


def run(task: Task) -> Json:
    installed = definitions.install_missing(task, dialects.served(task.client))
    return {"changed": bool(installed), "installed": installed, "diff": {"before": {}, "after": {"crds": installed}}}


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
