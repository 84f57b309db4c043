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
    - yurt_node
    - yurt_node_info
