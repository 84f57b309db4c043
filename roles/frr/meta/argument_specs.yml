---
argument_specs:
  main:
    short_description: Install FRR and load a base BGP and EVPN configuration
    description:
      - The configuration is checked before it is loaded, changed without dropping other sessions, and read back.
    options:
      frr_state:
        description: With V(absent), remove FRR, or give an adopted one its old configuration back.
        type: str
        choices: [present, absent]
        default: present
      frr_adopt:
        description: Back up and take over an FRR that this role did not install.
        type: bool
        default: false
      frr_asn:
        description: The host's AS number. Required to install; a rollout leaves out a host without one.
        type: raw
      frr_router_id:
        description: An IPv4 address. By default FRR picks one.
        type: str
        default: ""
      frr_neighbors:
        description: >-
          The BGP peers, as M(nodesmith.kube.frr_config) takes them in C(neighbors). One whose address is
          O(frr_router_id) is left out, so one list can describe a full mesh.
        type: list
        elements: raw
        default: []
      frr_networks:
        description: >-
          Prefixes to announce while the host has a route to them, such as the VTEP address.
        type: list
        elements: str
        default: []
      frr_vrfs:
        description: >-
          BGP instances for the VRF devices that your provisioning creates, as M(nodesmith.kube.frr_config) takes them
          in C(vrfs).
        type: list
        elements: raw
        default: []
      frr_keepalive:
        description: Seconds between keepalive messages; at most a third of the hold time.
        type: int
        default: 10
      frr_hold_time:
        description: >-
          Seconds of silence after which a session is dropped. Both timers apply to a session when it next starts.
        type: int
        default: 30
      frr_wait_timeout:
        description: >-
          Fail unless every session is established within so many seconds. With 0 the role does not wait, which is right
          if the peers are configured in a later batch.
        type: int
        default: 0
