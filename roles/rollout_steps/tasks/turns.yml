---
# Ansible has no loop over several tasks, and an include costs a process for each host. So the usual turns are written out.
- name: Take a turn
  ansible.builtin.import_tasks: turn_of_batch.yml

- name: Take a turn
  ansible.builtin.import_tasks: turn_of_batch.yml

- name: Take a turn
  ansible.builtin.import_tasks: turn_of_batch.yml

- name: Take a turn
  ansible.builtin.import_tasks: turn_of_batch.yml

- name: Take a turn
  ansible.builtin.import_tasks: turn_of_batch.yml

- name: Take a turn
  ansible.builtin.import_tasks: turn_of_batch.yml

- name: Take a turn
  ansible.builtin.import_tasks: turn_of_batch.yml

- name: Take more turns
  ansible.builtin.include_tasks: turns.yml
  when: not _rollout_step.done
  run_once: "{{ _rollout_step.done and not _rollout_flows }}"
