#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_label
short_description: Set and remove labels of Kubernetes nodes
description:
  - Changes the given labels on one node, several, or all that match a selector, and leaves the others alone.
  - Nothing is written unless every label is valid and every named node exists.
  - Of OpenYurt's labels, it warns about the pool label, and refuses to change it in place or to touch the edge label.
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: A Node's name, or a list of them.
    type: list
    elements: str
  label_selector:
    description: A selector as C(kubectl -l) takes it, such as V(rack=r1,!gpu).
    type: str
  labels:
    description:
      - The labels. A null value removes the key.
      - Booleans become V(true) or V(false), and whole numbers become text. Quote a value such as V(1.10).
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Mark this host's node for kata, and drop an old label
  nodesmith.kube.node_label:
    name: "{{ k8s_node_name }}"
    labels:
      example.com/kata: true
      example.com/legacy: null

- name: Label a whole zone in one task
  nodesmith.kube.node_label:
    label_selector: topology.kubernetes.io/zone=zone-a
    labels:
      example.com/rack: 12
  run_once: true
"""

RETURN = r"""
nodes:
  description: The names of the nodes that were named or matched.
  returned: success
  type: list
  elements: str
changed_nodes:
  description: The names of those whose labels changed.
  returned: success
  type: list
  elements: str
"""

from ..module_utils.api.client import in_parallel
from ..module_utils.api.labels import label_changes
from ..module_utils.api.module import ApiModule, Task
from ..module_utils.api.resources import NODES, labels_of, name_of
from ..module_utils.cluster.nodes import read_nodes
from ..module_utils.errors import Failure, listing
from ..module_utils.schema import Json
from ..module_utils.yurt.managed_labels import check_change


def run(task: Task) -> Json:
    wanted = label_changes(task.params["labels"])
    names, selector = task.params["name"], task.params["label_selector"]
    if names is None and not (selector or "").strip():
        raise Failure("label_selector is empty. To label every node, select kubernetes.io/hostname.")
    nodes = read_nodes(task.client, names, selector)
    if selector and not nodes:
        task.warn(f"No node matches the selector {selector}.")
    before = {name_of(node): {key: labels_of(node).get(key) for key in wanted} for node in nodes}
    differing = [name for name, labels in before.items() if labels != wanted]
    if converting := [name_of(node) for node in nodes if check_change(node, wanted)]:
        task.warn(f"If yurt-manager runs, it now converts or reverts {listing(converting)}: all at once, undrained.")
    if not task.check_mode:
        in_parallel(lambda name: task.client.patch(NODES, name, {"metadata": {"labels": wanted}}), differing)
    diff = {"before": {name: before[name] for name in differing}, "after": dict.fromkeys(differing, wanted)}
    return {"changed": bool(differing), "nodes": list(before), "changed_nodes": differing, "diff": diff}


MODULE = ApiModule(
    run, DOCUMENTATION, mutually_exclusive=[("name", "label_selector")], required_one_of=[("name", "label_selector")]
)

if __name__ == "__main__":
    MODULE.main()
