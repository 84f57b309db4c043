---
_host_agent_settings:
  vrfConfig: "{{ host_agent_vrfs }}"
  skipVRFConfig: "{{ host_agent_preprovisioned_vrfs }}"
  underlayInterface: "{{ host_agent_underlay_interface }}"
  neighSuppression: "{{ host_agent_neigh_suppression | bool }}"
  adopt: "{{ host_agent_adopt | bool }}"
