---
- name: Go back to the earlier network config
  become: true
  nodesmith.kube.host_agent:
    state: rolled_back
    hash: "{{ rollout_component.before }}"

- name: Mark the node as pending, unless its config is invalid
  ansible.builtin.import_tasks: record.yml
  vars:
    _host_agent_status: pending
