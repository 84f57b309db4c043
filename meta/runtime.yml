---
requires_ansible: ">=2.19.0"

action_groups:
  api:
    - kata_cluster
    - kata_config
    - kata_config_info
    - layer2_network
    - layer2_network_info
    - network_crds
    - network_plan
    - network_status
    - node_config
    - node_config_info
    - node_drain
    - node_info
    - node_label
    - rollout_info
    - rollout_stop
    - routing_table
    - routing_table_info
    - vrf_route
    - vrf_route_info

# A redirect, not `action_plugin`: only then does Ansible import the client once, before it forks its workers.
plugin_routing:
  action:
    kata_cluster: {redirect: nodesmith.kube.api}
    kata_config: {redirect: nodesmith.kube.api}
    kata_config_info: {redirect: nodesmith.kube.api}
    layer2_network: {redirect: nodesmith.kube.api}
    layer2_network_info: {redirect: nodesmith.kube.api}
    network_crds: {redirect: nodesmith.kube.api}
    network_plan: {redirect: nodesmith.kube.api}
    network_status: {redirect: nodesmith.kube.api}
    node_config: {redirect: nodesmith.kube.api}
    node_config_info: {redirect: nodesmith.kube.api}
    node_drain: {redirect: nodesmith.kube.api}
    node_info: {redirect: nodesmith.kube.api}
    node_label: {redirect: nodesmith.kube.api}
    rollout_info: {redirect: nodesmith.kube.api}
    rollout_stop: {redirect: nodesmith.kube.api}
    routing_table: {redirect: nodesmith.kube.api}
    routing_table_info: {redirect: nodesmith.kube.api}
    vrf_route: {redirect: nodesmith.kube.api}
    vrf_route_info: {redirect: nodesmith.kube.api}
