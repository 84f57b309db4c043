---
- name: Work out each node's network config
  nodesmith.kube.network_plan:
    vrfs: "{{ host_agent_vrfs }}"
    preprovisioned_vrfs: "{{ host_agent_preprovisioned_vrfs }}"
    manifests: "{{ host_agent_manifests }}"
    retry_invalid: "{{ host_agent_retry_invalid }}"
    operator: "{{ host_agent_operator }}"
    only: "{{ _host_agent_only | default(omit) }}"
  register: __host_agent_plan

- name: Refuse an unknown state
  ansible.builtin.fail:
    msg: host_agent_state must be present or absent, not {{ host_agent_state }}.
  when: host_agent_state not in ["present", "absent"]

- name: Refuse a preview outside check mode
  ansible.builtin.fail:
    msg: host_agent_manifests is only a preview. Add --check, or apply the manifests and leave the variable out.
  when: host_agent_manifests is truthy and not ansible_check_mode

- name: Refuse to remove every network unasked
  ansible.builtin.fail:
    msg: >-
      No input resource is left, so this run would remove every network from every node.
      If that is meant, set host_agent_remove_all=true.
  when:
    - __host_agent_plan.removes_all and host_agent_state == "present"
    - not host_agent_remove_all | nodesmith.kube.typed('host_agent_remove_all', false)

- name: Hand the plan to the rollout
  ansible.builtin.set_fact:
    host_agent_wanted:
      skip: "{{ __host_agent_plan.skip if host_agent_state == 'present' else '' }}"
      hash: "{{ __host_agent_plan.hash }}"
      on_failure: rollback_all
      sources: "{{ __host_agent_plan.sources }}"
      node_labels: "{{ __host_agent_plan.node_labels }}"
      uniform:
        host_agent_state: present
        host_agent_retry_invalid: false
        host_agent_remove_all: false
        host_agent_operator: auto
      per_node: "{{ __host_agent_plan.nodes }}"
      configs: "{{ __host_agent_plan.configs }}"
      hold: "{{ __host_agent_plan.hold }}"
