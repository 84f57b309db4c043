---
argument_specs:
  main:
    short_description: Install the host agent and apply the node's network config
    description:
      - Unless a config is confirmed in time, the agent restores the last good one by itself.
    options:
      host_agent_state:
        description: >-
          With V(absent), remove every network that the agent has made, and then the agent. Its libraries stay.
        type: str
        choices: [present, absent]
        default: present
      host_agent_apply:
        description: In your own play, also apply the node's config and write its status. A rollout always does.
        type: bool
        default: false
      host_agent_spec:
        description: The spec of the node's config, for such a play that has no API access.
        type: dict
        default: {}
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
        description: >-
          How long the agent waits for the confirmation of a config, from the end of the apply. The checks must fit into
          it. It is at most 3600.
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
      host_agent_check_connect_timeout:
        description: Seconds for each attempt to connect.
        type: float
        default: 3
      host_agent_check_retries:
        description: The number of attempts to connect.
        type: int
        default: 3
      host_agent_check_api_server:
        description: >-
          The API server's URL as the node reaches it, or V(none) to skip the check. V(auto) reads kubelet's kubeconfig,
          so set a URL where that names a proxy on the node.
        type: str
        default: auto
      host_agent_check_wait_timeout:
        description: Seconds that FRR, its sessions and the interfaces may take to come up after a change.
        type: int
        default: 30
      host_agent_startup_taints:
        description: >-
          The keys of the taints to remove once a node is provisioned. Add
          C(node.cloudprovider.kubernetes.io/uninitialized) only if no cloud controller waits for that taint.
        type: list
        elements: str
        default: [node.schiff.telekom.de/uninitialized]
      host_agent_retry_invalid:
        description: >-
          Try a config again that has failed before. Pass it for one run.
        type: bool
        default: false
      host_agent_remove_all:
        description: Allow the run that removes the last networks from every node, once no input resource is left.
        type: bool
        default: false
      host_agent_manifests:
        description: For check mode, files with input resources to preview as if they were applied.
        type: list
        elements: path
        default: []
      host_agent_operator:
        description: Whether upstream's operator is in charge, as V(true) or V(false). V(auto) looks for its objects.
        type: raw
        default: auto
