---
- name: Apply
  ansible.builtin.import_tasks: each_component.yml
  vars:
    _rollout_file: main

- name: Wait for a fresh heartbeat
  nodesmith.kube.rollout_step:
    step: applied
  run_once: true
  register: _rollout_step

- name: Verify
  ansible.builtin.import_tasks: each_component.yml
  vars:
    _rollout_file: verify

- name: Compare the hosts with that
  ansible.builtin.import_tasks: examine.yml

- name: Confirm over a new connection
  nodesmith.kube.rollout_host:
    step: confirm
    after: verify
  when: _rollout_step.on_trial
  run_once: "{{ not _rollout_step.on_trial }}"

- name: Uncordon the nodes that passed
  nodesmith.kube.rollout_step:
    step: verified
  run_once: true
  register: _rollout_step

- name: Run your hooks
  ansible.builtin.import_tasks: hooks.yml

- name: Roll back
  ansible.builtin.include_tasks: undo.yml
  when: _rollout_step.undo_is_due
  run_once: "{{ not _rollout_step.undo_is_due }}"

- name: Drain the nodes that have asked for it, and soak
  ansible.builtin.include_tasks: "{{ _rollout_step.then }}"
  when: _rollout_step.then is truthy
  run_once: "{{ not _rollout_step.then }}"
