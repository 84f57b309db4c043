#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: rollout_host
short_description: Private; tell the rollout engine about one host
description: An action plugin. It tries to reach the host, or records a failure from a rescue block.
extends_documentation_fragment: nodesmith.kube.host.step
"""

EXAMPLES = r"""
- name: Reach the host
  nodesmith.kube.rollout_host:
    step: reach
"""
