---
- name: Reach the host
  nodesmith.kube.rollout_host:
    step: reach
  when: _rollout_step.reach and lookup('nodesmith.kube.rollout', 'work') is truthy
  run_once: "{{ not _rollout_step.reach }}"

- name: Inspect
  ansible.builtin.import_tasks: each_component.yml
  vars:
    _rollout_file: inspect
