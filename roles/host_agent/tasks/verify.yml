---
- name: Check the network again
  ansible.builtin.import_tasks: trial.yml
  vars:
    _host_agent_step: verify
  when: _host_agent_applies

- name: Mark the node as provisioned
  ansible.builtin.import_tasks: record.yml
  vars:
    _host_agent_status: provisioned
  when: _host_agent_applies
