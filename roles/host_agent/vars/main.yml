---
_host_agent_settings:
  vrfConfig: "{{ host_agent_vrfs }}"
  skipVRFConfig: "{{ host_agent_preprovisioned_vrfs }}"
  underlayInterface: "{{ host_agent_underlay_interface }}"
  neighSuppression: "{{ host_agent_neigh_suppression | nodesmith.kube.typed('host_agent_neigh_suppression', false) }}"
  adopt: "{{ host_agent_adopt | nodesmith.kube.typed('host_agent_adopt', false) }}"
_host_agent_apply: "{{ host_agent_apply | nodesmith.kube.typed('host_agent_apply', false) }}"
_host_agent_node: "{{ k8s_node_name | default(inventory_hostname) }}"
_host_agent_planned: "{{ rollout_component.wanted }}"
_host_agent_has_plan: "{{ rollout_component.wanted is defined }}"
_host_agent_applies: "{{ _host_agent_has_plan and host_agent_state == 'present' }}"
_host_agent_on_trial: "{{ _host_agent_applies and host_agent_change.on_trial | default(false) }}"
_host_agent_service:
  settings: "{{ _host_agent_settings }}"
  listen_tcp: "{{ host_agent_listen_tcp }}"
  check_interfaces: "{{ host_agent_check_interfaces }}"
_host_agent_checks:
  interfaces: "{{ host_agent_check_interfaces }}"
  targets: "{{ host_agent_check_targets }}"
  api_server: "{{ host_agent_check_api_server }}"
  connect_timeout: "{{ host_agent_check_connect_timeout }}"
  retries: "{{ host_agent_check_retries }}"
  wait_timeout: "{{ host_agent_check_wait_timeout }}"
# A user's component that includes this role does not commit for it, so there a change is final at once.
_host_agent_open_change: "{{ rollout_component if rollout_component.name | default('') == 'host_agent' else {} }}"
