---
- name: Plan
  nodesmith.kube.rollout_step:
    step: plan
  run_once: true
  register: _rollout_step

- name: Publish the plan
  ansible.builtin.import_tasks: once.yml
  vars:
    _rollout_file: publish
    rollout_moment: planned
  when: not ansible_check_mode and _rollout_drift is not defined
