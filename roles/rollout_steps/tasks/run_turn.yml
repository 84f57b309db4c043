---
- name: Go through the task files of this turn
  ansible.builtin.include_tasks: "{{ _rollout_task.through }}"
  vars:
    _rollout_role: "{{ _rollout_task.role }}"
    _rollout_file: "{{ _rollout_task.file }}"
  loop: "{{ _rollout_step.tasks }}"
  loop_control:
    loop_var: _rollout_task
    label: "{{ _rollout_task.role.name | default(_rollout_task.through) }}"
  # Even a skipped task costs a process for each host.
  run_once: "{{ _rollout_step.once and not _rollout_flows }}"
