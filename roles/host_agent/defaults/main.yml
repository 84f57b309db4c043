---
host_agent_state: present
host_agent_apply: false
host_agent_spec: {}
host_agent_adopt: false
host_agent_underlay_interface: dum.underlay
host_agent_vrfs: {}
host_agent_preprovisioned_vrfs: []
host_agent_neigh_suppression: false
host_agent_listen_tcp: false
host_agent_confirm_seconds: 120
host_agent_check_interfaces: []
host_agent_check_targets: []
host_agent_check_connect_timeout: 3
host_agent_check_retries: 3
host_agent_check_api_server: auto
host_agent_check_wait_timeout: 30
host_agent_startup_taints:
  - node.schiff.telekom.de/uninitialized
host_agent_retry_invalid: false
host_agent_remove_all: false
host_agent_manifests: []
host_agent_operator: auto
