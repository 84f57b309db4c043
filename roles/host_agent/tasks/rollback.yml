---
# First, since the new agent may be what is broken.
- name: Go back to the earlier agent
  become: true
  nodesmith.kube.host_agent_service:
    step: undo
    change: "{{ _host_agent_open_change }}"

- name: Go back to the earlier network config
  become: true
  nodesmith.kube.host_agent:
    state: rolled_back
    hash: "{{ rollout_component.before }}"
  # Earlier releases left `before` empty for a removal, which here would mean to drop every network.
  when: rollout_component.before != "" or rollout_component.hash | default("") != "absent"

- name: Mark the node as pending, unless its config is invalid
  ansible.builtin.import_tasks: record.yml
  vars:
    _host_agent_status: pending
