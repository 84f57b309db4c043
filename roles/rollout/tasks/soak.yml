---
- name: Soak
  nodesmith.kube.rollout_step:
    step: soak
  run_once: true
  register: _rollout_step

- name: Verify after the soak
  ansible.builtin.import_tasks: each_component.yml
  vars:
    _rollout_file: verify

- name: Compare the hosts again
  ansible.builtin.import_tasks: examine.yml

- name: Finish the nodes that passed
  nodesmith.kube.rollout_step:
    step: soaked
  run_once: true
  register: _rollout_step

- name: Run your hooks
  ansible.builtin.import_tasks: hooks.yml

- name: Roll back after the soak
  ansible.builtin.include_tasks: undo.yml
  when: _rollout_step.undo_is_due
  run_once: "{{ not _rollout_step.undo_is_due }}"
