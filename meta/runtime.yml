---
requires_ansible: ">=2.19.0"

action_groups:
  api:
    - node_drain
    - node_info
    - node_label

# A redirect, not `action_plugin`: only then does Ansible import the client once, before it forks its workers.
plugin_routing:
  action:
    node_drain: {redirect: nodesmith.kube.api}
    node_info: {redirect: nodesmith.kube.api}
    node_label: {redirect: nodesmith.kube.api}
