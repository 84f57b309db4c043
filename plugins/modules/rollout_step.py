#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: rollout_step
short_description: Private; one step of the rollout engine
description: An action plugin, which the role C(nodesmith.kube.rollout) runs once for a whole batch.
extends_documentation_fragment: nodesmith.kube.host.step
"""

EXAMPLES = r"""
- name: Admit the nodes that fit
  nodesmith.kube.rollout_step:
    step: gate
  run_once: true
"""
