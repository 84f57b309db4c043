---
- name: Mark the node as provisioning
  ansible.builtin.import_tasks: record.yml
  vars:
    _host_agent_status: "{{ 'provisioning' if host_agent_state == 'present' else 'pending' }}"

- name: Install or remove the agent
  ansible.builtin.import_tasks: install.yml
  when: not _host_agent_on_trial

- name: Apply, check and confirm the config
  ansible.builtin.import_tasks: trial.yml
  vars:
    _host_agent_step: apply
  when: _host_agent_applies

# A restart would undo the config that an earlier run left on trial, so the agent that has it saw it through.
- name: Update the agent
  ansible.builtin.import_tasks: install.yml
  when: _host_agent_on_trial
