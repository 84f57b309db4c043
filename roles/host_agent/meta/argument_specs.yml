---
argument_specs:
  main:
    short_description: Install the host agent and apply the node's network config
    description:
      - Unless a config is confirmed in time, the agent restores the last good one by itself.
    options:
      host_agent_state:
        description: With V(absent), remove the agent and every network that it has made.
        type: str
        choices: [present, absent]
        default: present
      host_agent_adopt:
        description: Take over a host that the network operator has managed, and devices whose names the config needs.
        type: bool
        default: false
      host_agent_underlay_interface:
        description: The device whose one IPv4 address is the node's VTEP.
        type: str
        default: dum.underlay
      host_agent_vrfs:
        description: The C(vni) and the route targets C(rt) of each VRF, by name.
        type: dict
        default: {}
      host_agent_preprovisioned_vrfs:
        description: VRFs that exist already and get only filters. The first is the management VRF.
        type: list
        elements: str
        default: []
      host_agent_neigh_suppression:
        description: Suppress ARP and ND on networks that have gateways and do not set C(neighSuppression).
        type: bool
        default: false
      host_agent_listen_tcp:
        description: Also serve upstream's call on 127.0.0.1:50042. Every local process can then change the network.
        type: bool
        default: false
      host_agent_confirm_seconds:
        description: How long the agent waits for the confirmation of an applied config; at most 3600.
        type: int
        default: 120
      host_agent_check_interfaces:
        description: Interfaces that must be up after a change.
        type: list
        elements: str
        default: []
      host_agent_check_targets:
        description: Each has a C(host) and a C(port), which must accept or refuse a TCP connection from the node.
        type: list
        elements: dict
        default: []
      host_agent_check_timeout:
        description: Seconds for each attempt to connect.
        type: float
        default: 3
      host_agent_check_retries:
        description: The number of attempts to connect.
        type: int
        default: 3
