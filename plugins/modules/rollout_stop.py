#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_stop
short_description: Ask the running rollout to start no further node
description:
  - Leaves a request on the rollout's Lease, and returns at once. The request ends with that run.
  - Changes nothing when no rollout is running.
extends_documentation_fragment: nodesmith.kube.connection
options:
  reason:
    description: Shown in the run's report.
    type: str
    default: no reason given
"""

EXAMPLES = r"""
- name: Stop the rollout
  nodesmith.kube.rollout_stop:
    reason: The error rate is rising
"""

RETURN = r"""
holder:
  description: The run that will stop, or null if none is running.
  returned: success
  type: str
"""

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.cluster import lock
from ..module_utils.schema import Json


def run(task: Task) -> Json:
    lease, reason = lock.read(task.client), task.params["reason"]
    if not lock.seconds_left(lease, task.client.now()):
        return {"changed": False, "holder": None}
    earlier = lock.stop_request(lease)
    if earlier != reason and not task.check_mode:
        lock.request_stop(task.client, reason)
    diff = {"before": {"stop_request": earlier}, "after": {"stop_request": reason}}
    return {"changed": earlier != reason, "holder": lock.holder_of(lease), "diff": diff}


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
