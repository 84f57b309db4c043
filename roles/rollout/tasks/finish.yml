---
- name: Publish the result
  ansible.builtin.import_tasks: once.yml
  vars:
    _rollout_file: publish
    rollout_moment: finished
  when: not ansible_check_mode and _rollout_drift is not defined

- name: Report and unlock
  nodesmith.kube.rollout_step:
    step: finish
  run_once: true
  register: _rollout_end

- name: Run your hooks
  ansible.builtin.import_tasks: finished.yml
  vars:
    _rollout_closed: "{{ _rollout_end }}"
