---
host_agent_state: present
host_agent_adopt: false
host_agent_underlay_interface: dum.underlay
host_agent_vrfs: {}
host_agent_preprovisioned_vrfs: []
host_agent_neigh_suppression: false
host_agent_listen_tcp: false
host_agent_confirm_seconds: 120
host_agent_check_interfaces: []
host_agent_check_targets: []
host_agent_check_timeout: 3
host_agent_check_retries: 3
