#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_host
short_description: Private; tell the rollout engine about one host
description:
  - Used by the role C(nodesmith.kube.rollout). It is not a public interface, and may change in any release.
author: The nodesmith.kube maintainers (!UNKNOWN)
options:
  event:
    description: Try to reach the host, or, in a rescue block, record the failure against the host or the whole run.
    type: str
    required: true
    choices: [reach, host_failed, run_failed]
  component:
    description: The component that failed.
    type: str
  file:
    description: The task file in which it failed.
    type: str
"""

EXAMPLES = r"""
- name: Reach the host
  nodesmith.kube.rollout_host:
    event: reach
"""
