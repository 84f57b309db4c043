---
- name: Go through your roles, to read the host back
  ansible.builtin.include_tasks: "{{ _rollout_role.through }}"
  vars:
    _rollout_file: inspect
    _rollout_kind: read_back
  loop: "{{ _rollout_step.read_back }}"
  loop_control:
    loop_var: _rollout_role
    label: "{{ _rollout_role.name }}"
  run_once: "{{ not _rollout_step.read_back }}"
